"""Precision, recall and F1 of the verdicts on some labelled pairs."""

from typing import TypedDict

import numpy as np

from simsearch.matching import verdicts
from simsearch.matching.blocking import distinct_pairs
from simsearch.matching.candidates import candidates_of_items, candidates_of_queries
from simsearch.matching.judged import Judged
from simsearch.numeric.arrays import Array
from simsearch.search.session import Session
from simsearch.storage.pairs import Resolved

_CURVE = np.array([0.01, 0.02, *np.arange(1, 20) / 20, 0.98, 0.99])


class CurvePoint(TypedDict):
    """The verdicts at one least probability."""

    probability: float
    precision: float | None
    """None if no pair is called similar."""
    recall: float
    f1: float


class PairFigures(TypedDict):
    precision: float | None
    recall: float
    f1: float
    min_probability: float
    curve: list[CurvePoint]
    presumed: int
    """Where only matches were given, how many other candidates of their first rows were taken for non-matches."""


def pair_figures(session: Session, pairs: Resolved) -> PairFigures | None:
    """The model's own verdicts, whatever is stored of these pairs. None if they cannot show precision and recall."""
    given = Judged(pairs.first, pairs.second, pairs.given.similar, pairs.queries)
    if not given.similar.any():
        return None
    tested = given.edges
    if given.similar.all():
        if verdicts.deciding_scorer(session) is None:
            return None
        tested = tested.joined(_other_candidates(session, given).edges)
    probabilities = verdicts.pair_probabilities(session, tested.first, tested.second, pairs.queries)
    usual = _point(probabilities, tested.values, verdicts.USUAL_PROBABILITY)
    return PairFigures(
        precision=usual["precision"],
        recall=usual["recall"],
        f1=usual["f1"],
        min_probability=verdicts.USUAL_PROBABILITY,
        curve=[_point(probabilities, tested.values, least) for least in _CURVE.tolist()],
        presumed=len(probabilities) - len(given),
    )


def _other_candidates(session: Session, matches: Judged) -> Judged:
    state = session.state
    rows = np.unique(matches.first)
    if matches.queries is None:
        candidates = candidates_of_items(state, rows, session.fan_out)
        first, second = distinct_pairs(np.repeat(rows, candidates.shape[1]), candidates.ravel())
    else:
        candidates = candidates_of_queries(state, matches.queries.take(rows), session.fan_out)
        first = np.repeat(rows, candidates.shape[1])
        second = candidates.ravel()
    stored = verdicts.judgements_on(session, matches.queries)
    others = Judged(first, second, np.zeros(len(first), bool), matches.queries)
    return others.take((matches.implied(first, second) == 0) & (stored.implied(first, second) <= 0))


def _point(probabilities: Array, similar: Array, least: float) -> CurvePoint:
    called = int(np.count_nonzero(probabilities >= least))
    right = int(np.count_nonzero(probabilities[similar] >= least))
    true = int(np.count_nonzero(similar))
    precision = right / called if called else None
    return CurvePoint(probability=least, precision=precision, recall=right / true, f1=2 * right / (called + true))
