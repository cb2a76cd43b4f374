"""Checks on a training table: outliers, and target leakage (a column that gives the label away)."""

from dataclasses import replace

import numpy as np

from simsearch.answers.labels import as_values
from simsearch.errors import listed, option, warn
from simsearch.numeric.arrays import Array, factorize, sample
from simsearch.numeric.outliers import outlier_masks
from simsearch.tables import Schema, Table
from simsearch.training.split import Split

_MAX_NAMED = 3
_MAX_DEVIATIONS = 1e12  # still an outlier by any measure, and its square is far from float32's limit

_MIN_ERRORS = 30
_MIN_ROWS = 100
_MAX_ROWS = 4000
_MAX_CLASSES = 0.1  # for each row; with more, too few rows lie beside another of their class
_LEAKED = 0.03  # the share of a random guess's error that is left when one column is known


def with_extremes_clipped(table: Table) -> Table:
    """A model cannot clip an outlier that only a held-out row has, and one such as 3.4e38 would overflow."""
    numbers = table.numbers
    if not (np.abs(numbers) > _MAX_DEVIATIONS).any():
        return table
    numbers = numbers.copy()
    for column, outlying in outlier_masks(numbers).items():
        ordinary = numbers[~outlying, column]
        center = np.nanmean(ordinary, dtype=np.float64)
        limit = _MAX_DEVIATIONS * np.nanstd(ordinary, dtype=np.float64)
        numbers[outlying, column] = numbers[outlying, column].astype(np.float64).clip(center - limit, center + limit)
    return replace(table, numbers=numbers)


def warn_of_outliers(table: Table, schema: Schema) -> None:
    names = schema.number_features
    if not names:
        return
    values = table.matrix(names)
    found = outlier_masks(values)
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


def warn_of_target_leakage(split: Split, schema: Schema) -> None:
    labels = split.labels
    rows = labels.rows[sample(len(labels.rows), _MAX_ROWS, np.random.default_rng(0))]
    if len(schema.features) < 2 or len(rows) < _MIN_ROWS:
        return
    rows = np.random.default_rng(0).permutation(rows)  # a file that is sorted by label must not order the ties
    numeric = split.kind.numeric
    truth = comparable(split, labels.codes[rows])
    random_error = error_between_neighbors(truth, numeric)
    if random_error * len(rows) < _MIN_ERRORS and not numeric:
        return
    table = split.table.take(rows)
    for name in schema.features:
        if schema.types[name] in ("vector", "sparse"):
            continue
        if _error_left(table.column(name), truth, numeric) < _LEAKED * random_error:
            warn(
                f"The column {name!r} alone all but gives the label away. If it is filled in only once the label is "
                f"known, the figures are too good: leave it out with {option('--columns')}."
            )
            return


def _error_left(cells: Array, truth: Array, numeric: bool) -> float:
    """The error of guessing a row's label from the row beside it, when they are in order of one column."""
    if cells.dtype == object:
        cells = factorize(cells)[1]
    order = np.argsort(cells, kind="stable")
    if numeric:
        return error_between_neighbors(truth[order], numeric)
    # Each class must begin somewhere, and that is no error.
    beginnings = (np.count_nonzero(np.bincount(truth)) - 1) / (len(truth) - 1)
    if beginnings > _MAX_CLASSES:
        return 1.0
    return error_between_neighbors(truth[order], numeric) - beginnings


def error_between_neighbors(truth: Array, numeric: bool) -> float:
    return error(np.diff(truth), numeric)


def error(differences: Array, numeric: bool) -> float:
    return float(np.square(differences).mean() if numeric else (differences != 0).mean())


def comparable(split: Split, codes: Array) -> Array:
    """Label codes as they are, or a quantity's ranks, so that a few huge values do not decide an error."""
    if not split.kind.numeric:
        return codes
    values = as_values(split.labels.values[codes])
    return np.searchsorted(np.sort(values, axis=None), values)
