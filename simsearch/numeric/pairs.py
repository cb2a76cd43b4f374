"""Pairs by position. `tables.pairs.IdPairs` has them by id."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from simsearch.numeric.arrays import Array, distinct


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each is a row number of a left table, one of a right table, and a value. The two tables may be the same."""

    first: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    second: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    values: Array = field(default_factory=lambda: np.zeros(0, bool))
    """How similar each is, where 0 is not at all: a label, a grade or a probability."""

    def __len__(self) -> int:
        return len(self.first)

    @property
    def similar(self) -> Array:
        return np.asarray(self.values > 0)

    def take(self, chosen: Array) -> "Pairs":
        return Pairs(self.first[chosen], self.second[chosen], self.values[chosen])

    def draw(self, count: int, rng: np.random.Generator) -> "Pairs":
        return self.take(rng.integers(max(len(self), 1), size=count))

    def joined(self, *others: "Pairs") -> "Pairs":
        columns = [(each.first, each.second, each.values) for each in (self, *others)]
        return Pairs(*map(np.concatenate, zip(*columns, strict=True)))

    def triples(self) -> Iterable[tuple[int, int, float]]:
        return zip(self.first.tolist(), self.second.tolist(), self.values.tolist(), strict=True)


def with_each(rows: Array, candidates: Array) -> tuple[Array, Array]:
    """(first, second): each row paired with each of its candidates, which have the shape (rows, candidates)."""
    return np.repeat(rows, candidates.shape[1]), candidates.ravel()


def unordered_keys(first: Array, second: Array) -> Array:
    """One number for a pair of rows of one table, in either order."""
    return ordered_keys(np.minimum(first, second), np.maximum(first, second))


def ordered_keys(first: Array, second: Array) -> Array:
    return np.asarray(first.astype(np.int64) << 32 | second)


def distinct_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """Each pair of two different rows once, with the lower first, ascending."""
    keys = distinct(unordered_keys(first, second)[first != second])
    return keys >> 32, keys & 0xFFFFFFFF


def components(count: int, edges: Pairs) -> Array:
    """For each of `count` rows, the number of its connected component."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    graph = sparse.coo_array((np.ones(len(edges), bool), (edges.first, edges.second)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1])
