"""Similarities between sets of tokens, counted by one sparse product."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from simsearch.numeric.arrays import Array, Features


@dataclass(frozen=True)
class _Shared:
    """The number of shared tokens, over a size that the subclass chooses."""

    accepts = "set"

    def pairwise(self, queries: Array, items: Array) -> Array:
        return self.against(items)(queries)

    def against(self, items: Array) -> Callable[[Array], Array]:
        vocabulary = dict.fromkeys(chain.from_iterable(items))
        places = {token: place for place, token in enumerate(vocabulary)}
        members, item_sizes = _membership(items, places)
        postings = members.T.tocsr()

        def score(queries: Array) -> Array:
            query_members, sizes = _membership(queries, places)
            shared = (query_members @ postings).toarray()
            whole = self._size(sizes[:, None], item_sizes, shared)
            return np.asarray(shared / np.maximum(whole, 1))

        return score

    def _size(self, first: Array, second: Array, shared: Array) -> Array:
        return np.asarray(first + second - shared)


@dataclass(frozen=True)
class Jaccard(_Shared):
    """The shared tokens over all the tokens of both sets. An empty set scores 0 with everything, itself included."""


@dataclass(frozen=True)
class Overlap(_Shared):
    """The shared tokens over the size of the smaller set. An empty set scores 0 with everything, itself included."""

    def _size(self, first: Array, second: Array, shared: Array) -> Array:
        return np.asarray(np.minimum(first, second))


def _membership(sets: Array, places: Mapping[str, int]) -> tuple[Features, Array]:
    """(a 0/1 matrix of sets by known tokens, each set's whole size)."""
    from scipy import sparse

    sizes = np.fromiter(map(len, sets), np.int64, len(sets))
    columns = np.fromiter(map(places.get, chain.from_iterable(sets), repeat(-1)), np.int64)
    known = columns >= 0
    rows = np.repeat(np.arange(len(sets)), sizes)
    ones = np.ones(known.sum(), np.float32)
    matrix = sparse.csr_array((ones, (rows[known], columns[known])), (len(sets), len(places)))
    return matrix, sizes.astype(np.float32)
