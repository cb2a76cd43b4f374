"""Exact search. Closeness is the inner product, or minus FAISS's distance."""

from collections.abc import Callable

import faiss
import numpy as np

from simsearch.index.ranking import Found, merge, nothing, order, top
from simsearch.numeric.arrays import Array, Features, blocks
from simsearch.protocols import Metric

FAISS_METRICS = {"l2": faiss.METRIC_L2, "ip": faiss.METRIC_INNER_PRODUCT, "l1": faiss.METRIC_L1}
# Both of these give the position -1 the worst value.
_BY_POSITION = {"l2": faiss.fvec_L2sqr_by_idx, "ip": faiss.fvec_inner_products_by_idx}
_BY_PAIR = {"l2": faiss.pairwise_indexed_L2sqr, "ip": faiss.pairwise_indexed_inner_product}
_TO_ALL = {"l2": faiss.fvec_L2sqr_ny, "ip": faiss.fvec_inner_products_ny}

_BLOCK_CELLS = 1 << 22  # 16 MB of vectors or of scores at a time
_MOST_BLOCK_ITEMS = 1 << 16  # for a similarity whose use of memory is unknown
# From these sizes on, it pays to fetch vectors in the order of their rows: it saves up to a third.
_SORTED_DIMENSIONS = 256
_SORTED_QUERIES = 256
_BLAS_QUERIES = 8  # from here on BLAS is ahead, however few the dimensions
_CACHED_CELLS = 1 << 18  # 1 MB of values, which stay in cache until the heaps have read them
_SPARE_HITS = 4  # candidates beyond k, among which BLAS's rounding may have shuffled the last hits
_ROUNDING = 1e-6  # of a float32 sum


def closeness(values: Array, metric: Metric) -> Array:
    """From FAISS's values to closeness, or back."""
    return values if metric == "ip" else -values


def rescore(queries: Array, vectors: Array, metric: Metric, positions: Array) -> Array:
    """The closeness of each query to its own positions, computed directly. A position of -1 gets -inf."""
    if metric == "l1":
        distances = [np.abs(queries - vectors[column]).sum(axis=1) for column in positions.T]
        return np.where(positions < 0, np.float32(-np.inf), -np.stack(distances, axis=1))
    queries = np.ascontiguousarray(queries)
    if len(queries) >= _SORTED_QUERIES and vectors.shape[1] >= _SORTED_DIMENSIONS:
        return _rescore_in_row_order(queries, vectors, metric, positions)
    positions = np.ascontiguousarray(positions)
    values = np.empty(positions.shape, np.float32)
    pointer = faiss.swig_ptr
    _BY_POSITION[metric](
        pointer(values), pointer(queries), pointer(vectors), pointer(positions), vectors.shape[1], *values.shape
    )
    return closeness(values, metric)


def _rescore_in_row_order(queries: Array, vectors: Array, metric: Metric, positions: Array) -> Array:
    flat = positions.ravel()
    cells = flat.argsort()[np.count_nonzero(flat < 0) :]
    rows = flat[cells]
    query_rows = cells // positions.shape[1]
    found = np.empty(len(cells), np.float32)
    pointer = faiss.swig_ptr
    _BY_PAIR[metric](
        vectors.shape[1],
        len(cells),
        pointer(queries),
        pointer(query_rows),
        pointer(vectors),
        pointer(rows),
        pointer(found),
    )
    values = np.full(positions.shape, -np.inf, np.float32)
    values.put(cells, closeness(found, metric))
    return values


def scan(queries: Array, vectors: Array, metric: Metric, k: int, rows: Array | None = None) -> Found:
    """The true best k among the vectors, or among those `rows` (ascending)."""
    count = len(vectors) if rows is None else len(rows)
    if not (count and len(queries)):  # FAISS may crash on no queries
        return nothing(len(queries), min(k, count))
    if len(queries) == 1 and metric in _BY_POSITION:  # nothing to gain from BLAS, and no rows to copy
        return _scan_for_one(queries, vectors, metric, min(k, count), rows)
    size = _BLOCK_CELLS // vectors.shape[1]
    return _by_blocks(lambda part: _scan(queries, part, metric, k), vectors, size, len(queries), k, rows)


def none_closer(query: Array, vectors: Array, metric: Metric, floor: float) -> bool:
    """Whether it is certain that no vector is closer to one query than `floor`. It takes a third of a scan's time."""
    if metric not in _TO_ALL:
        return False
    query = np.ascontiguousarray(query)
    values = np.empty(len(vectors), np.float32)
    pointer = faiss.swig_ptr
    _TO_ALL[metric](pointer(values), pointer(query), pointer(vectors), vectors.shape[1], len(vectors))
    if metric == "ip":
        return bool(values.item(values.argmax()) <= floor)
    return bool(-values.item(values.argmin()) <= floor)


def scan_with(
    score: Callable[[Features], Array], queries: int, items: Features, k: int, rows: Array | None = None
) -> Found:
    """`scan` for any similarity. `score` gives the queries' scores for a block of items."""
    size = min(_BLOCK_CELLS // queries, _MOST_BLOCK_ITEMS)
    return _by_blocks(lambda part: top(score(part), k), items, size, queries, k, rows)


def knn(queries: Array, vectors: Array, k: int, metric: int) -> Found:
    """As `faiss.knn`, but through BLAS for any batch that gains by it: FAISS's values, with BLAS's rounding.

    FAISS itself uses BLAS only once queries × dimensions reaches a threshold, which leaves most batches 3 to 10 times
    slower. That threshold is process-wide, and lowering it would change the answers of the application's own indexes.
    """
    uses_blas = queries.size >= faiss.cvar.distance_compute_blas_threshold
    if uses_blas or len(queries) < _BLAS_QUERIES or metric == faiss.METRIC_L1:
        values, positions = faiss.knn(queries, vectors, k, metric)
        return values, positions
    queries = np.ascontiguousarray(queries, np.float32)
    by_product = metric == faiss.METRIC_INNER_PRODUCT
    best = faiss.ResultHeap(len(queries), k, keep_max=by_product)
    for block in blocks(len(vectors), _CACHED_CELLS // len(queries)):
        part = np.ascontiguousarray(vectors[block], np.float32)
        values = queries @ part.T if by_product else faiss.pairwise_distances(queries, part, metric)
        best.heaps.addn(values.shape[1], faiss.swig_ptr(values), block.start)
    best.finalize()
    return best.D, best.I


def _by_blocks(
    search: Callable[[Features], Found], items: Features, size: int, queries: int, k: int, rows: Array | None
) -> Found:
    count = items.shape[0] if rows is None else len(rows)
    best = None
    for block in blocks(count, size):
        if rows is None:
            values, columns = search(items[block])
            found = values, columns + block.start
        else:
            values, columns = search(items[rows[block]])
            found = values, rows[block][columns]
        best = found if best is None else merge([best, found], k)
    return best or nothing(queries)


def _scan_for_one(query: Array, vectors: Array, metric: Metric, k: int, rows: Array | None) -> Found:
    if rows is None:
        rows = np.arange(len(vectors))
    (values,) = rescore(query, vectors, metric, rows[None])
    (near,) = (values >= np.partition(values, -k)[-k]).nonzero()
    best = near[None, (-values[near]).argsort(kind="stable")[:k]]
    return values[best], rows[best]


def _scan(queries: Array, vectors: Array, metric: Metric, k: int) -> Found:
    """BLAS finds candidates, whose closeness is then computed directly, free of its rounding."""
    depth = min(k + _SPARE_HITS, len(vectors))
    positions = knn(queries, vectors, depth, FAISS_METRICS[metric])[1]
    values, positions = order(rescore(queries, vectors, metric, positions), positions)
    if depth < len(vectors):
        unsure = _unsure(queries, values, metric, k)
        for block in blocks(len(unsure), _BLOCK_CELLS // len(vectors)):
            some = unsure[block]
            values[some], positions[some] = top(_all_closeness(queries[some], vectors, metric), depth)
    return values[:, :k], positions[:, :k]


def _unsure(queries: Array, values: Array, metric: Metric, k: int) -> Array:
    """The queries whose spare hits are all within rounding of the kth: a better or an earlier one may be missing."""
    kth = values[:, k - 1]
    magnitudes = np.abs(kth)
    if metric == "l2":  # BLAS takes |q|² + |x|² − 2 q·x
        magnitudes = magnitudes + np.einsum("ij,ij->i", queries, queries)
    return np.flatnonzero(values[:, -1] >= kth - _ROUNDING * magnitudes)


def _all_closeness(queries: Array, vectors: Array, metric: Metric) -> Array:
    if metric == "l1":
        return closeness(faiss.pairwise_distances(queries, vectors, faiss.METRIC_L1), metric)
    every_row = np.tile(np.arange(len(vectors)), (len(queries), 1))
    return rescore(queries, vectors, metric, every_row)
