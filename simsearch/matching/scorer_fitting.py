"""Fitting a collection's pair scorer: at a build with pairs, at a retrain, or in memory for a question."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np

from simsearch import progress
from simsearch.matching.blocking import GLANCE, HOPELESS_COSINE, candidate_pairs
from simsearch.matching.correction import Regression, probability_of
from simsearch.matching.judged import has_classes, join_kinds
from simsearch.matching.linkage import SEARCHED_ROWS, Linkage
from simsearch.matching.mixture import fit_mixture
from simsearch.matching.profiles import Description, Profile
from simsearch.matching.profiling import PROFILED_ROWS, fit_profiler
from simsearch.matching.scorer import Scorer
from simsearch.matching.shortlists import Shortlists, highest, pair_terms
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, not_none, sample
from simsearch.numeric.folds import k_fold, shuffled_keys
from simsearch.numeric.pairs import Pairs, distinct_pairs, with_each
from simsearch.numeric.statistics import standard_error
from simsearch.search.pipeline import FanOut
from simsearch.storage.judgements import between_items, stored_queries, with_stored_queries
from simsearch.storage.state import State
from simsearch.tables.pairs import IdPairs

_MIXED_PAIRS = 15_000
_UNJUDGED_ROWS = 200  # their candidates show what doubtful pairs look like, where few are judged
_MOST_JUDGED_ROWS = 5000  # each is searched for, to find its rivals
_MOST_JUDGED_PAIRS = 50_000
_ENOUGH_NON_MATCHES = 0.1  # for each match; with fewer, unjudged pairs must stand in for them
_SURE = 0.9
_FOLDS = 3
_QUICKLY_LEARNED_PAIRS = 2000  # fewer need no progress bar


class ScorerComparison(TypedDict):
    """Two scorers on the judged pairs that the old one has not learned from, each held out from the new one in turn."""

    count: int
    old: float
    """The share of right verdicts."""
    new: float
    no_worse: bool


class _Task(NamedTuple):
    """One kind of pair, ready to learn from: the judged ones first, and then unjudged candidates."""

    linkage: Linkage
    judged: Pairs
    evidence: Array
    described: Description
    targets: Array
    weights: Array
    """Above 0 for an unjudged pair only if hardly any pair was judged different."""

    def fit(self, used: Array | bool = True) -> Regression:
        """From the judged pairs that a mask marks."""
        weights = self.weights.copy()
        weights[: len(self.judged)] = used
        regression = Regression(self.evidence, self.described, weights > 0)
        regression.fit(np.append(self.judged.similar, self.targets[len(self.judged) :]), weights)
        return regression


def fit_untaught(profile: Profile, items: int, linkage: Linkage | None = None) -> Scorer:
    """`profile` is of a sample of so many `items`. Unless they are mostly text, the `linkage` finds the near pairs."""
    near = profile
    if linkage is None or profile.profiler.mostly_text:
        rows = np.unique(profile.originals)
        first, second = candidate_pairs(profile, rows, GLANCE)
        hopeful = profile.cosines(first, second) > HOPELESS_COSINE
        first, second = first[hopeful], second[hopeful]
        among = len(rows) * (len(rows) - 1) / 2
    else:
        rows = linkage.state.sample(SEARCHED_ROWS)
        candidates = np.column_stack([rows, linkage.candidates(rows)])  # a lone item has no other
        near, first, second = linkage.prepared(profile.profiler, *with_each(rows, candidates))
        unequal = near.originals[first] != near.originals[second]
        first, second = first[unequal], second[unequal]
        among = len(rows) * (items - 1)
    stride = 1 + len(first) // _MIXED_PAIRS
    pairs = near.agreements(first[::stride], second[::stride])
    return Scorer(profile.profiler, fit_mixture(profile, pairs, among / stride, items), items)


def fit_scorer(state: State, feedback: Sequence[IdPairs], fan_out: FanOut | None = None) -> Scorer:
    """From the items, their labels and the judgements that stand. The state's ranker only finds candidates."""
    return _fit(state, feedback, fan_out)[0]


@parallel.serial_blas()
def refit_scorer(state: State, feedback: Sequence[IdPairs]) -> tuple[Scorer, ScorerComparison | None]:
    """A new scorer, and how it does against the state's. That is None if no judged pair is new to the old one."""
    new, tasks = _fit(state, feedback, None)
    old = state.trained.scorer or new.untaught
    before, after, similar = np.concatenate([np.zeros((3, 0)), *(_held_out(old, task) for task in tasks)], axis=1)
    if not len(similar):
        return new, None
    # By the Brier score, which tells apart two models that give the same few verdicts.
    gains = (probability_of(before) - similar) ** 2 - (probability_of(after) - similar) ** 2
    return new, ScorerComparison(
        count=len(similar),
        old=float(np.mean((before >= 0) == similar)),
        new=float(np.mean((after >= 0) == similar)),
        no_worse=bool(gains.mean() > -2 * standard_error(gains)),
    )


def _held_out(old: Scorer, task: _Task) -> Array:
    """(the old log-odds, the new log-odds, the verdicts) of the pairs that the old scorer has not seen."""
    unseen = ~np.isin(task.linkage.keys(task.judged), old.judged)
    new_pairs = task.judged.take(unseen)
    if not len(new_pairs) or task.weights[len(unseen) :].any():  # on matches alone, whatever says yes would win
        return np.zeros((3, 0))
    before = pair_terms(old, task.linkage, new_pairs.first, new_pairs.second).sum(axis=1)
    after = np.zeros(len(unseen))
    order = np.zeros(len(unseen), int)
    order[unseen] = shuffled_keys(np.flatnonzero(unseen), 0).argsort()
    for train, test in k_fold(order, _FOLDS, "rank", among=unseen):
        if test.any():
            after[test] = task.fit(train).log_odds[: len(test)][test]
    return np.array([before, after[unseen], new_pairs.similar])


@parallel.serial_blas()
def _fit(state: State, feedback: Sequence[IdPairs], fan_out: FanOut | None) -> tuple[Scorer, list[_Task]]:
    positions = state.sample(PROFILED_ROWS)
    table = state.table(positions)
    profile = Profile(fit_profiler(table, state.ranker.schema, state.trained.options, state.ranker.view), table)
    items = Linkage(state, None, fan_out)
    scorer = fit_untaught(profile, state.live, items)

    of_items = between_items(state, feedback)
    if has_classes(state) or join_kinds(scorer, profile, items, _alike_by_label(state, positions)):
        scorer = replace(scorer, same_kind=True)
    else:
        of_items = _with_labelled_pairs(items, of_items)
    tasks = []
    queries = Linkage(state, stored_queries(feedback), fan_out)
    for linkage, judged in ((items, of_items), (queries, with_stored_queries(state, feedback))):
        if join_kinds(scorer, profile, linkage, judged.take(judged.similar)):
            scorer = replace(scorer, same_kind=True)
        elif len(judged):
            with progress.step("Learning which pairs are the same", quiet=len(judged) < _QUICKLY_LEARNED_PAIRS):
                scorer, task = (_between_items if linkage is items else _with_queries)(
                    scorer, linkage, _at_most(judged)
                )
            scorer = replace(scorer, judged=np.union1d(scorer.judged, linkage.keys(judged)))
            tasks.append(task)
    return scorer, tasks


def _labelled(state: State, positions: Array) -> Array:
    return not_none(state.labels(positions))


def _alike_by_label(state: State, positions: Array) -> Pairs:
    positions = np.random.default_rng(0).permutation(positions[_labelled(state, positions)])
    positions = positions[np.argsort(state.codes(positions), kind="stable")]
    alike = np.diff(state.codes(positions)) == 0
    return Pairs(positions[:-1], positions[1:], alike).take(alike)


def _with_labelled_pairs(items: Linkage, judged: Pairs) -> Pairs:
    """Where each label names one thing, a labelled item and a labelled candidate are as good as a judged pair."""
    state = items.state
    positions = state.sample(PROFILED_ROWS)
    positions = positions[_labelled(state, positions)]
    if len(positions) < 2:
        return judged
    positions = positions[sample(len(positions), SEARCHED_ROWS, np.random.default_rng(0))]
    first, second = distinct_pairs(*with_each(positions, items.candidates(positions)))
    labelled = Pairs(first, second, state.codes(first) == state.codes(second))
    known = _labelled(state, first) & _labelled(state, second)
    return judged.joined(labelled.take(known & (items.verdicts(judged, first, second) == 0)))


def _at_most(judged: Pairs) -> Pairs:
    rng = np.random.default_rng(0)
    rows = np.unique(judged.first)
    judged = judged.take(np.isin(judged.first, rows[sample(len(rows), _MOST_JUDGED_ROWS, rng)]))
    return judged.take(sample(len(judged), _MOST_JUDGED_PAIRS, rng))


def _scarcity(judged: Pairs) -> float:
    """Of the pairs judged different: 1 if there are none, and 0 if there are enough."""
    return float(max(1 - (~judged.similar).sum() / (_ENOUGH_NON_MATCHES * judged.similar.sum() + 1e-9), 0))


def _with_queries(scorer: Scorer, linkage: Linkage, judged: Pairs) -> tuple[Scorer, _Task]:
    """A row that has a judged match seldom has another, unless that is a copy of it."""
    shortlists = Shortlists.of(scorer, linkage, np.unique(judged.first), judged)
    is_match = np.isin(np.arange(len(shortlists.first)), np.flatnonzero(judged.similar))
    likeness = shortlists.likeness
    of_the_match = highest(shortlists.first, likeness * is_match)
    weights = _scarcity(judged) * ((of_the_match > 0) & (likeness != of_the_match))
    claims = highest(shortlists.second, likeness * is_match)
    # Of matches only, it would learn that the best candidate, or the one that no other row claims, always matches.
    rivals = [each * (not weights.any()) for each in (shortlists.leads, claims * ~is_match)]
    task = _Task(linkage, judged, shortlists.hinted(), shortlists.with_leads(*rivals), np.zeros(len(weights)), weights)
    keys = linkage.item_keys(judged.second[judged.similar])
    by_key = dict(zip(keys.tolist(), claims[is_match].tolist(), strict=True))
    return replace(scorer, with_queries=task.fit().correction(), claims=by_key), task


def _between_items(scorer: Scorer, linkage: Linkage, judged: Pairs) -> tuple[Scorer, _Task]:
    """If a share c of the matches is judged, another pair has the chance (1 − c)·p / (1 − c·p) (Elkan and Noto)."""
    matched = np.unique(judged.first[judged.similar])[:SEARCHED_ROWS]
    rows = np.union1d(matched if _scarcity(judged) else matched[:0], linkage.state.sample(_UNJUDGED_ROWS))
    first, second = with_each(rows, linkage.candidates(rows))
    unjudged = linkage.implied_verdicts(judged, first, second) == 0
    first = np.append(judged.first, first[unjudged])
    profile, left, right = linkage.prepared(scorer.profiler, first, np.append(judged.second, second[unjudged]))
    pairs = profile.describe(left, right)
    evidence = scorer.mixture.terms(pairs.agreements, scorer.profiler)

    chances = probability_of(evidence.sum(axis=1))
    beside_a_match = np.isin(first, matched) & (np.arange(len(first)) >= len(judged))
    marked = np.count_nonzero(chances[: len(judged)][judged.similar] > _SURE)
    share = marked / (marked + np.count_nonzero(chances[beside_a_match] > _SURE) + 1)
    # A run of "yes" to suggestions is no list of matches, and must be free to move the boundary.
    is_a_list = min(marked / max(judged.similar.sum(), 1) + len(judged) / SEARCHED_ROWS, 1) ** 2
    targets = (1 - share) * chances / (1 - share * chances)
    task = _Task(linkage, judged, evidence, pairs, targets, _scarcity(judged) * is_a_list * beside_a_match)
    return replace(scorer, between_items=task.fit().correction()), task
