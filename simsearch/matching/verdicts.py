"""The probability that a pair is similar, for the verbs that ask for it."""

from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, option
from simsearch.matching.correction import probability_of
from simsearch.matching.judged import has_classes
from simsearch.matching.linkage import Linkage
from simsearch.matching.scorer import Scorer
from simsearch.matching.shortlists import pair_terms
from simsearch.numeric.arrays import Array
from simsearch.numeric.pairs import Pairs
from simsearch.search.explain import explain
from simsearch.search.session import Session
from simsearch.storage.state import State
from simsearch.tables.pairs import IdPairs

USUAL_PROBABILITY = 0.5  # the verbs' default `min_probability`, at which verdicts are evaluated
_OUTGROWN = 2  # a scorer that has learned nothing is fitted again when the items have multiplied by this
_QUICKLY_FITTED_ITEMS = 500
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
    taught = stored is None and state.trained.experience.had_pairs  # later pairs wait for a retrain
    feedback = session.store.feedback() if taught else []
    if state.folded is not None and state.folded.live > _QUICKLY_FITTED_ITEMS:
        state = state.folded  # or each small write would cost the next question a fit
    fitted: tuple[list[IdPairs], Scorer] | None = state.cache.get("scorer")
    if fitted is None or fitted[0] != feedback:
        from simsearch.matching.scorer_fitting import fit_scorer

        fitted = state.cache["scorer"] = (feedback, fit_scorer(state, feedback, session.fan_out))
    return fitted[1]


def _is_outgrown(scorer: Scorer, state: State) -> bool:
    untaught = scorer.between_items is None and scorer.with_queries is None
    return untaught and state.live > _OUTGROWN * scorer.items


def deciding_scorer(session: Session) -> Scorer | None:
    """None where "similar" means "of the same kind". The ranker has learned that, so its score decides."""
    if has_classes(session.state):
        return None
    scorer = scorer_of(session)
    return None if scorer.same_kind else scorer


def threshold_of(state: State) -> float:
    """The score that parts similar from different."""
    if state.trained.calibration.threshold is not None:
        return state.trained.calibration.threshold
    return float(np.quantile(_scores_of_random_pairs(state), _RANDOM_PAIRS_BELOW))


def _scores_of_random_pairs(state: State) -> Array:
    positions = state.sample(_RANDOM_PAIRS)
    others = np.roll(positions, len(positions) // 3 + 1)  # not the next item, which may be of the same class
    return Linkage(state).ranker_scores(positions, others)


def _probabilities_of_scores(state: State, scores: Array) -> Array:
    """That a pair is of one kind, if half of all pairs asked about are. It is a half at the threshold."""
    slope = state.trained.calibration.slope
    if slope is None:
        slope = _UNCALIBRATED_SLOPE / (float(_scores_of_random_pairs(state).std()) or 1.0)
    margins = scores.astype(np.float64) - threshold_of(state)
    return probability_of(np.where(margins == 0, -1e-9, slope * margins))


def pair_probabilities(scorer: Scorer | None, linkage: Linkage, first: Array, second: Array) -> Array:
    """By the `deciding_scorer` alone, whatever the user has said of these pairs."""
    if scorer is None:
        return _probabilities_of_scores(linkage.state, linkage.ranker_scores(first, second))
    return probability_of(pair_terms(scorer, linkage, first, second).sum(axis=1))


def compare_pairs(
    session: Session, linkage: Linkage, pairs: Pairs, explained: bool
) -> tuple[Array, Array, list[dict[str, float]] | None]:
    """(the ranker's scores, the probabilities, their explanations if wanted). A judged pair is certain."""
    state = session.state
    scores = linkage.ranker_scores(pairs.first, pairs.second)
    scorer = deciding_scorer(session)
    explanations = None
    if scorer is None:
        probabilities = _probabilities_of_scores(state, scores)
        if explained:
            each_pair = np.arange(len(pairs))[:, None]
            explanations = [explain(state, linkage.left(pairs.first[one]), pairs.second[one])[0] for one in each_pair]
    else:
        terms = pair_terms(scorer, linkage, pairs.first, pairs.second)
        probabilities = probability_of(terms.sum(axis=1))
        if explained:
            explanations = scorer.explained(terms)
    verdicts = linkage.verdicts(linkage.judged(session.store.feedback()), pairs.first, pairs.second)
    return scores, np.where(verdicts == 0, probabilities, verdicts > 0), explanations
