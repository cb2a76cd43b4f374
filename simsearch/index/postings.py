"""An inverted index: for each term, the rows that have it and its weight in them."""

from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array, Features

_LONG_READ = 100_000  # past so many postings a query, SciPy's vector product repays a call for each query


@dataclass(frozen=True, eq=False)
class Postings:
    lists: Features
    """CSR, of shape (terms, rows)."""
    keys: Array | None = None
    """Each term's hash, in format 2's postings of words. Elsewhere a term is a feature's number."""

    @classmethod
    def of(cls, items: Features) -> "Postings":
        return cls(items.astype(np.float32, copy=False).T.tocsr())

    @property
    def lengths(self) -> Array:
        """How many rows have each term."""
        return np.asarray(np.diff(self.lists.indptr))

    def products(self, weights: Features) -> Array:
        """Every query's inner product with every row, of shape (queries, rows). Only the queries' lists are read."""
        starts = self.lists.indptr
        read = (starts[weights.indices + 1] - starts[weights.indices]).sum()
        if read < _LONG_READ * weights.shape[0]:
            return np.asarray((weights @ self.lists).toarray())
        products = np.empty((weights.shape[0], self.lists.shape[1]), np.float32)
        for row in range(len(products)):
            own = slice(weights.indptr[row], weights.indptr[row + 1])
            products[row] = self.lists[weights.indices[own]].T @ weights.data[own]
        return products
