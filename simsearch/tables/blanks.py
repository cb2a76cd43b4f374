"""Finds the empty cells of a table."""

import numpy as np

from simsearch.numeric.arrays import Array, Features, is_sparse
from simsearch.tables.table import Schema, Table


def blank_rows(table: Table, columns: tuple[str, ...]) -> Array:
    """Marks the rows that are empty in every one of the columns."""
    if columns and _filled(table.column(columns[0])).all():
        return np.zeros(len(table), bool)
    rows = np.arange(len(table))
    for name in columns:
        rows = rows[~_filled(table.column(name)[rows])]
        if not len(rows):
            break
    blank = np.zeros(len(table), bool)
    blank[rows] = True
    return blank


def has_gaps(table: Table, schema: Schema) -> bool:
    """Whether any feature's cell is empty. It is quick where all are numbers."""
    numbers = table.matrix(schema.number_features)
    if numbers.size and np.isnan(numbers.min()):
        return True
    if len(schema.number_features) == len(schema.features):
        return False
    return not all(_filled(table.others[name]).all() for name in schema.features if name in table.others)


def filled_cells(table: Table, columns: tuple[str, ...]) -> Array:
    """Of shape (rows, columns): whether each cell has a value."""
    if not any(name in table.others for name in columns):
        return np.asarray(~np.isnan(table.matrix(columns)))
    return np.array([_filled(table.column(name)) for name in columns]).T


def _filled(cells: Features) -> Array:
    if is_sparse(cells):
        return np.ones(cells.shape[0], bool)  # zeros are values
    if cells.dtype == object:
        return np.asarray(cells.astype(bool))
    return np.asarray(~np.isnan(cells if cells.ndim == 1 else cells[:, 0]))
