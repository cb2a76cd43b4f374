"""An inverted index: for each term, the rows that have it and its weight in them."""

from dataclasses import dataclass

import numpy as np

from simsearch.encoders.text.words import Terms
from simsearch.numeric.arrays import Array, Features

_LONG_READ = 100_000  # past so many postings a query, SciPy's vector product repays a call for each query


@dataclass(frozen=True, eq=False)
class Postings:
    lists: Features
    """CSR, of shape (terms, rows)."""
    keys: Array | None = None
    """As in `Terms`."""

    @classmethod
    def of(cls, items: Terms) -> "Postings":
        return cls(items.weights.astype(np.float32, copy=False).T.tocsr(), items.keys)

    @property
    def lengths(self) -> Array:
        """How many rows have each term."""
        return np.asarray(np.diff(self.lists.indptr))

    def products(self, queries: Terms) -> Array:
        """Every query's inner product with every row, of shape (queries, rows). Only the queries' lists are read."""
        weights = self._in_own_terms(queries)
        starts = self.lists.indptr
        read = (starts[weights.indices + 1] - starts[weights.indices]).sum()
        if read < _LONG_READ * weights.shape[0]:
            return np.asarray((weights @ self.lists).toarray())
        products = np.empty((weights.shape[0], self.lists.shape[1]), np.float32)
        for row in range(len(products)):
            own = slice(weights.indptr[row], weights.indptr[row + 1])
            products[row] = self.lists[weights.indices[own]].T @ weights.data[own]
        return products

    def _in_own_terms(self, queries: Terms) -> Features:
        """The queries' weights, less those of terms that no row has."""
        if self.keys is None or queries.keys is None:
            return queries.weights
        from scipy import sparse

        weights = queries.weights
        keys = queries.keys[weights.indices]
        places = np.searchsorted(self.keys, keys)
        known = places < len(self.keys)
        known[known] = self.keys[places[known]] == keys[known]
        starts = np.concatenate([[0], known.cumsum()])[weights.indptr]
        # With wider indices than the lists', SciPy would copy all the lists at every product.
        columns = places[known].astype(self.lists.indices.dtype)
        starts = starts.astype(columns.dtype)
        return sparse.csr_array((weights.data[known], columns, starts), shape=(weights.shape[0], len(self.keys)))
