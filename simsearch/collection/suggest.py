"""The pairs whose verdicts would teach the most."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsearch.collection.results import Result, dicts_of, json_keys
from simsearch.numeric.arrays import Array, objects
from simsearch.search.session import Session
from simsearch.tables import query_names, read_named_queries, records
from simsearch.tables.arguments import whole_number
from simsearch.tables.queries import as_source


@dataclass(frozen=True, eq=False)
class Suggestions(Result):
    """Each array has a value for each pair, the most uncertain first."""

    _keys = json_keys(id_a="ids_a", id_b="ids_b", probability="probabilities")

    ids_a: Array
    ids_b: Array
    probabilities: Array
    fields_a: list[dict[str, Any]] = field(repr=False)
    """The cells of each pair's first row."""
    fields_b: list[dict[str, Any]] = field(repr=False)

    def to_dicts(self, *, fields: bool = False) -> list[dict[str, Any]]:
        """One dict for each pair, as `simsearch suggest --json` prints it."""
        columns = self._values()
        if fields:
            columns |= {"fields_a": self.fields_a, "fields_b": self.fields_b}
        return dicts_of(columns)

    def rows(self, **options: bool) -> list[dict[str, Any]]:
        """With `fields`, each column of the first row stands beside the same column of the second."""
        rows = self.to_dicts(**options)
        for row in rows:
            first = row.pop("fields_a", {})
            second = row.pop("fields_b", {})
            for name in second:
                row |= {f"a.{name}": first.get(name), f"b.{name}": second[name]}
        return rows


def suggest(session: Session, n: int = 10, *, queries: Any = None) -> Suggestions:
    """At most n pairs that are not judged yet and that the model is least sure of. Give your verdicts to `feedback`.

    They are pairs of two items or, with `queries`, of a row of that table and an item.
    """
    from simsearch.matching.active_learning import most_uncertain

    count = whole_number("n", n, 1)
    state = session.state
    schema = state.ranker.schema
    table = names = None
    if queries is not None:
        table, names = read_named_queries(as_source(queries), schema, partial=True)
    pairs = most_uncertain(session, table, count)
    if not len(pairs):
        return Suggestions(np.zeros(0, str), np.zeros(0, str), np.zeros(0), [], [])
    if table is None:
        ids = state.ids(pairs.first)
        table = state.table(pairs.first)
    else:
        ids = objects(query_names(names, len(table)))[pairs.first]
        table = table.take(pairs.first)
    cells = records(state.table(pairs.second), schema)
    return Suggestions(ids, state.ids(pairs.second), pairs.values, records(table, schema), cells)
