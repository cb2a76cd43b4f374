"""Tells the user of wild cells, such as 999999 for "unknown", among the features and in a numeric label."""

import numpy as np

from simsearch.errors import listed, warn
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


def rows_with_usable_labels(dataset: Dataset, labels: Array) -> Array:
    """A few wild labels would rule a squared loss, so their rows are left out. Many are only warned of."""
    rows = np.arange(len(labels))
    wild = wild_cells(labels[:, None]).get(0)
    if wild is None:
        return rows
    row = int(wild.argmax())
    count = int(wild.sum())
    found = f"{dataset.place(row)}: the label {labels[row]:g} lies far from the usual ones ({count:,} such in all)."
    if count > max(1, MOST_STRAYS * len(labels)):
        warn(f"{found} They are used, and will sway every prediction. If they stand for 'unknown', remove those rows.")
        return rows
    warn(f"{found} Such rows are left out. If their labels are real, predict the label's logarithm.")
    return rows[~wild]
