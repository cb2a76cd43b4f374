"""Giving a newly trained model its word search, and learning from judged queries how to fuse it.

Each choice is made on some of the queries and measured on the others, and is taken up only if it clearly helps there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simsearch import progress
from simsearch.encoders.text.lexicon import Lexicon, WordSettings
from simsearch.encoders.text.ngrams import Ngrams
from simsearch.index.nearest import nearest
from simsearch.model.column_scales import fit_columns
from simsearch.model.ranker import Ranker
from simsearch.model.retrieval import JudgedQueries, Retrieval
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array, sample
from simsearch.numeric.folds import k_fold
from simsearch.search.columns import fusion
from simsearch.search.pipeline import search_shard
from simsearch.search.request import Request
from simsearch.search.reranking import Candidates, merge_candidates
from simsearch.search.routing import Mode, column_state, modes_of, route
from simsearch.storage.items import Items
from simsearch.storage.pairs import by_position
from simsearch.storage.segments import texts_in
from simsearch.storage.shard import Batch
from simsearch.tables import Table
from simsearch.tables.pairs import IdPairs
from simsearch.training.relevance import Relevance
from simsearch.training.split_hash import row_hashes

_FEWEST_QUERIES = 10
_MOST_QUERIES = 2000
_MOST_ITEMS = 100_000
_FOLDS = 5
_K = 10
_DEPTH = 200  # candidates under the default weight, among which the best ten under any other are sought
_WORD_WEIGHTS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9)
_RULE_WEIGHTS = (0.1, 0.2, 0.4, 0.8, 1.6)

# BM25 spreads more widely among the items than an n-gram cosine does, but no more than an embedding's.
_WEIGHT_BESIDE_NGRAMS = 0.45
_WEIGHT_BESIDE_EMBEDDINGS = 0.5
_WORD_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class _Trial:
    """Judged queries that give only text, and the items to search."""

    ids: Array
    items: Table
    queries: Table
    relevance: Relevance
    candidates: Candidates

    def ndcg(self, scores: Array, positions: Array) -> Array:
        best = (-scores).argsort(axis=1, kind="stable")[:, :_K]
        return self.relevance.ndcg(np.take_along_axis(positions, best, axis=1), _K)

    def mixed(self, word_weight: float) -> Array:
        return fusion.mix(self.candidates.scores, self.candidates.word_scores, word_weight)


def with_retrieval(
    trained: Trained, shadow: Ranker, settings: WordSettings, items: Batch, feedback: Sequence[IdPairs]
) -> tuple[Trained, Ranker]:
    """(the model, its shadow), ready to be indexed. `items` are all of them, or a sample with those that pairs name."""
    retrieval = fit_retrieval(trained, items.table, settings)
    judged = next((each for each in feedback if each.queries is not None), None)
    may_fuse = retrieval is not None and (retrieval.fused or (retrieval.words and trained.options.learner == "auto"))
    if retrieval is not None and judged is not None and may_fuse:
        with progress.step("Learning from the judged queries"):
            retrieval = _learn(trained, shadow, retrieval, settings, items, judged)
    ranker = replace(trained.ranker, retrieval=retrieval)
    return replace(trained, ranker=ranker), (ranker if shadow is trained.ranker else shadow)


def _learn(
    trained: Trained, shadow: Ranker, retrieval: Retrieval, settings: WordSettings, items: Batch, judged: IdPairs
) -> Retrieval:
    trial = _set_up(trained, retrieval, items, judged)
    if trial is None:
        return retrieval
    positions = trial.candidates.positions
    usual = values = trial.ndcg(trial.mixed(retrieval.word_weight), positions)
    tuned = replace(retrieval, fused=True)
    if settings.word_weight is None:
        by_weight = [trial.ndcg(trial.mixed(weight), positions) for weight in _WORD_WEIGHTS]
        best, held_out = _choose(by_weight)
        if _helps(held_out, values):
            tuned = replace(tuned, word_weight=_WORD_WEIGHTS[best])
            values = held_out
    rule, held_out = _smooth_rule(trial, tuned.word_weight)
    if _helps(held_out, values):
        tuned = replace(tuned, judged=rule)
        values = held_out
    if not retrieval.fused and not _beats_model(values, trial, trained, shadow):
        return retrieval
    _report(retrieval, tuned, usual, values)
    return tuned


def _set_up(trained: Trained, retrieval: Retrieval, items: Batch, judged: IdPairs) -> _Trial | None:
    """None if too few of the queries are texts with a relevant item."""
    assert judged.queries is not None
    rng = np.random.default_rng(trained.options.seed)
    matches = by_position(judged, Items.of(items.ids, None))
    matches = matches.take(matches.similar)
    item_rows = np.union1d(sample(len(items.ids), _MOST_ITEMS, rng), matches.second)
    ids = items.ids[item_rows]
    table = items.table.take(item_rows)
    state = column_state(
        replace(trained, ranker=replace(trained.ranker, retrieval=replace(retrieval, fused=True))), ids, table
    )

    modes = modes_of(state.ranker, judged.queries)
    assert modes is not None
    asked = np.intersect1d(np.flatnonzero(np.isin(modes, (Mode.TEXT, Mode.BARE_TEXT))), matches.first)
    if len(asked) < _FEWEST_QUERIES:
        return None
    asked = asked[sample(len(asked), _MOST_QUERIES, rng)]
    asked = asked[modes[asked].argsort(kind="stable")]
    queries = state.ranker.view.with_costly_features(judged.queries.take(asked))
    request = Request(_DEPTH)
    found = []
    for mode in np.unique(modes[asked]):
        source = route(state, queries.take(modes[asked] == mode), mode, request).source
        found.append(search_shard(state.shards[0], state.ranker, source, request))

    numbers = np.full(len(judged.queries), -1)
    numbers[asked] = np.arange(len(asked))
    matches = matches.take(numbers[matches.first] >= 0)
    grades = matches.values.astype(np.float64)
    relevance = Relevance.of(numbers[matches.first], np.searchsorted(item_rows, matches.second), grades)
    return _Trial(ids, table, queries, relevance, merge_candidates(found, axis=0))


def _smooth_rule(trial: _Trial, word_weight: float) -> tuple[JudgedQueries, Array]:
    """(the rule, each query's NDCG when it is held out of the landmarks and of the choice of weight)."""
    from scipy import sparse

    scores = trial.mixed(word_weight)
    best = fusion.best_places(scores)
    scores = scores[best]
    positions = trial.candidates.positions[best]
    relevance = trial.relevance
    shape = (len(scores), len(trial.ids))
    profiles = fusion.profiles(scores, positions, shape[1])
    gains = sparse.csr_array((relevance.grades / relevance.grades.max(), (relevance.queries, relevance.items)), shape)
    closeness = profiles @ profiles.T
    lifts = fusion.lifts(closeness - sparse.diags_array(closeness.diagonal()), gains, positions)
    chosen, held_out = _choose([trial.ndcg(scores + weight * lifts, positions) for weight in _RULE_WEIGHTS])
    named = np.union1d(profiles.indices, gains.indices)
    return JudgedQueries(trial.ids[named], profiles[:, named], gains[:, named], _RULE_WEIGHTS[chosen]), held_out


def _choose(values: Sequence[Array]) -> tuple[int, Array]:
    """(the option that is best on all queries, each query's value under the option that is best on the other folds)."""
    table = np.array(values)
    held_out = np.empty(table.shape[1])
    for train, test in k_fold(np.arange(table.shape[1]), _FOLDS):
        held_out[test] = table[table[:, train].mean(axis=1).argmax(), test]
    return int(table.mean(axis=1).argmax()), held_out


def _helps(values: Array, before: Array) -> bool:
    gains = values - before
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def _beats_model(values: Array, trial: _Trial, trained: Trained, shadow: Ranker) -> bool:
    """Whether the fusion does better than what `auto` learned, on queries that the model cannot have memorised."""
    ranker = trained.ranker
    unseen = np.ones(len(values), bool)
    if not ranker.blend_parts:  # which has only a few weights
        schema = ranker.schema
        if schema.group_column or schema.time_column:
            return False
        ranker = shadow
        unseen = row_hashes(trial.queries, trained.split_columns, trained.options.seed) < trained.split_at
    if np.count_nonzero(unseen) < _FEWEST_QUERIES:
        return False
    hits = nearest(ranker.similarity, ranker.view.encode(trial.queries), ranker.view.encode(trial.items), _K)[1]
    return bool(values[unseen].mean() > trial.relevance.ndcg(hits, _K)[unseen].mean())


def _report(usual: Retrieval, tuned: Retrieval, before: Array, after: Array) -> None:
    if not usual.fused:
        progress.note(
            "Word search did better on the judged queries than the learned model, so it answers text queries."
        )
    learned = []
    if tuned.word_weight != usual.word_weight:
        learned.append(f"words count for {tuned.word_weight:.0%} of a score")
    if tuned.judged is not None:
        learned.append("items are lifted where they were relevant to a similar query")
    if learned:
        progress.note(
            f"From {len(after):,} judged queries: {', and '.join(learned)}. "
            f"Held out, their NDCG@{_K} went from {before.mean():.3f} to {after.mean():.3f}."
        )
    else:
        progress.note(f"The {len(after):,} judged queries did not clearly improve word search, so it stays as it is.")


def fit_retrieval(trained: Trained, items: Table, settings: WordSettings) -> Retrieval | None:
    """None where the user named the similarity and nothing was learned: that is then served just as it is."""
    if trained.is_named_similarity:
        return None
    retrieval = fit_columns(trained, items)
    texts = [scaled.part.columns[0] for scaled in retrieval.parts if scaled.is_text]
    weight = settings.word_weight
    if weight is None:
        is_dense = any(scaled.is_text and not scaled.part.sparse for scaled in retrieval.parts)
        weight = _WEIGHT_BESIDE_EMBEDDINGS if is_dense else _WEIGHT_BESIDE_NGRAMS
    encoded_otherwise = [
        scaled.part.columns[0]
        for scaled in retrieval.parts
        if scaled.is_text and not isinstance(scaled.part.encoder, Ngrams)
    ]
    columns = [*texts, *trained.ranker.schema.features_of("category", "tokens")] if texts else []
    some = items.take(sample(len(items), _WORD_ROWS, np.random.default_rng(0)))
    words = {
        name: Lexicon.fit(texts_in(some, name), settings.language, grams=weight < 1 and name not in encoded_otherwise)
        for name in columns
    }
    return replace(retrieval, fused=retrieval.plain and bool(texts), words=words, word_weight=weight)
