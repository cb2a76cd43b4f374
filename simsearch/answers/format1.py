"""The vote as stored format 1 calibrated it. Frozen: stored answers depend on it."""

from dataclasses import dataclass

import numpy as np

from simsearch.answers.classes import Classes
from simsearch.answers.neighbors import Neighborhoods
from simsearch.numeric.arrays import Array
from simsearch.numeric.statistics import sigmoid


@dataclass(frozen=True, eq=False)
class Format1Classes(Classes):
    """It has no sharp temperature, and makes no allowance for small classes."""

    unvoted: float = 0.02

    def _max_voters(self, class_sizes: Array) -> Array:
        return np.asarray(2 * class_sizes.clip(min=1) - 1)

    def _boost(self, class_sizes: Array) -> Array:
        return np.ones(len(class_sizes))

    def _confidence(self, neighbors: Neighborhoods, winners: Array) -> Array:
        return sigmoid(self._features(neighbors, winners)[:, :-1] @ self.weights)
