"""Turns whatever the user passes as data into a sheet."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.arrays import is_sparse
from simsearch.errors import SimsearchError
from simsearch.tables.cells import Cells, plain, shown
from simsearch.tables.sheet import Sheet, from_array, from_dicts

_FORMS = "a path, a 2-D array, a pandas, Polars or Arrow table, a list of dicts or a list of strings"


def open_sheet(data: Any) -> Sheet:
    if isinstance(data, Sheet):
        return data
    if isinstance(data, str | os.PathLike):
        from simsearch.tables.files import read_file

        return read_file(Path(data))
    if is_frame(data):
        from simsearch.tables.arrow import from_frame

        return from_frame(data)
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    if hasattr(data, "__array__") and np.ndim(data) > 1:
        return from_array(np.asarray(data))
    if is_sparse(data) or hasattr(data, "toarray"):
        raise SimsearchError("Sparse matrices are not read. Pass data.toarray(), or rows with lists of tokens.")
    if isinstance(data, np.ndarray) and data.dtype.names:
        return from_dicts([dict(zip(data.dtype.names, row, strict=True)) for row in data.ravel().tolist()])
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
    if all(isinstance(row, str) or (not is_vector(row) and plain(row) is None) for row in rows):
        return Sheet({"text": Cells(rows)}, len(rows), form="texts")
    for number, row in enumerate(rows):
        if not is_vector(row):
            odd = next((place for place, other in enumerate(rows) if type(other) is not type(rows[0])), number)
            raise SimsearchError(
                f"Row {odd} is {shown(rows[odd])}. The rows must be all dicts, all strings or all lists of numbers; "
                "for a single column of numbers, use an array of shape (rows, 1)."
            )
        if len(row) != len(rows[0]):
            raise SimsearchError(
                f"Row {number} has {len(row)} values, but row 0 has {len(rows[0])}. Make them the same length."
            )
    try:
        array = np.array(rows)
    except ValueError:
        raise SimsearchError("The rows hold nested lists. Give flat lists of numbers, or dicts.") from None
    return from_array(array if array.dtype.kind in "biuf" else np.array(rows, dtype=object))
