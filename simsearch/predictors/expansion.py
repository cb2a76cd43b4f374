"""The one form that every method predicts with."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simsearch.numeric.arrays import Array, Features, dense
from simsearch.protocols import Similarity
from simsearch.similarities.maps import Landmarks

_TINY = 1e-30  # stands for a sum of zero, by which nothing can be divided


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
    """The class pairs of a one-against-one SVM, under the name that stored files use.

    CSR of shape (outputs, classes): each output sets one class (+1) against another (-1).
    """

    def __call__(self, features: Features) -> Array:
        similarities = self._landmarks(features)
        if self.pool == "best":
            nearest = similarities.argmax(axis=1)
            return np.asarray(dense(self.weights[nearest]) + self.bias)
        sums = similarities.astype(np.float64) @ self.weights
        if self.pool == "mean":
            sums /= np.abs(similarities).sum(axis=1, keepdims=True).clip(min=_TINY)
        outputs = np.asarray(sums + self.bias)
        if self.duels is None:
            return outputs
        return _one_against_one_votes(outputs, self.duels)

    @functools.cached_property
    def _landmarks(self) -> Landmarks:
        return Landmarks(self.similarity, self.points)


def _one_against_one_votes(outputs: Array, class_pairs: Features) -> Array:
    """How many of its pairs each class wins. The summed margins, squeezed into ±⅓, settle ties."""
    wins_less_losses = np.where(outputs > 0, 1.0, -1.0) @ class_pairs
    wins = (wins_less_losses + abs(class_pairs).sum(axis=0)) / 2
    margins = outputs @ class_pairs
    return np.asarray(wins + margins / (3 * (np.abs(margins) + 1)))
