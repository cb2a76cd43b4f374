"""Predicting an item's vector from its columns, by ridge regression, for items that have few events or none."""

import numpy as np

from simsearch.numeric.algebra import principal
from simsearch.numeric.arrays import Array, cached, is_sparse
from simsearch.protocols import Task
from simsearch.similarities.maps import Affine, Chain, Map, Sketch, apply, chain
from simsearch.similarities.served import Projection

_WIDTH = 2048  # n-grams that are hashed to so many buckets predict as well as all of them do
_MOST_ROWS = 30_000
_PENALTY = 1.5
_HALF_TRUSTED = 5  # events


def event_counts(task: Task) -> Array:
    """Of each row."""
    assert task.events is not None
    return np.bincount(task.events.indices, minlength=task.events.shape[1])


def regression(task: Task, vectors: Array) -> Map:
    """The map from standardised inputs to estimates of `vectors`, of which there is one for each row."""
    return cached(task.cache, _Regression, lambda: _Regression(task)).towards(vectors)


def placed_by_columns(task: Task, queries: Array, items: Array) -> Projection:
    query_map, item_map = (chain(task.standardize, regression(task, vectors)) for vectors in (queries, items))
    return Projection(query_map, "ip", item_map)


def narrowing(task: Task, width: int) -> Map:
    """From standardised inputs to at most `width` dense features with about the same inner products."""
    if is_sparse(task.inputs):
        return Sketch(width)
    if task.inputs.shape[1] <= width:
        return Chain(())
    return cached(task.cache, (narrowing, width), lambda: Affine(principal(task.standardize(task.inputs), width)[2]))


class _Regression:
    """It learns from the rows that have the most events, and trusts each by their number."""

    def __init__(self, task: Task) -> None:
        from scipy import linalg

        counts = event_counts(task)
        self._rows = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_ROWS, np.count_nonzero(counts))])
        self._weights = (counts / (counts + _HALF_TRUSTED))[self._rows].astype(np.float32)
        self._narrow = narrowing(task, _WIDTH)
        self._features = apply(chain(task.standardize, self._narrow), task.inputs[self._rows])
        self._features = self._features * np.sqrt(self._weights)[:, None]
        gram = (self._features.T @ self._features).astype(np.float64)
        rounding = np.finfo(np.float32).eps * np.trace(gram)  # which could leave an eigenvalue below 0
        self._factor = linalg.cho_factor(gram + (_PENALTY + rounding / len(gram) ** 0.5) * np.eye(len(gram)))

    def towards(self, vectors: Array) -> Map:
        from scipy import linalg

        targets = vectors[self._rows]
        mean = np.average(targets, axis=0, weights=self._weights)
        cross = self._features.T @ ((targets - mean) * np.sqrt(self._weights)[:, None])
        return chain(self._narrow, Affine(linalg.cho_solve(self._factor, cross).astype(np.float32), shift=-mean))
