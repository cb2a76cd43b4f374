"""Ordering and merging hits. Higher is better, and equal values keep the order of their positions."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from simsearch.arrays import Array

Found: TypeAlias = tuple[Array, Array]
"""(values, positions), both of shape (queries, hits)."""


def nothing(queries: int, hits: int = 0) -> Found:
    return np.zeros((queries, hits), np.float32), np.zeros((queries, hits), np.int64)


def order(values: Array, positions: Array) -> Found:
    """Sort each row in place. FAISS's rows are nearly all in order already, so only the others are touched."""
    doubtful = values[:, 1:] >= values[:, :-1]
    if np.count_nonzero(doubtful):
        rows = np.flatnonzero(doubtful.any(axis=1))
        ranks = rows[:, None], np.lexsort((positions[rows], -values[rows]))
        values[rows], positions[rows] = values[ranks], positions[ranks]
    return values, positions


def merge(parts: Sequence[Found], k: int) -> Found:
    """The best k of several ordered results, which come in ascending ranges of position."""
    if len(parts) == 1:
        return parts[0]
    values, positions = (np.concatenate(halves, axis=1) for halves in zip(*parts, strict=True))
    ranks = (-values).argsort(axis=1, kind="stable")[:, :k]
    if len(values) > 1:
        ranks += np.arange(len(values))[:, None] * values.shape[1]
    return values.take(ranks), positions.take(ranks)


def top(values: Array, k: int) -> Found:
    """The best k columns of each row of a full score matrix."""
    k = min(k, values.shape[1])
    kth = np.partition(values, -k, axis=1)[:, [-k]]
    better, equal = values > kth, values == kth
    wanted = k - better.sum(axis=1, keepdims=True)
    positions = np.nonzero(better | (equal & (equal.cumsum(axis=1, dtype=np.int32) <= wanted)))[1].reshape(-1, k)
    return order(np.take_along_axis(values, positions, axis=1), positions)


def first(found: Found, allowed: Array, k: int) -> Found:
    """The first k allowed hits of each row, every one of which must have that many."""
    taken = allowed & (allowed.cumsum(axis=1, dtype=np.int32) <= k)
    return found[0][taken].reshape(len(allowed), k), found[1][taken].reshape(len(allowed), k)


def without(found: Found, positions: Array) -> Found:
    """Each row less one hit: its own position where that was found, else the last."""
    return first(found, found[1] != positions[:, None], max(found[1].shape[1] - 1, 0))


def recalls(values: Array, true_values: Array) -> Array:
    """Each query's share of the true hits that were found. A hit as good as the last true one counts."""
    if not true_values.shape[1]:
        return np.ones(len(values))
    last = true_values[:, -1:]
    return np.asarray((values[:, : true_values.shape[1]] >= last - 1e-5 * np.abs(last)).mean(axis=1))
