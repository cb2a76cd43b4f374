"""Frames, arrays and lists as sheets."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array
from simsearch.tables.formats.image import is_picture
from simsearch.tables.sheet import Sheet, from_array, from_dicts
from simsearch.tables.values.cells import RawColumn, SparseCells, is_long, plain, shown
from simsearch.tables.values.numerals import EXACT

_FORMS = "a path, a 2-D array or sparse matrix, a pandas, Polars or Arrow table, a list of dicts or a list of strings"


def from_memory(data: Any) -> Sheet:
    if isinstance(data, Sheet):
        return data
    if is_frame(data):
        from simsearch.tables.formats.arrow import from_frame

        return from_frame(data)
    if hasattr(data, "tocsr"):
        return Sheet({"vector": SparseCells(data)}, data.shape[0], form="array")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    if hasattr(data, "__array__") and np.ndim(data) > 1:
        return from_array(np.asarray(data))
    if isinstance(data, np.ndarray) and data.dtype.names:
        names = data.dtype.names
        return from_dicts([dict(zip(names, row, strict=True)) for row in data.ravel().tolist()])
    return _from_rows(as_list(data, f"Data must be {_FORMS}"))


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") or hasattr(data, "read_all")


def as_list(values: Any, expected: str) -> list[Any]:
    """The items of an ordered collection: a list, an array, a series or a generator."""
    ordered = isinstance(values, Iterable) and not isinstance(values, Mapping | bytes | set | frozenset)
    if not ordered or getattr(values, "ndim", 1) == 0:
        raise SimsearchError(f"{expected}, not {type(values).__name__}.")
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        return list(values)  # tolist would give nanoseconds
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def is_vector(row: Any) -> bool:
    return isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim > 0)


def _from_rows(rows: list[Any]) -> Sheet:
    if all(isinstance(row, Mapping) for row in rows):
        return from_dicts(rows)
    if all(map(is_picture, rows)) and not all(isinstance(row, str) for row in rows):
        return Sheet({"image": RawColumn(rows)}, len(rows), types={"image": "picture"})
    if all(map(_is_text_or_empty, rows)):
        return Sheet({"text": RawColumn(rows)}, len(rows), form="texts")
    _check_vectors(rows)
    try:
        array = np.array(rows)
    except ValueError:
        raise SimsearchError("The rows hold nested lists. Give flat lists of numbers, or dicts.") from None
    if array.dtype.kind not in "biuf" or _was_rounded(array, rows):
        array = np.array(rows, dtype=object)
    return from_array(array)


def _was_rounded(array: Array, rows: list[Any]) -> bool:
    """Whether long integers stood beside floats, and so became floats."""
    if array.dtype.kind != "f" or array.ndim != 2:
        return False
    return any(is_long(rows[row][column]) for row, column in np.argwhere(np.abs(array) >= EXACT).tolist())


def _is_text_or_empty(row: Any) -> bool:
    return isinstance(row, str) or (not is_vector(row) and plain(row) is None)


def _check_vectors(rows: list[Any]) -> None:
    for number, row in enumerate(rows):
        if not is_vector(row):
            unlike_first = (index for index, other in enumerate(rows) if type(other) is not type(rows[0]))
            odd = next(unlike_first, number)
            raise SimsearchError(
                f"Row {odd} is {shown(rows[odd])}. The rows must be all dicts, all strings or all lists "
                "of numbers; for a single column of numbers, use an array of shape (rows, 1)."
            )
        if len(row) != len(rows[0]):
            raise SimsearchError(
                f"Row {number} has {len(row)} values, but row 0 has {len(rows[0])}. Make them the same length."
            )
