"""FAISS's brute-force search, through BLAS for any batch that gains by it.

FAISS itself turns to BLAS only once queries × dimensions reaches a threshold, which leaves most batches 3 to 10 times
slower. That threshold is process-wide, and lowering it would change the answers of the application's own indexes.
"""

import faiss
import numpy as np

from simsearch.index.ranking import Found
from simsearch.numeric.arrays import Array, blocks

_BLAS_QUERIES = 8  # from here on BLAS is ahead, however few the dimensions
_BLOCK_CELLS = 1 << 18  # 1 MB of values, which stay in cache until the heaps have read them


def _is_overlooked(queries: Array, metric: int) -> bool:
    """Whether BLAS would be quicker, and FAISS would not use it."""
    is_small = queries.size < faiss.cvar.distance_compute_blas_threshold
    return bool(is_small and len(queries) >= _BLAS_QUERIES and metric != faiss.METRIC_L1)


def knn(queries: Array, vectors: Array, k: int, metric: int) -> Found:
    """As `faiss.knn`: FAISS's values, with BLAS's rounding, and positions."""
    if not _is_overlooked(queries, metric):
        values, positions = faiss.knn(queries, vectors, k, metric)
        return values, positions
    queries = np.ascontiguousarray(queries, np.float32)
    best = faiss.ResultHeap(len(queries), k, keep_max=metric == faiss.METRIC_INNER_PRODUCT)
    for block in blocks(len(vectors), _BLOCK_CELLS // len(queries)):
        values = _values(queries, np.ascontiguousarray(vectors[block], np.float32), metric)
        best.heaps.addn(values.shape[1], faiss.swig_ptr(values), block.start)
    best.finalize()
    return best.D, best.I


def _values(queries: Array, vectors: Array, metric: int) -> Array:
    if metric == faiss.METRIC_INNER_PRODUCT:
        return np.asarray(queries @ vectors.T)
    return np.asarray(faiss.pairwise_distances(queries, vectors, metric))
