"""Labels as integers. A row may have none or several, and rows are alike when they share one."""

import functools
from dataclasses import dataclass

import numpy as np

from simsearch.answers.labels import tags_in
from simsearch.numeric.arrays import Array, Features, dense, factorize, objects

_NO_TAG = object()  # stands in for an empty list, so that the rows to which no tag applies are alike too


@dataclass(frozen=True, eq=False)
class Labels:
    codes: Array
    """Each row's label, or set of labels, as a position in `values`; -1 for none."""
    values: Array

    @classmethod
    def of(cls, labels: Array) -> "Labels":
        values, codes = factorize(labels)
        missing = np.array([value is None for value in values], dtype=bool)
        return cls(np.where(missing[codes], -1, codes), values)

    @classmethod
    def of_ranges(cls, quantities: Array, count: int) -> "Labels":
        """About `count` ranges of a quantity, with about as many rows in each. NaN has no label."""
        present = ~np.isnan(quantities)
        codes = np.full(len(quantities), -1)
        if present.any():
            edges = np.quantile(quantities[present], np.arange(1, count) / count)
            # A value that is itself an edge, as a common one is, gets a range of its own.
            places = sum(np.searchsorted(edges, quantities[present], side) for side in ("left", "right"))
            codes[present] = np.unique(places, return_inverse=True)[1]
        return cls(codes, objects(range(codes.max(initial=-1) + 1)))

    def take(self, rows: Array) -> "Labels":
        return Labels(self.codes[rows], self.values)

    def without_common_tags(self) -> "Labels":
        """Less any tag that every labelled row has, which would make all rows alike."""
        sets = [tags_in(value) for value in self.values[np.unique(self.codes[self.rows])]]
        if len(sets) < 2 or not (common := set(sets[0]).intersection(*sets)):
            return self
        others = (tuple(tag for tag in tags_in(value) if tag not in common) for value in self.values)
        return Labels(self.codes, objects(others))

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

        sets = [tags_in(value) or (_NO_TAG,) for value in self.values]
        sets.append(())  # for the code -1
        classes, members = factorize(label for labels in sets for label in labels)
        starts = np.cumsum([0, *map(len, sets)])
        by_code = sparse.csr_array((np.ones(len(members), np.float32), members, starts), (len(sets), len(classes)))
        matrix = by_code[self.codes]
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
        if not self.several:
            return self.alike(rows[:, None], rows)
        return dense(self.membership[rows] @ self.membership[rows].T) > 0

    def obstacle(self) -> str | None:
        """Why nothing can be learned from these labels, if so."""
        if not len(self.rows):
            return "no row has a label"
        if self.sizes.max() == 1:
            return "no two rows share a label"
        if self.sizes.max() == len(self.rows):
            return "all labelled rows share a label"
        return None

    def draw_alike(self, size: int, rng: np.random.Generator, balanced: bool = False) -> tuple[Array, Array]:
        """Two different rows of one class, `size` times. Classes are sampled by size, or all alike when `balanced`."""
        weights = (self.sizes > 1) * (1 if balanced else self.sizes)
        classes = rng.choice(len(weights), size, p=weights / weights.sum())
        sizes = self.sizes[classes]
        starts = self._by_class.indptr[classes]
        first = rng.integers(sizes)
        second = (first + rng.integers(1, sizes)) % sizes
        return self._by_class.indices[starts + first], self._by_class.indices[starts + second]
