"""From all the feedback that was ever given to the judgements that stand.

A pair counts once, in either order, with its latest verdict. A query row is known by its features, so one that comes
again, under any name, is the same query.
"""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from simsearch.numeric.arrays import Array, Features, factorize, is_sparse
from simsearch.storage.state import Feedback
from simsearch.tables import Table
from simsearch.tables.values.floats import widened

MOST_RECORDS = 64  # of feedback in a store: each costs time whenever the feedback is read, so more are merged


def current(feedback: Sequence[Feedback], features: tuple[str, ...]) -> list[Feedback]:
    """At most two: the pairs of two items, and the pairs of a query row and an item. Each has the latest last."""
    between_items = [each for each in feedback if each.queries is None]
    with_queries = [each for each in feedback if each.queries is not None]
    standing = []
    for batches in (between_items, with_queries):
        if any(len(each.second) for each in batches):
            pairs = _joined(batches, features)
            standing.append(pairs.take(_last_of_each(_pair_keys(pairs))))
    return standing


def places_among(standing: Feedback, wanted: Feedback, features: tuple[str, ...]) -> Array:
    """For each wanted pair its place among the standing ones, or -1. Both are between items, or neither is."""
    count = len(standing.second)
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


def _joined(batches: Sequence[Feedback], features: tuple[str, ...]) -> Feedback:
    """All the pairs in one, repeats included. Equal query rows get one number."""
    pairs = Feedback(
        np.concatenate([each.first for each in batches]),
        np.concatenate([each.second for each in batches]),
        np.concatenate([each.similar for each in batches]),
        grades=_joined_grades(batches),
    )
    tables = [each.queries for each in batches if each.queries is not None]
    if not tables:
        return pairs

    table = Table.concatenate(tables)
    starts = np.cumsum([0, *map(len, tables[:-1])])
    rows = pairs.first + np.repeat(starts, [len(each.first) for each in batches])
    _, numbers = factorize(row_keys(table, features))
    _, first_rows = np.unique(numbers, return_index=True)

    given_names = np.concatenate([each.query_names for each in batches])
    named = np.flatnonzero(given_names != "")
    latest_named = named[_last_of_each(numbers[named])]
    names = np.full(len(first_rows), "", given_names.dtype)
    names[numbers[latest_named]] = given_names[latest_named]
    return replace(pairs, first=numbers[rows], queries=table.take(first_rows), names=names)


def _joined_grades(batches: Sequence[Feedback]) -> Array | None:
    """Beside graded pairs, a plain verdict is the grade 1 or 0."""
    if all(each.grades is None for each in batches):
        return None
    grades = [each.similar if each.grades is None else each.grades for each in batches]
    return np.concatenate(grades, dtype=np.float64)


def _pair_keys(pairs: Feedback) -> Array:
    """A number for each pair, equal for those that are the same."""
    if pairs.queries is not None:
        ids, second = np.unique(pairs.second, return_inverse=True)
        return np.asarray(pairs.first.astype(np.int64) * len(ids) + second)
    ids, numbers = np.unique(np.concatenate([pairs.first, pairs.second]), return_inverse=True)
    first, second = np.split(numbers, 2)
    return np.asarray(np.minimum(first, second) * len(ids) + np.maximum(first, second))


def _last_of_each(keys: Array) -> Array:
    """The place of each key's last occurrence, ascending."""
    _, from_end = np.unique(keys[::-1], return_index=True)
    return np.sort(len(keys) - 1 - from_end)
