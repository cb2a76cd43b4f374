"""Tells the user of wild cells, such as 999999 for "unknown", among the features and in a numeric label."""

import numpy as np

from simsearch.errors import SimsearchError, listed, option, warn
from simsearch.numeric.arrays import Array
from simsearch.numeric.outliers import MOST_STRAYS, wild_cells
from simsearch.progress import note
from simsearch.tables import Dataset

_MOST_NAMED = 3


def note_wild_features(dataset: Dataset) -> None:
    """Every scaling pulls them in."""
    names = dataset.schema.number_features
    if not names:
        return
    values = dataset.table.matrix(names)
    cells = []
    for column, wild in wild_cells(values).items():
        row = int(wild.argmax())
        cells.append(f"{values[row, column]:g} in column {names[column]!r} ({dataset.place(row)})")
    if cells:
        note(
            "Some cells lie far from the rest of their column, and count as just beyond it: "
            f"{listed(cells, _MOST_NAMED)}. If they stand for 'unknown', empty them."
        )


def refuse_many_wild_labels(dataset: Dataset, labels: Array) -> None:
    """They may be codes for "unknown" or a second kind of row, and a wrong guess would spoil the model."""
    wild = _wild(labels)
    if _are_many(wild):
        raise SimsearchError(
            f"{_described(dataset, labels, wild)} If they stand for 'unknown', remove those rows. "
            f"If they are real, give {option('--set', {'far_labels': 'keep'})}."
        )


def rows_with_usable_labels(dataset: Dataset, labels: Array) -> Array:
    """A stray few wild labels would rule a squared loss, so their rows are left out."""
    wild = _wild(labels)
    if _are_many(wild) or not wild.any():
        return np.arange(len(labels))
    advice = "If their labels are real, predict the label's logarithm."
    warn(f"{_described(dataset, labels, wild)} Such rows are left out. {advice}")
    return np.flatnonzero(~wild)


def _wild(labels: Array) -> Array:
    return wild_cells(labels[:, None]).get(0, np.zeros(len(labels), bool))


def _are_many(wild: Array) -> bool:
    return bool(wild.sum() > max(1, MOST_STRAYS * len(wild)))


def _described(dataset: Dataset, labels: Array, wild: Array) -> str:
    row = int(wild.argmax())
    return f"{dataset.place(row)}: the label {labels[row]:g} lies far from the usual ones ({wild.sum():,} such in all)."
