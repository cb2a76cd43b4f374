"""Evaluating a collection and the plain distance on labelled pairs: as a classifier, and as a ranker."""

from typing import NotRequired, TypedDict

import numpy as np

from simsearch.answers import measures
from simsearch.answers.kind import Figures
from simsearch.answers.measures import Terms
from simsearch.evaluation.baseline import index_recall, plain_ranker, search_exactly
from simsearch.index import ranking
from simsearch.matching.linkage import Linkage
from simsearch.matching.verdicts import USUAL_PROBABILITY, deciding_scorer, pair_probabilities
from simsearch.numeric.arrays import Array
from simsearch.numeric.pairs import Pairs, distinct_pairs, with_each
from simsearch.numeric.statistics import gain_margins
from simsearch.search.pipeline import find_hits
from simsearch.search.request import Request
from simsearch.search.session import Session
from simsearch.storage.pairs import by_position, with_costly_features
from simsearch.storage.state import State
from simsearch.tables.pairs import PairList
from simsearch.training.holdout import Outcome, placements
from simsearch.training.relevance import Relevance
from simsearch.training.split import Split

_CURVE = np.array([0.01, 0.02, *np.arange(1, 20) / 20, 0.98, 0.99])


class CurvePoint(TypedDict):
    """A point of the precision-recall curve."""

    probability: float
    """The threshold."""
    precision: float | None
    """None if no pair is called similar."""
    recall: float
    f1: float


class PairReport(TypedDict):
    pairs: int
    k: int
    learned: Figures
    baseline: Figures
    margins: dict[str, float]
    index_recall: float
    min_probability: NotRequired[float]
    curve: NotRequired[list[CurvePoint]]
    presumed: NotRequired[int]
    """Where only matches were given, how many other candidates were taken for non-matches."""


def on_pairs(session: Session, given: PairList, k: int) -> PairReport:
    """By the model alone, whatever feedback is stored on these pairs."""
    state = session.state
    linkage = Linkage.of(session, with_costly_features(given, state.ranker.view).queries)
    pairs = by_position(given, state)
    similar = pairs.similar
    first = linkage.left(pairs.first)
    second = state.table(pairs.second)
    plain = plain_ranker(state)
    plain_scores = plain.paired(first, second)
    learned: Terms = {}
    baseline: Terms = {}

    if given.labelled:
        probabilities = pair_probabilities(deciding_scorer(session), linkage, pairs.first, pairs.second)
        learned["accuracy"] = (probabilities >= USUAL_PROBABILITY) == similar
        if (threshold := state.trained.plain_calibration.threshold) is not None:
            baseline["accuracy"] = (plain_scores > threshold) == similar
    if similar.any() and not similar.all():
        learned["auc"] = placements(state.ranker.paired(first, second), similar)
        baseline["auc"] = placements(plain_scores, similar)
    if given.similar.any():
        matches = _matches(given, state)
        asked = np.unique(matches.first)
        queries = linkage.left(asked)
        request = Request(k + 1 if given.queries is None else k)  # an item finds itself, which is left out
        searched = find_hits(state, queries, request._replace(model_only=False), session.fan_out)
        for terms, found in ((learned, searched), (baseline, search_exactly(plain, state, queries, request))):
            if given.queries is None:
                found = ranking.without(found, asked)
            terms |= _ranking_terms(matches, found[1], k)

    report = _report(len(similar), k, baseline, learned, index_recall(state, first, k, session.fan_out))
    if similar.any():
        _add_precision_and_recall(report, session, linkage, pairs)
    return report


def on_held_out_pairs(split: Split, plain: Outcome, learned: Outcome, k: int, recall: float) -> PairReport:
    def terms(outcome: Outcome) -> Terms:
        if outcome.hits is None:
            return {"auc": outcome.values}
        return measures.first_match(outcome.relevant, k)

    return _report(len(split.holdout.pairs), k, terms(plain), terms(learned), recall, split.outcome_groups)


def _matches(given: PairList, state: State) -> Pairs:
    """An item that is not there gets a position past the end, so that it is missed, as in trec_eval."""
    first = state.find(given.first) if given.queries is None else given.query_rows
    second = state.find(given.second)
    absent = second < 0
    second[absent] = state.starts[-1] + np.unique(given.second[absent], return_inverse=True)[1]
    return Pairs(first, second, given.values).take(given.similar)


def _ranking_terms(matches: Pairs, hits: Array, k: int) -> Terms:
    """`hits` has a row for each distinct first row, in ascending order."""
    queries = np.unique(matches.first, return_inverse=True)[1]
    relevance = Relevance.of(queries, matches.second, matches.values.astype(np.float64))
    return {
        **measures.first_match(relevance.gains(hits) > 0, k),
        f"ndcg@{k}": relevance.ndcg(hits, k),
        f"recall@{k}": relevance.recall(hits, k),
    }


def _add_precision_and_recall(report: PairReport, session: Session, linkage: Linkage, pairs: Pairs) -> None:
    """Where only matches are given, they take a pair scorer, whose other candidates stand for the non-matches."""
    scorer = deciding_scorer(session)
    tested = pairs
    if pairs.similar.all():
        if scorer is None:
            return
        tested = pairs.joined(_presumed_non_matches(session, linkage, pairs))
    probabilities = pair_probabilities(scorer, linkage, tested.first, tested.second)
    usual = _point(probabilities, tested.similar, USUAL_PROBABILITY)
    report["learned"] |= {"precision": usual["precision"], "recall": usual["recall"], "f1": usual["f1"]}
    report["min_probability"] = USUAL_PROBABILITY
    report["curve"] = [_point(probabilities, tested.similar, least) for least in _CURVE.tolist()]
    report["presumed"] = len(tested) - len(pairs)


def _presumed_non_matches(session: Session, linkage: Linkage, matches: Pairs) -> Pairs:
    rows = np.unique(matches.first)
    first, second = with_each(rows, linkage.candidates(rows))
    if linkage.queries is None:
        first, second = distinct_pairs(first, second)
    unlisted = linkage.implied_verdicts(matches, first, second) == 0
    not_judged_same = linkage.implied_verdicts(linkage.judged(session.store.feedback()), first, second) <= 0
    return Pairs(first, second, np.zeros(len(first), bool)).take(unlisted & not_judged_same)


def _point(probabilities: Array, similar: Array, least: float) -> CurvePoint:
    called = int(np.count_nonzero(probabilities >= least))
    right = int(np.count_nonzero(probabilities[similar] >= least))
    true = int(np.count_nonzero(similar))
    precision = right / called if called else None
    return CurvePoint(probability=least, precision=precision, recall=right / true, f1=2 * right / (called + true))


def _report(pairs: int, k: int, plain: Terms, learned: Terms, recall: float, groups: Array | None = None) -> PairReport:
    return {
        "pairs": pairs,
        "k": k,
        "learned": measures.means(learned),
        "baseline": measures.means(plain),
        "margins": gain_margins(plain, learned, groups),
        "index_recall": recall,
    }
