"""From all the feedback that was ever given to the judgements that stand.

A pair counts once, in either order, with its latest verdict. A query row is known by its features, so one that comes
again, under any name, is the same query.
"""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from simsearch.numeric.arrays import Array, Features, factorize, is_sparse, ranges
from simsearch.numeric.pairs import Pairs, ordered_keys, unordered_keys
from simsearch.storage.pairs import Findable, by_position
from simsearch.storage.state import State
from simsearch.tables import Table
from simsearch.tables.pairs import IdPairs
from simsearch.tables.values.floats import widened

MOST_RECORDS = 64  # of feedback in a store: each costs time whenever the feedback is read, so more are merged


def current(feedback: Sequence[IdPairs], features: tuple[str, ...]) -> list[IdPairs]:
    """At most two: the pairs of two items, and the pairs of a query row and an item. Each has the latest last."""
    of_items = [each for each in feedback if each.queries is None]
    of_queries = [each for each in feedback if each.queries is not None]
    standing = []
    for batches in (of_items, of_queries):
        if any(batches):
            pairs = _joined(batches, features)
            standing.append(pairs.take(_last_of_each(_pair_keys(pairs))))
    return standing


def between_items(items: Findable, standing: Sequence[IdPairs]) -> Pairs:
    """The judgements on two different items that still exist."""
    pairs = Pairs().joined(*(by_position(each, items) for each in standing if each.queries is None))
    return pairs.take(pairs.first != pairs.second)


def with_stored_queries(items: Findable, standing: Sequence[IdPairs]) -> Pairs:
    """The judgements on a row of `stored_queries` and an item that still exists."""
    return Pairs().joined(*(by_position(each, items) for each in standing if each.queries is not None))


def stored_queries(standing: Sequence[IdPairs]) -> Table | None:
    return standing[-1].queries if standing else None


def on_queries(state: State, standing: Sequence[IdPairs], queries: Table) -> Pairs:
    """The judgements on the rows of another table, which are recognised by their cells and not by their ids."""
    table = stored_queries(standing)
    if table is None:
        return Pairs()
    features = state.ranker.schema.features
    stored_rows = {key: row for row, key in enumerate(row_keys(table, features))}
    rows = np.array([stored_rows.get(key, -1) for key in row_keys(queries, features)], np.int64)

    stored = with_stored_queries(state, standing)
    stored = stored.take(np.argsort(stored.first, kind="stable"))
    starts = np.searchsorted(stored.first, rows)
    counts = np.searchsorted(stored.first, rows, "right") - starts
    places = ranges(starts, counts)
    return Pairs(np.repeat(np.arange(len(rows)), counts), stored.second[places], stored.values[places])


def places_among(standing: IdPairs, wanted: IdPairs, features: tuple[str, ...]) -> Array:
    """For each wanted pair its place among the standing ones, or -1. Both are between items, or neither is."""
    count = len(standing)
    if standing.queries is not None and wanted.queries is not None:  # only the stored rows have costly features
        standing = replace(standing, queries=Table.concatenate([wanted.queries.take(slice(0)), standing.queries]))
    keys = _pair_keys(_joined([standing, wanted], features))
    _, first_places, numbers = np.unique(keys, return_index=True, return_inverse=True)
    places = first_places[numbers[count:]]
    return np.where(places < count, places, -1)


def row_keys(table: Table, features: tuple[str, ...]) -> list[tuple[Hashable, ...]]:
    """Equal for rows whose features are, in whichever table and width they come."""
    numbers = table.matrix(tuple(name for name in features if name in table.number_names))
    columns = [widened(numbers) if numbers.dtype == np.float32 else numbers]
    columns += [table.column(name) for name in features if name not in table.number_names]
    return list(zip(*map(_hashable, columns), strict=True))


def _hashable(cells: Features) -> Iterable[Hashable]:
    if is_sparse(cells):
        cells = cells.sorted_indices()
        spans = itertools.starmap(slice, itertools.pairwise(cells.indptr))
        return [(*cells.indices[span].tolist(), *cells.data[span].tolist()) for span in spans]
    if cells.ndim == 1:
        return list(cells.tolist())
    canonical = np.where(np.isnan(cells), np.nan, cells + 0.0)  # one NaN, and one zero
    return [row.tobytes() for row in canonical]


def _joined(batches: Sequence[IdPairs], features: tuple[str, ...]) -> IdPairs:
    """All the pairs in one, repeats included. Equal query rows become one, under the latest id that any came with."""
    graded = any(each.grades is not None for each in batches)  # then a plain verdict is the grade 1 or 0
    pairs = IdPairs(
        np.concatenate([each.first for each in batches]),
        np.concatenate([each.second for each in batches]),
        np.concatenate([each.similar for each in batches]),
        np.concatenate([each.values for each in batches], dtype=np.float64) if graded else None,
    )
    tables = [each.queries for each in batches if each.queries is not None]
    if not tables:
        return pairs

    table = Table.concatenate(tables)
    starts = np.cumsum([0, *map(len, tables[:-1])])
    rows = np.concatenate([each.query_rows + start for each, start in zip(batches, starts, strict=True)])
    _, numbers = factorize(row_keys(table, features))
    _, first_rows = np.unique(numbers, return_index=True)
    query_rows = numbers[rows]

    named = np.flatnonzero(pairs.first != "")
    named = named[np.argsort(rows[named], kind="stable")]
    latest = named[_last_of_each(query_rows[named])]
    names = np.full(len(first_rows), "", pairs.first.dtype)
    names[query_rows[latest]] = pairs.first[latest]
    return replace(pairs, first=names[query_rows], queries=table.take(first_rows), query_rows=query_rows)


def _pair_keys(pairs: IdPairs) -> Array:
    """A number for each pair, equal for those that are the same."""
    if pairs.queries is not None:
        return ordered_keys(pairs.query_rows, np.unique(pairs.second, return_inverse=True)[1])
    _, numbers = np.unique(np.concatenate([pairs.first, pairs.second]), return_inverse=True)
    return unordered_keys(*np.split(numbers, 2))


def _last_of_each(keys: Array) -> Array:
    """The place of each key's last occurrence, ascending."""
    _, from_end = np.unique(keys[::-1], return_index=True)
    return np.sort(len(keys) - 1 - from_end)
