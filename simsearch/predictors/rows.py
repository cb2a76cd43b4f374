"""The rows that a predictor learns from or is judged by, and how they are split."""

from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array, Features
from simsearch.numeric.folds import FoldMasks, k_fold, shuffled_keys


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """`truth` is the label kind's reading of the labels. `groups` are codes."""

    features: Features
    truth: Array
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Array) -> "LabelledRows":
        groups = None if self.groups is None else self.groups[rows]
        return LabelledRows(self.features[rows], self.truth[rows], groups)

    def folds(self, count: int, seed: int) -> list[FoldMasks]:
        return k_fold(self._keys(seed), count)

    def at_most(self, count: int, seed: int) -> "LabelledRows":
        """A random `count` of the rows, in whole groups as far as can be."""
        if len(self) <= count:
            return self
        by_group = np.argsort(self._keys(seed), kind="stable")
        return self.take(np.sort(by_group[:count]))

    def _keys(self, seed: int) -> Array:
        return shuffled_keys(np.arange(len(self)) if self.groups is None else self.groups, seed)

    def has_two_labels(self) -> bool:
        return len(np.unique(self.truth)) > 1
