"""Events by row number, as learners and evaluations take them."""

import functools
from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array, Features, mix


@dataclass(frozen=True, eq=False)
class Baskets:
    """Those that hold two or more of some rows. A lone item says nothing of what goes with it."""

    matrix: Features
    """CSR of shape (baskets, rows), with a 1 for each event."""
    keys: Array
    """Of each basket's name."""
    row_keys: Array
    """Of each row's id."""

    def __len__(self) -> int:
        return len(self.keys)

    @functools.cached_property
    def sizes(self) -> Array:
        return np.asarray(np.diff(self.matrix.indptr))

    @functools.cached_property
    def counts(self) -> Array:
        """How many baskets each row is in."""
        return np.bincount(self.matrix.indices, minlength=len(self.row_keys))

    def take(self, chosen: Array) -> "Baskets":
        """From a mask of the baskets."""
        return Baskets(self.matrix[np.flatnonzero(chosen)], self.keys[chosen], self.row_keys)

    def split_hashes(self, seed: int) -> Array:
        """From 0 to 1. A basket keeps its own as events come, and so stays on its side of a split."""
        return np.asarray(mix(self.keys + np.uint64(seed % 2**64)) / 2.0**64)
