"""Cells as JSON can hold them."""

from typing import Any

import numpy as np

from simsearch.arrays import Array
from simsearch.tables.numerals import EXACT
from simsearch.tables.table import Schema, Table


def records(table: Table, schema: Schema) -> list[dict[str, Any]]:
    """One dict per row, with the table's columns in the schema's order."""
    columns = dict(zip(table.number_names, _numbers(table.numbers.T), strict=True))
    for name, cells in table.others.items():
        if (kind := schema.types.get(name)) is None:  # an encoder's kept output
            continue
        if kind == "vector":
            columns[name] = [None if row[0] is None else row for row in _numbers(cells)]
        elif kind == "date":
            texts = np.datetime_as_string(cells, "ms").tolist()
            columns[name] = [
                None if text == "NaT" else text.removesuffix(".000").removesuffix("T00:00:00") for text in texts
            ]
        else:
            columns[name] = list(map(list, cells)) if kind == "tokens" else cells.tolist()
    names = [name for name in schema.types if name in columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*(columns[name] for name in names), strict=True)]


def _numbers(matrix: Array) -> list[list[Any]]:
    whole = (matrix == np.floor(matrix)) & (np.abs(matrix) < (EXACT if matrix.dtype == np.float64 else 2**24))
    cells = np.empty(matrix.shape, object)
    cells[whole] = matrix[whole].astype(np.int64)
    rest = ~whole & ~np.isnan(matrix)
    # Through text, so that the float32 nearest to 0.1 is 0.1 again and not 0.10000000149.
    cells[rest] = matrix[rest] if matrix.dtype == np.float64 else list(map(float, map(str, matrix[rest])))
    rows: list[list[Any]] = cells.tolist()
    return rows
