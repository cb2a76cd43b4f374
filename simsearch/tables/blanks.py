"""Finds the blank rows of a table."""

import numpy as np

from simsearch.numeric.arrays import Array, Features, is_sparse
from simsearch.tables.table import Table


def blank_rows(table: Table, columns: tuple[str, ...]) -> Array:
    """Marks the rows that are empty in every one of the columns."""
    rows = np.arange(len(table))
    for name in columns:
        rows = rows[_is_blank(table.column(name)[rows])]
        if not len(rows):
            break
    blank = np.zeros(len(table), bool)
    blank[rows] = True
    return blank


def _is_blank(cells: Features) -> Array:
    if is_sparse(cells):
        return np.zeros(cells.shape[0], bool)  # zeros are values
    if cells.dtype == object:
        trimmed = (cell.strip() if isinstance(cell, str) else cell for cell in cells)
        return np.array([not cell for cell in trimmed], bool)
    return np.asarray(np.isnan(cells[:, 0] if cells.ndim == 2 else cells))
