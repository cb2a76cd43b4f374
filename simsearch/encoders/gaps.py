"""Which cells a row gives, and which features those cells make."""

import numpy as np

from simsearch.encoders.basic import Numbers, codes_among
from simsearch.encoders.views import EncodedColumns
from simsearch.numeric.arrays import Array, Features, is_sparse
from simsearch.tables import Schema, Table


def has_gaps(table: Table, schema: Schema) -> bool:
    """Whether any feature's cell is empty. It is quick where all are numbers."""
    numbers = table.matrix(schema.number_features)
    if numbers.size and np.isnan(numbers.min()):
        return True
    if len(schema.number_features) == len(schema.features):
        return False
    return not all(_filled(table.others[name]).all() for name in schema.features if name in table.others)


def given_cells(table: Table, columns: tuple[str, ...]) -> Array:
    """Of shape (rows, columns): whether each cell has a value."""
    if not any(name in table.others for name in columns):
        return np.asarray(~np.isnan(table.matrix(columns)))
    return np.column_stack([_filled(table.column(name)) for name in columns])


def _filled(cells: Features) -> Array:
    if is_sparse(cells):
        return np.ones(cells.shape[0], bool)
    if cells.dtype == object:
        return np.asarray(cells.astype(bool))
    return np.asarray(~np.isnan(cells if cells.ndim == 1 else cells[:, 0]))


def is_unseen(table: Table, part: EncodedColumns) -> Array:
    """Marks the rows whose category the encoder was not fitted on, and so cannot tell from other such categories."""
    return np.asarray(codes_among(part.state["values"], table.column(part.columns[0])) < 0)


def given_features(table: Table, part: EncodedColumns) -> Array:
    """Of shape (rows, features) for plain numbers. Any other encoder's features stand or fall together: (rows, 1)."""
    given = given_cells(table, part.columns)
    if isinstance(part.encoder, Numbers):
        return given
    return np.asarray(given.any(axis=1, keepdims=True))
