"""Labels as integers. A row may have none or several, and rows are alike when they share one."""

import functools
from dataclasses import dataclass

import numpy as np

from simsearch.arrays import Array, Features, dense, factorize


@dataclass(frozen=True, eq=False)
class Labels:
    codes: Array
    """Each row's label, or set of labels, as a position in `values`; -1 for none."""
    values: Array

    @classmethod
    def of(cls, labels: Array) -> "Labels":
        values, codes = factorize(labels)
        missing = np.array([value is None or value == () for value in values], dtype=bool)
        return cls(np.where(missing[codes], -1, codes), values)

    def take(self, rows: Array) -> "Labels":
        return Labels(self.codes[rows], self.values)

    @functools.cached_property
    def rows(self) -> Array:
        """The rows that have a label."""
        return np.flatnonzero(self.codes >= 0)

    @functools.cached_property
    def several(self) -> bool:
        return any(isinstance(value, tuple) for value in self.values)

    @functools.cached_property
    def membership(self) -> Features:
        """A sparse (rows, classes) matrix of ones, over the classes that some row has."""
        from scipy import sparse

        sets = [() if value is None else value if isinstance(value, tuple) else (value,) for value in self.values]
        sets = [tuple(dict.fromkeys(labels)) for labels in sets] + [()]  # the last is for code -1
        classes, members = factorize(label for labels in sets for label in labels)
        starts = np.cumsum([0, *map(len, sets)])
        matrix = sparse.csr_array((np.ones(len(members), np.float32), members, starts), (len(sets), len(classes)))[
            self.codes
        ]
        return matrix[:, np.unique(matrix.indices)]

    @functools.cached_property
    def _by_class(self) -> Features:
        return self.membership.tocsc()

    @functools.cached_property
    def sizes(self) -> Array:
        """The number of rows in each class."""
        return np.asarray(np.diff(self._by_class.indptr))

    def alike(self, first: Array, second: Array) -> Array:
        """Whether rows share a label. The two arrays of row numbers are broadcast."""
        if not self.several:
            return np.asarray((self.codes[first] == self.codes[second]) & (self.codes[first] >= 0))
        first, second = np.broadcast_arrays(first, second)
        shared = (self.membership[first.ravel()] * self.membership[second.ravel()]).sum(axis=1)
        return np.asarray(shared).reshape(first.shape) > 0

    def grid(self, rows: Array) -> Array:
        """`alike` for every two of the rows."""
        return (
            dense(self.membership[rows] @ self.membership[rows].T) > 0
            if self.several
            else self.alike(rows[:, None], rows)
        )

    def obstacle(self) -> str | None:
        """Why nothing can be learned from these labels, if so."""
        if not len(self.rows):
            return "no row has a label"
        if self.sizes.max() == 1:
            return "no two rows share a label"
        return "all labelled rows share a label" if self.sizes.max() == len(self.rows) else None

    def draw_alike(self, size: int, rng: np.random.Generator, balanced: bool = False) -> tuple[Array, Array]:
        """Two different rows of one class, `size` times. Classes are drawn by size, or all alike when `balanced`."""
        weights = (self.sizes > 1) * (1 if balanced else self.sizes)
        classes = rng.choice(len(weights), size, p=weights / weights.sum())
        sizes, starts, members = self.sizes[classes], self._by_class.indptr[classes], self._by_class.indices
        first = rng.integers(sizes)
        return members[starts + first], members[starts + (first + rng.integers(1, sizes)) % sizes]
