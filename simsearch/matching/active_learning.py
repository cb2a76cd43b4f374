"""The unjudged pairs whose verdicts would change the outcome most."""

import numpy as np

from simsearch.matching.assignment import likeliest
from simsearch.matching.blocking import chains
from simsearch.matching.correction import Regression, doubt_of, probability_of
from simsearch.matching.linkage import BLOCK_QUERIES, SEARCHED_ROWS, Linkage
from simsearch.matching.scorer import Scorer
from simsearch.matching.shortlists import CANDIDATES, ranks
from simsearch.matching.verdicts import deciding_scorer, pair_probabilities
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, sample
from simsearch.numeric.pairs import Pairs, distinct_pairs, unordered_keys, with_each
from simsearch.search.session import Session
from simsearch.tables import Table


def most_useful(session: Session, queries: Table | None, count: int) -> Pairs:
    """With their probabilities. Each new judgement draws other rows."""
    if not session.state.live or (queries is not None and not len(queries)):
        return Pairs()
    scorer = deciding_scorer(session)
    feedback = session.store.feedback()
    linkage = Linkage.of(session, queries)
    judged = linkage.judged(feedback)
    most_rows = max(SEARCHED_ROWS, 2 * count)
    if queries is None:
        rows = session.state.sample(most_rows, len(judged))
    else:
        rows = sample(len(queries), most_rows if scorer is None else BLOCK_QUERIES, np.random.default_rng(len(judged)))
    some, numbers = linkage.narrowed(rows)

    if scorer is not None and queries is not None:
        found = Pairs().joined(*(pairs for pairs, _ in likeliest(scorer, some, feedback, Pairs())))
        pairs = Pairs(rows[found.first], found.second, probability_of(found.values))
        return _most_uncertain(pairs.take(found.values < np.inf), count)
    places, second = with_each(np.arange(len(rows)), some.candidates(numbers)[:, :CANDIDATES])
    unjudged = linkage.implied_verdicts(judged, rows[places], second) == 0
    if not unjudged.any():
        return Pairs()
    places = places[unjudged]
    second = second[unjudged]
    if scorer is not None:
        return _most_telling(scorer, linkage, judged, rows[places], second, count)
    probabilities = pair_probabilities(None, some, numbers[places], second)
    pairs = Pairs(rows[places], second, probabilities)
    if queries is None:  # each of two items is the other's candidate
        pairs = pairs.take(np.unique(unordered_keys(pairs.first, second), return_index=True)[1])
    return _most_uncertain(pairs, count)


def _most_uncertain(pairs: Pairs, count: int) -> Pairs:
    """A row's second pair, or a copy of an earlier question, is taken only if there are no others."""
    certainty = np.abs(pairs.values - 0.5)
    repeats = np.maximum(ranks(pairs.first, -certainty), ranks(certainty.round(5), -certainty))
    return pairs.take(np.lexsort((certainty, repeats))[:count])


@parallel.serial_blas()
def _most_telling(scorer: Scorer, linkage: Linkage, judged: Pairs, first: Array, second: Array, count: int) -> Pairs:
    """A verdict moves the regression, and with that the other pairs that differ in the same way.

    Each next pair is the one that is expected to change most verdicts, once the earlier ones have been answered.
    """
    judged = judged.take(np.arange(len(judged))[-SEARCHED_ROWS:])
    positions = np.unique(np.concatenate([first, second, judged.first, judged.second]))
    profile, rows, _ = linkage.prepared(scorer.profiler, positions, positions)
    linked = positions[np.array(chains(profile, rows[np.isin(positions, first)]))]
    first, second = distinct_pairs(np.append(first, linked[0]), np.append(second, linked[1]))
    unjudged = linkage.implied_verdicts(judged, first, second) == 0
    first, second = first[unjudged], second[unjudged]
    size = len(first)
    left, right = np.searchsorted(positions, [np.append(first, judged.first), np.append(second, judged.second)])

    pairs = profile.describe(left, right)
    evidence = scorer.mixture.terms(pairs.agreements, scorer.profiler)
    regression = Regression(evidence, pairs, np.zeros(len(left), bool))
    log_odds = scorer.corrected(evidence, pairs).sum(axis=1)
    design, answered = np.split(regression.design, [size])
    covariance = np.linalg.inv((answered.T * doubt_of(log_odds[size:])) @ answered + np.diag(regression.penalties))
    doubts = doubt_of(log_odds[:size]) * (profile.originals[left] != profile.originals[right])[:size]
    concerns = (design.T * doubts) @ design * doubts.sum()

    chosen: list[int] = []
    for _ in range(min(count, size)):
        moves = design @ covariance
        sureness = doubts / (1 + doubts * (moves * design).sum(axis=1))
        gains = np.sqrt((sureness * ((moves @ concerns) * moves).sum(axis=1)).clip(0)) + doubts
        gains[chosen] = -1
        best = int(gains.argmax())
        chosen.append(best)
        covariance = covariance - sureness[best] * np.outer(moves[best], moves[best])
    return Pairs(first, second, probability_of(log_odds[:size])).take(np.array(chosen))
