"""Outliers in a training table: naming them, and making them safe to hold out."""

from dataclasses import replace

import numpy as np

from simsearch.errors import listed, warn
from simsearch.numeric.outliers import wild_cells
from simsearch.tables import Schema, Table

_MAX_NAMED = 3
_MAX_DEVIATIONS = 1e12  # still an outlier by any measure, and its square is far from float32's limit


def with_extremes_clipped(table: Table) -> Table:
    """A model cannot clip an outlier that only a held-out row has, and one such as 3.4e38 would overflow."""
    numbers = table.numbers
    if not (np.abs(numbers) > _MAX_DEVIATIONS).any():
        return table
    numbers = numbers.copy()
    for column, outlying in wild_cells(numbers).items():
        ordinary = numbers[~outlying, column]
        center = np.nanmean(ordinary, dtype=np.float64)
        limit = _MAX_DEVIATIONS * np.nanstd(ordinary, dtype=np.float64)
        numbers[outlying, column] = numbers[outlying, column].astype(np.float64).clip(center - limit, center + limit)
    return replace(table, numbers=numbers)


def warn_of_wild_cells(table: Table, schema: Schema) -> None:
    names = schema.number_features
    if not names:
        return
    values = table.matrix(names)
    found = wild_cells(values)
    if not found:
        return
    described = []
    for column, outlying in found.items():
        cells = values[outlying, column]
        example = f"{cells[np.abs(cells).argmax()]:.15g}"
        if len(cells) > 1:
            example = f"{len(cells):,} cells such as {example}"
        described.append(f"{names[column]!r} has {example}")
    warn(
        f"Some numbers lie far from all others in their column: {listed(described, _MAX_NAMED)}. "
        "The columns are scaled without them. If they stand for 'unknown', leave those cells empty."
    )
