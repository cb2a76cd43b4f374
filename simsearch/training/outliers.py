"""Wild cells in a training table: naming them, and making them safe to hold out."""

from dataclasses import replace

import numpy as np

from simsearch.errors import listed, warn
from simsearch.numeric.outliers import wild_cells
from simsearch.tables import Schema, Table

_MOST_NAMED = 3
_MOST_DEVIATIONS = 1e12  # still wild by any measure, and its square is far from float32's limit


def with_giants_capped(table: Table) -> Table:
    """A model cannot pull in a wild cell that only a held-out row has, and one such as 3.4e38 would overflow."""
    numbers = table.numbers
    if not (np.abs(numbers) > _MOST_DEVIATIONS).any():
        return table
    numbers = numbers.copy()
    for column, wild in wild_cells(numbers).items():
        ordinary = numbers[~wild, column]
        center = np.nanmean(ordinary, dtype=np.float64)
        reach = _MOST_DEVIATIONS * np.nanstd(ordinary, dtype=np.float64)
        numbers[wild, column] = numbers[wild, column].astype(np.float64).clip(center - reach, center + reach)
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
    for column, wild in found.items():
        cells = values[wild, column]
        example = f"{cells[np.abs(cells).argmax()]:.15g}"
        if len(cells) > 1:
            example = f"{len(cells):,} cells such as {example}"
        described.append(f"{names[column]!r} has {example}")
    warn(
        f"Some numbers lie far from all others in their column: {listed(described, _MOST_NAMED)}. "
        "The columns are scaled without them. If they stand for 'unknown', leave those cells empty."
    )
