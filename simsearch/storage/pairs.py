"""Checking the pairs that users give, and going from their ids to positions."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from simsearch.encoders import View
from simsearch.errors import SimsearchError, option, warn
from simsearch.numeric.arrays import Array
from simsearch.numeric.pairs import Pairs
from simsearch.storage.items import Items
from simsearch.tables import Schema, query_names, read_named_queries, read_pairs
from simsearch.tables.pairs import IdPairs, PairList, respell_ids
from simsearch.tables.queries import as_source
from simsearch.tables.values.cells import shown
from simsearch.tables.values.ids import id_array


class Findable(Protocol):
    """Items, whether they are stored yet or not."""

    def find(self, ids: Array) -> Array:
        """The position of each id, or -1."""


def check_queries_have_pairs(queries: Any, pairs: Any) -> None:
    if queries is not None and pairs is None:
        raise SimsearchError(f"{option('--queries')} is the table that pairs refer to. Give {option('--pairs')} too.")


def resolve(pairs: Any, queries: Any, schema: Schema, items: Findable, *, partial: bool = False) -> PairList:
    """The pairs with their query rows, and with each id checked and spelt as it is stored.

    With `partial`, the queries may leave columns out, as those of a search may.
    """
    given = pairs if isinstance(pairs, PairList) else read_pairs(pairs)
    given = replace(given, second=respell_ids(given.second, items.find))
    absent = np.flatnonzero(items.find(given.second) < 0)
    if len(absent):
        are_judgements = queries is not None and given.grades is not None  # which often name documents that are lacking
        if not are_judgements or len(absent) == len(given):
            raise _unknown_ids(given, given.second, absent, "an item")
        first = int(absent[0])
        warn(
            f"{len(absent):,} judgements name no item, such as {shown(str(given.second[first]))} "
            f"({given.place(first)}). Nothing is learned from them, and a relevant one counts as a miss."
        )
    if queries is None:
        return replace(given, first=_known_ids(given, given.first, items, "an item"))
    return with_query_rows(given, queries, schema, partial=partial)


def with_query_rows(pairs: PairList, queries: Any, schema: Schema, *, partial: bool) -> PairList:
    """Each id_a is the id of a row of `queries` or, if those have none, its number."""
    table, names = read_named_queries(as_source(queries), schema, partial=partial)
    if not len(table):
        raise SimsearchError("The table of queries has no rows.")
    named = Items.of(id_array(query_names(names, len(table))), None)
    repeated = np.flatnonzero(named.find(named.ids) != np.arange(len(table)))
    if len(repeated):
        name = shown(str(named.ids[repeated[0]]))
        raise SimsearchError(f"The id {name} is repeated among the queries. Give each row its own id.")
    rows = named.find(_known_ids(pairs, pairs.first, named, "a row of the queries"))
    first = np.full(len(rows), "") if names is None else named.ids[rows]
    return replace(pairs, first=first).with_queries(table, rows)


def _known_ids(pairs: PairList, ids: Array, among: Findable, what: str) -> Array:
    ids = respell_ids(ids, among.find)
    absent = np.flatnonzero(among.find(ids) < 0)
    if len(absent):
        raise _unknown_ids(pairs, ids, absent, what)
    return ids


def _unknown_ids(pairs: PairList, ids: Array, absent: Array, what: str) -> SimsearchError:
    first = int(absent[0])
    message = f"{pairs.place(first)}: {shown(str(ids[first]))} is not the id of {what}."
    if len(absent) > 1:
        message += f" {len(absent) - 1:,} more pairs name unknown ids."
    return SimsearchError(
        f"{message} Correct the id, or remove the pair; id_a names a row of {option('--queries')} when that is given."
    )


def by_position(pairs: IdPairs, items: Findable) -> Pairs:
    """Without those whose items are gone. The left table is `pairs.queries`, or else the items."""
    first = items.find(pairs.first) if pairs.queries is None else pairs.query_rows
    found = Pairs(first, items.find(pairs.second), pairs.values)
    return found.take((found.first >= 0) & (found.second >= 0))


def with_costly_features(pairs: IdPairs, view: View) -> IdPairs:
    """The same with its query rows' embeddings, so that they are computed once."""
    if pairs.queries is None:
        return pairs
    return replace(pairs, queries=view.with_costly_features(pairs.queries))
