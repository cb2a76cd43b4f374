"""Where two tables of the same length differ."""

import numpy as np

from simsearch.numeric.arrays import Array, Features, is_sparse
from simsearch.tables.table import Table
from simsearch.tables.values.floats import stacked


def differing_rows(first: Table, second: Table, column: str) -> Array:
    """A mask of the rows whose cells in that column are not the same, as typed or as given."""
    differ: Array = first.given_column(column) != second.given_column(column)
    if column in first.others:
        return differ | _differ(first.others[column], second.others[column])
    if column in first.number_names:
        return differ | _differ(first.matrix((column,)), second.matrix((column,)))
    return differ


def _differ(first: Features, second: Features) -> Array:
    if is_sparse(first):
        return np.asarray(np.diff((first != second).indptr) > 0)
    if first.dtype == object:
        return np.asarray(first != second)
    first, second = np.split(stacked([first, second]), 2)  # in one precision, as they would be stored
    differ = (first != second) & ~(np.isnan(first) & np.isnan(second))
    return np.asarray(differ.reshape(len(differ), -1).any(axis=1))
