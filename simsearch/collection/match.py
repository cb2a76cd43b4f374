"""Is it the same thing? The matches of another table's rows, and verdicts on given pairs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.collection.results import Result, json_keys
from simsearch.numeric.arrays import Array, objects
from simsearch.search.session import Session
from simsearch.storage.pairs import by_position, resolve, with_costly_features
from simsearch.storage.state import State
from simsearch.tables import query_names, read_named_queries, read_pairs
from simsearch.tables.queries import as_source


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
    session: Session,
    rows: Any,
    *,
    min_probability: float = 0.5,
    one_to_one: bool = False,
    map: Mapping[str, str] | None = None,
    explain: bool = False,
) -> Matches:
    """Each row's match among the items, or None. With `one_to_one`, no item goes to two rows unless you judged so.

    It learns from the rows, if they are 20 or more. `map` gives the items' name for a column, as {"theirs": "ours"}.
    """
    from simsearch.matching import verdicts
    from simsearch.matching.assignment import assign
    from simsearch.matching.column_pairing import with_paired_columns
    from simsearch.matching.linkage import Linkage

    least = verdicts.checked_probability(min_probability)
    state = session.state
    table, names = read_named_queries(with_paired_columns(state, rows, map), state.ranker.schema, partial=True)
    candidates = np.full(len(table), None)
    probabilities = np.zeros(len(table))
    explanations: list[dict[str, float]] | None = [{} for _ in candidates] if explain else None
    if len(table) and state.live:
        scorer = verdicts.scorer_of(session)
        linkage = Linkage.of(session, table)
        best, terms = assign(scorer, linkage, session.store.feedback(), least, one_to_one)
        candidates[best.first] = state.ids(best.second).tolist()
        probabilities[best.first] = best.values
        if explain:
            explanations = scorer.explained_at(best.first, terms, len(table))
    ids = np.where(probabilities >= least, candidates, np.array(None))
    return Matches(objects(query_names(names, len(table))), ids, probabilities, candidates, explanations)


def paired_queries(state: State, queries: Any) -> Any:
    """The table that pairs refer to, with its columns named as `match` would pair them."""
    if queries is None:
        return None
    from simsearch.matching.column_pairing import with_paired_columns

    return with_paired_columns(state, as_source(queries))


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """Each array has a value for each pair."""

    _keys = json_keys(
        id_a="ids_a",
        id_b="ids_b",
        score="scores",
        probability="probabilities",
        similar="similar",
        explanation="explanations",
    )

    ids_a: Array
    ids_b: Array
    probabilities: Array
    """That the two are the same thing or, in a collection of classes, of the same class."""
    min_probability: float
    scores: Array
    """The ranker's, with each side taken as a whole row."""
    threshold: float
    """The score that best parts similar from different, for those who decide by the score alone."""
    explanations: list[dict[str, float]] | None = None
    """What each column adds: positive speaks for the pair, and negative against."""

    @property
    def similar(self) -> Array:
        return np.asarray(self.probabilities >= self.min_probability)


def compare(
    session: Session, pairs: Any, *, queries: Any = None, min_probability: float = 0.5, explain: bool = False
) -> Comparison:
    """A probability and a verdict for each pair of ids. With `queries`, a pair's first id names a row of that table.

    A pair that was judged has the probability 1 or 0.
    """
    from simsearch.matching import verdicts
    from simsearch.matching.linkage import Linkage

    least = verdicts.checked_probability(min_probability)
    state = session.state
    given = read_pairs(pairs)
    queries = paired_queries(state, queries)
    found = with_costly_features(resolve(given, queries, state.ranker.schema, state, partial=True), state.ranker.view)
    linkage = Linkage.of(session, found.queries)
    scores, probabilities, explanations = verdicts.compare_pairs(session, linkage, by_position(found, state), explain)
    ids_a = found.first if queries is None else given.first
    return Comparison(ids_a, found.second, probabilities, least, scores, verdicts.threshold_of(state), explanations)
