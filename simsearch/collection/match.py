"""For each row of another table, the item that is the same thing, if there is one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.collection.results import Result, json_keys
from simsearch.numeric.arrays import Array, objects
from simsearch.search.session import Session
from simsearch.tables import query_names, read_named_queries


@dataclass(frozen=True, eq=False)
class Matches(Result):
    """Each array has a value for each row that was asked about."""

    _keys = json_keys(
        query="queries", id="ids", probability="probabilities", candidate="candidates", explanation="explanations"
    )

    queries: Array
    """The rows' ids, or else their positions."""
    ids: Array
    """The matching item's, or None."""
    probabilities: Array
    """That the candidate is the same thing as the row."""
    candidates: Array
    """The id of the likeliest item, even if that is not likely enough. None if no item is left for the row."""
    explanations: list[dict[str, float]] | None = None
    """What each column adds to the candidate's log-odds."""


def match(
    session: Session, rows: Any, *, min_probability: float = 0.5, one_to_one: bool = False, explain: bool = False
) -> Matches:
    """Each row's match among the items, or None. With `one_to_one`, no item goes to two rows unless you judged so."""
    from simsearch.matching import verdicts
    from simsearch.matching.assignment import assign
    from simsearch.matching.linkage import Linkage

    least = verdicts.checked_probability(min_probability)
    state = session.state
    table, names = read_named_queries(rows, state.ranker.schema, partial=True)
    candidates = np.full(len(table), None)
    probabilities = np.zeros(len(table))
    explanations: list[dict[str, float]] | None = [{} for _ in candidates] if explain else None
    if len(table) and state.live:
        scorer = verdicts.scorer_of(session)
        linkage = Linkage.of(session, table)
        best = assign(scorer, linkage, linkage.judged(session.store.feedback()), least, one_to_one)
        candidates[best.first] = state.ids(best.second).tolist()
        probabilities[best.first] = best.values
        if explain:
            terms = verdicts.pair_terms(scorer, linkage, best.first, best.second)
            explanations = scorer.explained_at(best.first, terms, len(table))
    ids = np.where(probabilities >= least, candidates, np.array(None))
    return Matches(objects(query_names(names, len(table))), ids, probabilities, candidates, explanations)
