"""A shard's ids and labels."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.answers.labels import tags_in
from simsearch.numeric.arrays import Array, factorize, objects
from simsearch.tables.values.ids import id_array


@dataclass(frozen=True, eq=False)
class Items:
    """The ids and labels of some rows."""

    ids: Array
    """As `id_array` makes them."""
    by_id: Array
    """The rows in order of id."""
    labels: Array
    """The distinct labels, None among them if some row has none."""
    codes: Array
    """Each row's place in `labels`."""

    @classmethod
    def of(cls, ids: Array, labels: Array | None) -> "Items":
        ids = id_array(ids)
        by_id = np.argsort(ids, kind="stable")
        if labels is None:
            return cls(ids, by_id, objects([None]), np.zeros(len(ids), np.int32))
        return cls(ids, by_id, *factorize(labels))

    @functools.cached_property
    def sizes(self) -> Array:
        """The number of rows with each label."""
        return np.bincount(self.codes, minlength=len(self.labels))

    @functools.cached_property
    def labels_by_spelling(self) -> dict[str, Any]:
        """Each class, or each tag."""
        return {str(tag): tag for label in self.labels for tag in tags_in(label)}

    def find(self, ids: Array) -> Array:
        """The last row with each id, or -1."""
        cut = ids.astype(self.ids.dtype)  # or NumPy would widen all of our ids to theirs
        places = np.searchsorted(self.ids, cut, "right", self.by_id) - 1
        rows = self.by_id[places]
        return np.where(self.ids[rows] == ids, rows, -1)
