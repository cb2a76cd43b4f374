"""The split hash: a number for each row, from its cells alone, that decides on which side of a split it falls.

A row thus has the same number in every retrain, whatever was added or removed. Stored models depend on these numbers.
"""

import math
import zlib
from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array, Features, blocks, is_sparse, mix
from simsearch.tables import Schema, Table, times_of
from simsearch.tables.blanks import blank_rows

_SAMPLE_ROWS = 2000  # enough to tell whether a column varies
_HASHED_AT_ONCE = 2048

# A table with at most this many distinct rows, each repeated this often on average, is a table of repeats.
_FEW_DISTINCT = 60
_MANY_COPIES = 8

_TIME_SPAN = 2000  # arcsinh of any float64 is within ±711, so times land between 0.14 and 0.86
_UNDATED = 0.9  # rows with no time come after all of those


@dataclass(frozen=True, eq=False)
class SplitHashes:
    """For each row, numbers in [0, 1)."""

    keys: Array
    """Evenly spread, and equal for rows that must stay together: copies of a row, or the rows of a group."""
    order: Array
    """The lowest are held out first. These are the keys, unless there is a time column, whose latest rows are."""
    grouped: bool = False
    timed: bool = False

    @classmethod
    def of(cls, table: Table, schema: Schema, columns: tuple[str, ...], seed: int) -> "SplitHashes":
        keys = _content_hashes(table, columns, seed)
        group = schema.group_column
        grouped = group is not None and group in schema.types
        if group is not None and grouped:
            keys = np.where(blank_rows(table, (group,)), keys, row_hashes(table, (group,), seed))
        times = times_of(table, schema)
        if times is None:
            return cls(keys, keys, grouped)
        if grouped:
            times = _first_in_group(times, keys)
        dated = 0.5 - np.arcsinh(times) / _TIME_SPAN
        undated = _UNDATED + (1 - _UNDATED) * keys
        return cls(keys, np.where(np.isnan(times), undated, dated), grouped, timed=True)

    def for_folds(self, rows: Array) -> Array:
        """The order of some rows, evenly spread again. Equal numbers stay equal."""
        order = self.order[rows]
        if not self.timed:
            return np.asarray(order)
        return np.asarray(np.searchsorted(np.sort(order), order) / len(order))

    def groups(self, rows: Array) -> Array | None:
        """What `clustered_error` takes."""
        return self.keys[rows] if self.grouped else None


def varying_columns(table: Table, columns: tuple[str, ...]) -> tuple[str, ...]:
    """Only these enter the hash, so that a constant column changes nothing at all."""
    some = table.take(slice(None, None, max(1, len(table) // _SAMPLE_ROWS)))
    return tuple(name for name in columns if np.ptp(row_hashes(some, (name,), 0)))


def row_hashes(table: Table, columns: tuple[str, ...], seed: int) -> Array:
    """A number in [0, 1) for each row, from its cells alone."""
    numbers = table.matrix(tuple(name for name in columns if name not in table.others))
    others = [table.column(name) for name in columns if name in table.others]
    total = np.full(len(table), seed % 2**64, np.uint64)
    for cells in [numbers, *others]:
        hashes = _sparse_hashes(cells) if is_sparse(cells) else _hashes(cells)
        total = mix(total + np.uint64(1)) + hashes
    return np.asarray((mix(total) >> np.uint64(11)) / 2.0**53)


def _content_hashes(table: Table, columns: tuple[str, ...], seed: int) -> Array:
    """Copies of a row share a hash. But in a table of repeats, queries will be repeats too, so each has its own."""
    hashes = row_hashes(table, columns, seed)
    _, originals, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    if len(sizes) > min(_FEW_DISTINCT, len(hashes) // _MANY_COPIES):
        return hashes
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    copy_numbers = np.empty(len(hashes))
    copy_numbers[np.argsort(originals, kind="stable")] = np.arange(len(hashes)) - starts
    return np.asarray((hashes + copy_numbers * math.sqrt(0.5)) % 1)  # irrational steps spread evenly


def _first_in_group(times: Array, keys: Array) -> Array:
    """A group dates from its first row, which later rows do not change."""
    distinct, groups = np.unique(keys, return_inverse=True)
    first = np.full(len(distinct), np.nan)
    np.fmin.at(first, groups, times)
    return np.asarray(first[groups])


def _hashes(cells: Array) -> Array:
    if cells.dtype == object:
        return np.fromiter((zlib.crc32(ascii(cell).encode()) for cell in cells), np.uint64, len(cells))
    if cells.dtype.kind == "M":
        return np.asarray(cells.astype(np.int64).view(np.uint64))
    if cells.ndim == 1:
        cells = cells[:, None]
    odd_factors = mix(np.arange(1, cells.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    hashes = np.zeros(len(cells), np.uint64)
    for block in blocks(len(cells), _HASHED_AT_ONCE):
        bits = (cells[block].astype(np.float64) + 0.0).view(np.uint64)  # adding zero turns -0 into 0
        folded = bits ^ (bits >> np.uint64(32))
        hashes[block] = (folded * odd_factors).sum(axis=1)
    return hashes


def _sparse_hashes(cells: Features) -> Array:
    entries = mix(cells.data.astype(np.float64).view(np.uint64) + mix(cells.indices.astype(np.uint64)))
    totals = np.append(np.uint64(0), entries.cumsum())  # these wrap around, and so do their differences
    return np.asarray(np.diff(totals[cells.indptr]))
