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
    from simsearch.matching.candidates import choose

    least = verdicts.checked_probability(min_probability)
    state = session.state
    table, names = read_named_queries(rows, state.ranker.schema, partial=True)
    positions = np.full(len(table), -1)
    probabilities = np.zeros(len(table))
    explanations: list[dict[str, float]] = [{} for _ in range(len(table) if explain else 0)]
    if len(table) and state.live:
        scorer = verdicts.scorer_of(session)
        chosen = choose(verdicts.likeliest_items(session, scorer, table), least, one_to_one)
        positions[chosen.first] = chosen.second
        probabilities[chosen.first] = np.minimum(chosen.values, 1)
        if explain:
            terms = verdicts.pair_terms(session, scorer, chosen.first, chosen.second, table)
            for row, explanation in zip(chosen.first.tolist(), scorer.explained(terms), strict=True):
                explanations[row] = explanation
    candidates = np.full(len(table), None)
    found = np.flatnonzero(positions >= 0)
    if len(found):
        candidates[found] = state.ids(positions[found]).tolist()
    ids = np.where(probabilities >= least, candidates, np.array(None))
    queries = objects(query_names(names, len(table)))
    return Matches(queries, ids, probabilities, candidates, explanations if explain else None)
