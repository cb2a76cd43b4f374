"""The one form that every rule predicts with."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simsearch.arrays import Array, Features, dense
from simsearch.protocols import Similarity
from simsearch.serialization import storable
from simsearch.similarities.maps import Landmarks


@storable("expansion")
@dataclass(frozen=True, eq=False)
class Expansion:
    """h(x) = Σ αᵢ K(x, xᵢ) + b, as a map from features to scores of shape (rows, outputs).

    `weights` (α) is (points, outputs), dense or CSR. The pool "mean" divides the sum by Σ |K(x, xᵢ)|, and "best" takes
    the α of the most similar point alone.
    """

    similarity: Similarity
    points: Features
    weights: Features
    bias: Array
    pool: Literal["sum", "mean", "best"] = "sum"
    duels: Features = None
    """CSR of shape (outputs, classes), when each output sets one class (+1) against another (-1)."""

    def __call__(self, features: Features) -> Array:
        similarities = self._landmarks(features)
        if self.pool == "best":
            return np.asarray(dense(self.weights[similarities.argmax(axis=1)]) + self.bias)
        sums = similarities.astype(np.float64) @ self.weights
        if self.pool == "mean":
            sums /= np.abs(similarities).sum(axis=1, keepdims=True).clip(min=1e-30)
        return np.asarray(sums + self.bias) if self.duels is None else _votes(sums + self.bias, self.duels)

    @functools.cached_property
    def _landmarks(self) -> Landmarks:
        return Landmarks(self.similarity, self.points)


def _votes(outputs: Array, duels: Features) -> Array:
    """The duels that each class wins. The summed margins, squeezed into ±⅓, settle ties."""
    margins = outputs @ duels
    wins = (np.where(outputs > 0, 1.0, -1.0) @ duels + abs(duels).sum(axis=0)) / 2
    return np.asarray(wins + margins / (3 * (np.abs(margins) + 1)))
