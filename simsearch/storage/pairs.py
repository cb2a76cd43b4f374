"""Pairs that users give by id, resolved to rows."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from simsearch.encoders import View
from simsearch.errors import SimsearchError, option
from simsearch.numeric.arrays import Array
from simsearch.storage.items import Items
from simsearch.storage.state import Feedback, State
from simsearch.tables import PairList, Schema, Table, query_names, read_named_queries, read_pairs
from simsearch.tables.pairs import respell_ids
from simsearch.tables.queries import as_source
from simsearch.tables.values.cells import shown
from simsearch.tables.values.ids import id_array


class Findable(Protocol):
    """Items, whether they are stored yet or not."""

    def find(self, ids: Array) -> Array:
        """The position of each id, or -1."""


@dataclass(frozen=True, eq=False)
class Resolved:
    """Pairs with the positions of their items. With `queries`, `first` holds row numbers of that table."""

    given: PairList
    first: Array
    second: Array
    queries: Table | None
    names: Array | None = None
    """The ids of the query rows, if they have any."""

    def first_rows(self, state: State) -> Table:
        return state.table(self.first) if self.queries is None else self.queries.take(self.first)

    def encoded_once(self, view: View) -> "Resolved":
        """With only the query rows that are named, and their costly features, which many pairs may share."""
        if self.queries is None:
            return self
        rows, first = np.unique(self.first, return_inverse=True)
        names = None if self.names is None else self.names[rows]
        return replace(self, first=first, queries=view.with_costly_features(self.queries.take(rows)), names=names)

    def as_feedback(self) -> Feedback:
        """By id, which outlasts positions, and with only the query rows that are named."""
        given = self.given
        if self.queries is None:
            return Feedback(given.first, given.second, given.similar, grades=given.grades)
        feedback = Feedback(self.first, given.second, given.similar, self.queries, given.grades, self.names)
        return feedback.take(np.arange(len(self.first)))


def check_queries_have_pairs(queries: Any, pairs: Any) -> None:
    if queries is not None and pairs is None:
        raise SimsearchError(f"{option('--queries')} is the table that pairs refer to. Give {option('--pairs')} too.")


def resolve(pairs: Any, queries: Any, schema: Schema, items: Findable, *, partial: bool = False) -> Resolved:
    """With `partial`, the queries may leave columns out, as those of a search may."""
    given = pairs if isinstance(pairs, PairList) else read_pairs(pairs)
    given = replace(given, second=respell_ids(given.second, items.find))
    second = _positions(given, given.second, items, "an item")
    if queries is None:
        given = replace(given, first=respell_ids(given.first, items.find))
        return Resolved(given, _positions(given, given.first, items, "an item"), second, None)
    table, rows, names = resolve_queries(given, queries, schema, partial=partial)
    return Resolved(given, rows, second, table, names)


def resolve_queries(
    pairs: PairList, queries: Any, schema: Schema, *, partial: bool
) -> tuple[Table, Array, Array | None]:
    """(the queries, the row of each pair's id_a, the rows' ids if they have any)."""
    table, given_names = read_named_queries(as_source(queries), schema, partial=partial)
    if not len(table):
        raise SimsearchError("The table of queries has no rows.")
    named = Items.of(id_array(query_names(given_names, len(table))), None)
    repeated = np.flatnonzero(named.find(named.ids) != np.arange(len(table)))
    if len(repeated):
        name = shown(str(named.ids[repeated[0]]))
        raise SimsearchError(f"The id {name} is repeated among the queries. Give each row its own id.")
    rows = _positions(pairs, respell_ids(pairs.first, named.find), named, "a row of the queries")
    return table, rows, None if given_names is None else named.ids


def _positions(pairs: PairList, ids: Array, among: Findable, what: str) -> Array:
    positions = among.find(ids)
    absent = np.flatnonzero(positions < 0)
    if not len(absent):
        return positions
    first = int(absent[0])
    message = f"{pairs.place(first)}: {shown(str(ids[first]))} is not the id of {what}."
    if len(absent) > 1:
        message += f" {len(absent) - 1:,} more pairs name unknown ids."
    raise SimsearchError(
        f"{message} Correct the id, or remove the pair; id_a names a row of {option('--queries')} when that is given."
    )


def with_costly_features(feedback: Feedback, view: View) -> Feedback:
    """The same with its query rows' embeddings, so that no retrain computes them again."""
    if feedback.queries is None:
        return feedback
    return replace(feedback, queries=view.with_costly_features(feedback.queries))
