"""Ordering and merging hits. Higher is better, and equal values keep the order of their positions."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from simsearch.numeric.arrays import Array

Found: TypeAlias = tuple[Array, Array]
"""(values, positions), both of shape (queries, hits)."""

_FEW_VALUES = 1000  # which are quicker to sort than to partition
_ROUNDING = 1e-5  # float32 values that differ by less than this share count as equal


def nothing(queries: int, hits: int = 0) -> Found:
    return np.zeros((queries, hits), np.float32), np.zeros((queries, hits), np.int64)


def order(values: Array, positions: Array) -> Found:
    """Sort each row in place. FAISS's rows are nearly all in order already, so only the others are touched."""
    unordered = values[:, 1:] >= values[:, :-1]
    if np.count_nonzero(unordered):
        rows = np.flatnonzero(unordered.any(axis=1))
        ranks = rows[:, None], np.lexsort((positions[rows], -values[rows]))
        values[rows] = values[ranks]
        positions[rows] = positions[ranks]
    return values, positions


def best(values: Array, positions: Array, k: int) -> Found:
    """The best k hits of each row, in order."""
    if values.shape[1] > k:
        values, positions = _take(values, positions, (-values).argsort(axis=1, kind="stable")[:, :k])
    return order(values, positions)


def merge(parts: Sequence[Found], k: int) -> Found:
    """The best k of several ordered results, which come in ascending ranges of position."""
    if len(parts) == 1:
        return parts[0]
    values, positions = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
    return _take(values, positions, (-values).argsort(axis=1, kind="stable")[:, :k])


def _take(values: Array, positions: Array, columns: Array) -> Found:
    """Each row's own columns. It is several times quicker than `take_along_axis`."""
    if len(values) > 1:
        columns = columns + np.arange(len(values))[:, None] * values.shape[1]
    return values.take(columns), positions.take(columns)


def top(values: Array, k: int) -> Found:
    """The best k columns of each row of a full score matrix."""
    if values.size <= _FEW_VALUES:
        columns = (-values).argsort(axis=1, kind="stable")[:, :k]
        return values[np.arange(len(values))[:, None], columns], columns
    k = min(k, values.shape[1])
    kth = np.partition(values, -k, axis=1)[:, [-k]]
    better = values > kth
    equal = values == kth
    wanted = k - better.sum(axis=1, keepdims=True)
    first_equal = equal & (equal.cumsum(axis=1, dtype=np.int32) <= wanted)
    positions = np.nonzero(better | first_equal)[1].reshape(-1, k)
    return order(np.take_along_axis(values, positions, axis=1), positions)


def first(found: Found, allowed: Array, k: int) -> Found:
    """The first k allowed hits of each row, every one of which must have that many."""
    values, positions = found
    taken = allowed & (allowed.cumsum(axis=1, dtype=np.int32) <= k)
    shape = (len(allowed), k)
    return values[taken].reshape(shape), positions[taken].reshape(shape)


def without(found: Found, own: Array) -> Found:
    """Each row less one hit: its own position where that was found, else the last."""
    positions = found[1]
    return first(found, positions != own[:, None], max(positions.shape[1] - 1, 0))


def as_good(values: Array, true_values: Array) -> Array:
    """Marks the hits that are as good as their query's last true one."""
    last = true_values[:, -1:]
    return np.asarray(values >= last - _ROUNDING * np.abs(last))


def recalls(values: Array, true_values: Array) -> Array:
    """Each query's share of the true hits that were found. A tie with the last counts."""
    if not true_values.shape[1]:
        return np.ones(len(values))
    return np.asarray(as_good(values[:, : true_values.shape[1]], true_values).mean(axis=1))
