"""Cells as the user gave them, in the types that JSON has."""

import json
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, Features
from simsearch.tables.table import Schema, Table
from simsearch.tables.values.cells import ColumnType
from simsearch.tables.values.floats import narrowed, widened
from simsearch.tables.values.numerals import EXACT

AS_FLOATS = "floats"
"""In `Table.given`, in place of JSON: the typed value with all its digits, 3.0 and not 3."""

_NOT_IN_JSON = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
from_json = json.JSONDecoder(parse_constant=_NOT_IN_JSON.get).decode
"""The cell that a text in `Table.given` holds."""


def records(table: Table, schema: Schema) -> list[dict[str, Any]]:
    """One dict per row, with the table's columns in the schema's order."""
    found = dict(zip(table.number_names, _numbers(table.numbers.T), strict=True))  # quicker than one at a time
    columns = {}
    for name in (*schema.types, *schema.added):
        if name in found and name not in table.given:
            columns[name] = found[name]
        elif name in found or name in table.others or name not in schema.types:
            columns[name] = column_values(table, schema, name)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def column_values(table: Table, schema: Schema, name: str) -> list[Any]:
    """One column of `records`."""
    values: list[Any] = [None] * len(table)
    if name in schema.types:
        cells = table.others[name] if name in table.others else table.column(name)
        values = shown_values(cells, schema.types[name])
    for row, text in enumerate(table.given[name].tolist() if name in table.given else ()):
        if text == AS_FLOATS:
            is_vector = isinstance(values[row], list)
            values[row] = narrowed(table.others[name][row]).tolist() if is_vector else float(values[row])
        elif text is not None:
            values[row] = from_json(text)
    return values


def shown_values(cells: Features, kind: ColumnType) -> list[Any]:
    """Typed cells as JSON can hold them."""
    if kind == "number":
        return _numbers(cells)
    if kind == "vector":
        return [None if row[0] is None else row for row in _numbers(cells)]
    if kind == "sparse":
        return _sparse_rows(cells)
    if kind == "date":
        texts = np.datetime_as_string(cells, "ms").tolist()
        return [None if text == "NaT" else text.removesuffix(".000").removesuffix("T00:00:00") for text in texts]
    if kind == "tokens":
        return [list(tokens) for tokens in cells]
    return list(cells)


def _numbers(numbers: Array) -> list[Any]:
    """Whole numbers as integers, and None where empty."""
    if numbers.dtype == np.float32:
        numbers = widened(numbers)
    cells = numbers.astype(object)
    whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < EXACT)
    cells[whole] = numbers[whole].astype(np.int64)
    cells[np.isnan(numbers)] = None
    values: list[Any] = cells.tolist()
    return values


def _sparse_rows(matrix: Features) -> list[dict[str, float]]:
    """For each row, the values that are not zero, by position."""
    indices = list(map(str, matrix.indices.tolist()))
    values = _numbers(matrix.data)
    spans = map(slice, matrix.indptr[:-1], matrix.indptr[1:])
    return [dict(zip(indices[span], values[span], strict=True)) for span in spans]
