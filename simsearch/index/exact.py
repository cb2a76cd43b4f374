"""Exact search. Closeness is the inner product, or minus FAISS's distance."""

from collections.abc import Callable

import faiss
import numpy as np

from simsearch.arrays import Array, Features, blocks
from simsearch.index.ranking import Found, merge, nothing, order, top
from simsearch.protocols import Metric

FAISS_METRICS = {"l2": faiss.METRIC_L2, "ip": faiss.METRIC_INNER_PRODUCT, "l1": faiss.METRIC_L1}
BY_POSITION = {"l2": faiss.fvec_L2sqr_by_idx, "ip": faiss.fvec_inner_products_by_idx}  # both give -1 the worst value
_TO_ALL = {"l2": faiss.fvec_L2sqr_ny, "ip": faiss.fvec_inner_products_ny}
_BLOCK_CELLS = 1 << 22
_SPARE_HITS = 4

# FAISS turns to BLAS once queries × dimensions reaches this. Its own default leaves most batches 3 to 10 times slower.
_BLAS_CELLS = faiss.cvar.distance_compute_blas_threshold = min(faiss.cvar.distance_compute_blas_threshold, 1024)
_BLAS_QUERIES = 8  # from here on BLAS is ahead, however few the dimensions


def closeness(values: Array, metric: Metric) -> Array:
    """From FAISS's values to closeness, or back."""
    return values if metric == "ip" else -values


def rescore(queries: Array, vectors: Array, metric: Metric, positions: Array) -> Array:
    """The closeness of each query to its own positions, computed directly. A position of -1 gets -inf."""
    if metric == "l1":
        values = np.stack([np.abs(queries - vectors[column]).sum(axis=1) for column in positions.T], axis=1)
        return np.where(positions < 0, np.float32(-np.inf), -values)
    values = np.empty(positions.shape, np.float32)
    queries, positions, pointer = np.ascontiguousarray(queries), np.ascontiguousarray(positions), faiss.swig_ptr
    BY_POSITION[metric](
        pointer(values), pointer(queries), pointer(vectors), pointer(positions), vectors.shape[1], *values.shape
    )
    return closeness(values, metric)


def scan(queries: Array, vectors: Array, metric: Metric, k: int, rows: Array | None = None) -> Found:
    """The true best k among the vectors, or among those `rows` (ascending)."""
    if rows is None and 0 < vectors.size <= _BLOCK_CELLS:
        return _scan(queries, vectors, metric, k)
    return _by_blocks(
        lambda part: _scan(queries, part, metric, k), vectors, _BLOCK_CELLS // vectors.shape[1], len(queries), k, rows
    )


def none_closer(query: Array, vectors: Array, metric: Metric, floor: float) -> bool:
    """Whether it is plain that no vector is closer to one query than `floor`. It takes a third of a scan's time."""
    if metric not in _TO_ALL:
        return False
    query, values, pointer = np.ascontiguousarray(query), np.empty(len(vectors), np.float32), faiss.swig_ptr
    _TO_ALL[metric](pointer(values), pointer(query), pointer(vectors), vectors.shape[1], len(vectors))
    return (values.item(values.argmax()) if metric == "ip" else -values.item(values.argmin())) <= floor


def scan_with(
    score: Callable[[Features], Array], queries: int, items: Features, k: int, rows: Array | None = None
) -> Found:
    """The same for any similarity. `score` gives the queries' scores for a block of items."""
    return _by_blocks(lambda part: top(score(part), k), items, min(_BLOCK_CELLS // queries, 1 << 16), queries, k, rows)


def _by_blocks(
    search: Callable[[Features], Found], items: Features, size: int, queries: int, k: int, rows: Array | None
) -> Found:
    best: list[Found] = []
    for block in blocks(items.shape[0] if rows is None else len(rows), size):
        values, positions = search(items[block] if rows is None else items[rows[block]])
        best = [merge([*best, (values, positions + block.start if rows is None else rows[block][positions])], k)]
    return best[0] if best else nothing(queries)


def _candidates(queries: Array, vectors: Array, metric: Metric, depth: int) -> Array:
    narrow = len(queries) >= _BLAS_QUERIES and queries.size < _BLAS_CELLS
    if narrow:  # process-wide, but another thread that meets it only takes FAISS's other route
        faiss.cvar.distance_compute_blas_threshold = queries.size
    try:
        return np.asarray(faiss.knn(queries, vectors, depth, FAISS_METRICS[metric])[1])
    finally:
        if narrow:
            faiss.cvar.distance_compute_blas_threshold = _BLAS_CELLS


def _scan(queries: Array, vectors: Array, metric: Metric, k: int) -> Found:
    """BLAS finds candidates, whose closeness is then computed directly, free of its rounding."""
    if len(queries) == 1:  # nothing to gain from BLAS, and few calls to make
        (values,) = _all_closeness(queries, vectors, metric)
        k = min(k, len(values))
        (near,) = (values >= np.partition(values, -k)[-k]).nonzero()
        best = near[None, (-values[near]).argsort(kind="stable")[:k]]
        return values[best], best
    depth = min(k + _SPARE_HITS, len(vectors))
    positions = _candidates(queries, vectors, metric, depth)
    values, positions = order(rescore(queries, vectors, metric, positions), positions)
    if depth < len(vectors):
        # Where even the spare hits are within rounding of the kth, a better or an earlier one may have been missed.
        rounding = 1e-6 * (np.abs(values[:, k - 1]) + (metric == "l2") * np.einsum("ij,ij->i", queries, queries))
        unsure = np.flatnonzero(values[:, -1] >= values[:, k - 1] - rounding)
        for block in blocks(len(unsure), _BLOCK_CELLS // len(vectors)):
            some = unsure[block]
            values[some], positions[some] = top(_all_closeness(queries[some], vectors, metric), depth)
    return values[:, :k], positions[:, :k]


def _all_closeness(queries: Array, vectors: Array, metric: Metric) -> Array:
    if metric == "l1":
        return closeness(faiss.pairwise_distances(queries, vectors, faiss.METRIC_L1), metric)
    return rescore(queries, vectors, metric, np.arange(len(vectors))[None].repeat(len(queries), axis=0))
