"""Judging a collection beside the plain distance on pairs: its verdicts, and how soon a query's matches come."""

from typing import NotRequired, TypedDict

import numpy as np

from simsearch.answers import measures
from simsearch.answers.measures import Terms
from simsearch.evaluation.baseline import index_recall, plain_ranker, search_exactly
from simsearch.evaluation.pair_figures import CurvePoint, pair_figures
from simsearch.index import ranking
from simsearch.index.ranking import Found
from simsearch.matching import verdicts
from simsearch.numeric.arrays import Array
from simsearch.numeric.uncertainty import gain_margins
from simsearch.search.pipeline import Request, find_hits
from simsearch.search.session import Session
from simsearch.storage.pairs import Resolved
from simsearch.training.evidence import Figures
from simsearch.training.holdout import Outcome, placements
from simsearch.training.relevance import Relevance
from simsearch.training.split import Split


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


def on_pairs(session: Session, pairs: Resolved, k: int) -> PairReport:
    state = session.state
    similar = pairs.given.similar
    first = state.ranker.view.with_costly_features(pairs.first_rows(state))
    second = state.table(pairs.second)
    plain = plain_ranker(state)
    plain_scores = plain.paired(first, second)
    learned: Terms = {}
    baseline: Terms = {}

    if pairs.given.labelled:
        probabilities = verdicts.pair_probabilities(session, pairs.first, pairs.second, pairs.queries)
        learned["accuracy"] = (probabilities >= verdicts.USUAL_PROBABILITY) == similar
        if (threshold := state.trained.plain_calibration.threshold) is not None:
            baseline["accuracy"] = (plain_scores > threshold) == similar
    if similar.any() and not similar.all():
        learned["auc"] = placements(state.ranker.paired(first, second), similar)
        baseline["auc"] = placements(plain_scores, similar)
    if similar.any():
        matches = np.flatnonzero(similar)
        asked = matches[np.unique(pairs.first[matches], return_index=True)[1]]
        queries = first.take(asked)
        request = Request(k + 1 if pairs.queries is None else k)  # an item finds itself, which is left out
        searched = find_hits(state, queries, request._replace(model_only=False), session.fan_out)
        learned |= _ranking_terms(pairs, asked, searched, k)
        baseline |= _ranking_terms(pairs, asked, search_exactly(plain, state, queries, request), k)

    report = _report(len(similar), k, baseline, learned, index_recall(state, first, k, session.fan_out))
    if (found := pair_figures(session, pairs)) is not None:
        report["learned"] |= {"precision": found["precision"], "recall": found["recall"], "f1": found["f1"]}
        report["min_probability"] = found["min_probability"]
        report["curve"] = found["curve"]
        report["presumed"] = found["presumed"]
    return report


def on_held_out_pairs(split: Split, plain: Outcome, learned: Outcome, k: int, recall: float) -> PairReport:
    def terms(outcome: Outcome) -> Terms:
        if outcome.hits is None:
            return {"auc": outcome.values}
        return measures.first_match(outcome.relevant, k)

    return _report(len(split.holdout.pairs), k, terms(plain), terms(learned), recall, split.judged_groups)


def _ranking_terms(pairs: Resolved, asked: Array, found: Found, k: int) -> Terms:
    """`asked` holds one pair for each query that was searched, in ascending order of query."""
    queries = pairs.first[asked]
    if pairs.queries is None:
        found = ranking.without(found, queries)
    hits = found[1]
    similar = pairs.given.similar
    grades = np.ones(len(similar)) if pairs.given.grades is None else pairs.given.grades
    relevance = Relevance.of(np.searchsorted(queries, pairs.first[similar]), pairs.second[similar], grades[similar])
    return {
        **measures.first_match(relevance.gains(hits) > 0, k),
        f"ndcg@{k}": relevance.ndcg(hits, k),
        f"recall@{k}": relevance.recall(hits, k),
    }


def _report(pairs: int, k: int, plain: Terms, learned: Terms, recall: float, groups: Array | None = None) -> PairReport:
    return {
        "pairs": pairs,
        "k": k,
        "learned": measures.means(learned),
        "baseline": measures.means(plain),
        "margins": gain_margins(plain, learned, groups),
        "index_recall": recall,
    }
