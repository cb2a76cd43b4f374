"""The rows that a predictor learns from or is judged by, and how they are split."""

from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array, Features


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

    def split(self, parts: int, seed: int) -> Array:
        """A part number for each row. The rows of a group stay together."""
        units = np.arange(len(self))
        if self.groups is not None:
            units = np.unique(self.groups, return_inverse=True)[1]
        shuffled = np.random.default_rng(seed).permutation(units.max() + 1)
        return np.asarray(shuffled[units] % parts)

    def at_most(self, count: int, seed: int) -> "LabelledRows":
        """A random `count` of the rows, in whole groups as far as can be."""
        if len(self) <= count:
            return self
        by_group = np.argsort(self.split(len(self), seed), kind="stable")
        return self.take(np.sort(by_group[:count]))

    def has_two_labels(self) -> bool:
        return len(np.unique(self.truth)) > 1
