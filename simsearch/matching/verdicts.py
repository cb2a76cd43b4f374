"""The probability that a pair is similar, for the verbs that ask for it."""

from typing import Any

import numpy as np

from simsearch import progress
from simsearch.errors import SimsearchError, option
from simsearch.matching.candidates import (
    CANDIDATES,
    JUDGED_SAME,
    PairReranker,
    candidates_of_queries,
    profile_of,
    shortlists_of,
)
from simsearch.matching.clusters import Edges
from simsearch.matching.judged import Judged, between_items, has_classes, with_queries
from simsearch.matching.scorer import Scorer, probability_of
from simsearch.numeric.arrays import Array, blocks
from simsearch.search.reranking import Candidates, rerank
from simsearch.search.session import Session
from simsearch.storage.state import Feedback, State
from simsearch.tables import Table

USUAL_PROBABILITY = 0.5  # the verbs' default `min_probability`, at which verdicts are evaluated
BLOCK_QUERIES = 5000  # with their candidates, so many fit in memory at once
_OUTGROWN = 2  # a scorer that has learned nothing is fitted again when the items have multiplied by this
_QUICKLY_FITTED_ITEMS = 500
_RUNNERS_UP = 5  # one to one, a row whose best item is taken falls back on the next
_RANDOM_PAIRS = 500
_RANDOM_PAIRS_BELOW = 0.95  # without judged pairs, "similar" is what few random pairs reach
_UNCALIBRATED_SLOPE = 3.0  # in log-odds for each standard deviation of the scores of random pairs


def checked_probability(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 < float(value) <= 1:
        raise SimsearchError(f"{option('--min-probability')} must be above 0 and at most 1, and cannot be {value!r}.")
    return float(value)


def scorer_of(session: Session) -> Scorer:
    """The model's scorer. If it has none, one is fitted in memory, and every process fits the same."""
    state = session.state
    stored = state.trained.scorer
    if stored is not None and not _is_outgrown(stored, state):
        return stored
    experience = state.trained.experience
    taught = stored is None and (experience is None or experience.pairs)  # later pairs wait for a retrain
    feedback = session.store.feedback() if taught else []
    if state.folded is not None and state.folded.live > _QUICKLY_FITTED_ITEMS:
        state = state.folded  # or each small write would cost the next question a fit
    fitted: tuple[list[Feedback], Scorer] | None = state.cache.get("scorer")
    if fitted is None or fitted[0] != feedback:
        from simsearch.matching.scorer_fitting import fit_scorer

        fitted = state.cache["scorer"] = (feedback, fit_scorer(state, feedback, session.fan_out))
    return fitted[1]


def _is_outgrown(scorer: Scorer, state: State) -> bool:
    untaught = scorer.between_items is None and scorer.with_queries is None
    return untaught and state.live > _OUTGROWN * scorer.profiler.items


def deciding_scorer(session: Session) -> Scorer | None:
    """None where "similar" means "of the same kind". The ranker has learned that, so its score decides."""
    if has_classes(session.state):
        return None
    scorer = scorer_of(session)
    return None if scorer.same_kind else scorer


def judgements_on(session: Session, queries: Table | None) -> Judged:
    state = session.state
    feedback = session.store.feedback()
    if queries is None:
        return between_items(state, feedback)
    return with_queries(state, feedback, queries)


def respecting(probabilities: Array, verdicts: Array) -> Array:
    """A pair that the user has judged is certain."""
    return np.where(verdicts == 0, probabilities, verdicts > 0)


def pair_terms(session: Session, scorer: Scorer, first: Array, second: Array, queries: Table | None) -> Array:
    """The terms of each pair's log-odds. `first` holds positions or, with `queries`, row numbers of that table."""
    state = session.state
    if queries is None:
        return scorer.item_terms(*profile_of(state, scorer.profiler, first, second))
    terms = np.zeros((len(first), len(scorer.profiler.terms)), np.float32)
    rows, places = np.unique(first, return_inverse=True)
    for block in blocks(len(rows), BLOCK_QUERIES):
        pairs = np.flatnonzero((places >= block.start) & (places < block.stop))
        table = state.ranker.view.with_costly_features(queries.take(rows[block]))
        candidates = candidates_of_queries(state, table, session.fan_out)
        shortlists, items = shortlists_of(state, scorer.profiler, table, candidates, second[pairs])
        terms[pairs] = scorer.query_terms(shortlists, places[pairs] - block.start, items)
    return terms


def ranker_scores(state: State, first: Array, second: Array, queries: Table | None) -> Array:
    rows = state.table(first) if queries is None else queries.take(first)
    return state.ranker.paired(rows, state.table(second))


def threshold_of(state: State) -> float:
    """The score that parts similar from different."""
    if state.trained.calibration.threshold is not None:
        return state.trained.calibration.threshold
    return float(np.quantile(_scores_of_random_pairs(state), _RANDOM_PAIRS_BELOW))


def _scores_of_random_pairs(state: State) -> Array:
    positions = state.sample(_RANDOM_PAIRS)
    others = np.roll(positions, len(positions) // 3 + 1)  # not the next item, which may be of the same class
    return ranker_scores(state, positions, others, None)


def probabilities_of_scores(state: State, scores: Array) -> Array:
    """That a pair is of one kind, if half of all pairs asked about are. It is a half at the threshold."""
    slope = state.trained.calibration.slope
    if slope is None:
        slope = _UNCALIBRATED_SLOPE / (float(_scores_of_random_pairs(state).std()) or 1.0)
    margins = scores.astype(np.float64) - threshold_of(state)
    return probability_of(np.where(margins == 0, -1e-9, slope * margins))


def pair_probabilities(session: Session, first: Array, second: Array, queries: Table | None) -> Array:
    """By the model alone, whatever the user has said of these pairs."""
    state = session.state
    scorer = deciding_scorer(session)
    if scorer is None:
        return probabilities_of_scores(state, ranker_scores(state, first, second, queries))
    return probability_of(pair_terms(session, scorer, first, second, queries).sum(axis=1))


def likeliest_items(session: Session, scorer: Scorer, table: Table) -> Edges:
    """The likeliest items for each row, with their probabilities. Those judged different are left out."""
    state = session.state
    judged = judgements_on(session, table)
    same = judged.take(judged.similar)
    found = [Edges(same.first, same.second, np.full(len(same), JUDGED_SAME))]
    with progress.step("Matching", len(table), quiet=len(table) <= BLOCK_QUERIES) as advance:
        for block in blocks(len(table), BLOCK_QUERIES):
            queries = state.ranker.view.with_costly_features(table.take(block))
            positions = candidates_of_queries(state, queries, session.fan_out)
            unscored = Candidates(np.zeros(positions.shape), positions)
            log_odds, positions, _ = rerank(PairReranker(scorer), state, queries, unscored, CANDIDATES)
            rows = np.broadcast_to(np.arange(block.start, block.stop)[:, None], positions.shape)
            unjudged = judged.verdicts(rows, positions) == 0
            leading = unjudged & (unjudged.cumsum(axis=1) <= _RUNNERS_UP)
            found.append(Edges(rows[leading], positions[leading], probability_of(log_odds[leading])))
            advance(len(rows))
    return Edges(*map(np.concatenate, zip(*found, strict=True)))
