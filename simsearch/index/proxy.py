"""Search under a similarity that FAISS cannot compute: a proxy finds candidates, and the similarity ranks them."""

import functools
import math

import numpy as np

from simsearch.index import ranking
from simsearch.index.exact import scan_with
from simsearch.index.ranking import Found
from simsearch.index.tuning import reaches
from simsearch.index.vector_index import TUNED_K, VectorIndex
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, blocks, is_sparse
from simsearch.protocols import Similarity
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import is_costly

UNTUNED_DEPTH = 128
MOST_CHEAP_SCAN = 20_000  # items that a cheap similarity scores in a few tens of milliseconds

_MOST_COSTLY_SCAN = 4 * (UNTUNED_DEPTH + 1)  # among fewer, a proxy would save too little to risk a miss
_DEPTH_GROWTH = 0.7  # the depth needed grows more slowly than k, as this power of it
_CHEAP_QUERIES = 200
_COSTLY_QUERIES = 60
_POOLS = (512, 2048, 8192, 32_768)
_DEPTH_STEP = 1.15
_SPARSE_QUERIES_TOGETHER = 16  # SciPy's overhead for a call outweighs scoring these against each other's candidates


def depth_for(k: int, depth: int) -> int:
    """The candidates to re-rank for the best k, given those that do for the best ten."""
    return max(math.ceil(depth * max(k / (TUNED_K + 1), 1) ** _DEPTH_GROWTH), 2 * k)


def is_worthwhile(similarity: Similarity, items: Features) -> bool:
    """Whether to search through the proxy at all. A sketch of sparse features misses too many hits."""
    most_scanned = _MOST_COSTLY_SCAN if is_costly(similarity) else MOST_CHEAP_SCAN
    return not is_sparse(items) and items.shape[0] > most_scanned


def scan_features(
    similarity: Similarity, queries: Features, items: Features, k: int, rows: Array | None = None
) -> Found:
    """The true best k among the items, or among those `rows`."""
    return scan_with(functools.partial(pairwise, similarity, queries), queries.shape[0], items, k, rows)


def score_candidates(similarity: Similarity, queries: Features, items: Features, candidates: Array) -> Array:
    """The similarity of each query to its own candidates, which are rows of `items`."""
    scores = np.empty(candidates.shape)
    for block in blocks(len(candidates), _SPARSE_QUERIES_TOGETHER if is_sparse(items) else 1):
        rows, columns = np.unique(candidates[block], return_inverse=True)
        together = pairwise(similarity, queries[block], items[rows])
        scores[block] = np.take_along_axis(together, columns.reshape(-1, candidates.shape[1]), axis=1)
    return scores


def best_candidates(similarity: Similarity, queries: Features, items: Features, candidates: Array, k: int) -> Found:
    candidates = np.sort(candidates)
    scores, columns = ranking.top(score_candidates(similarity, queries, items, candidates), k)
    return scores, np.take_along_axis(candidates, columns, axis=1)


def tune_depth(
    similarity: Similarity, index: VectorIndex, items: Features, queries: Array, own: Array, recall: float
) -> tuple[int, float]:
    """(the fewest candidates to re-rank for `recall`, the recall measured there). A depth of 0 scores every item.

    `queries` are the query vectors of the rows `own`. A costly similarity is not computed for every item: the truth is
    taken from a pool at least twice as deep.
    """
    costly = is_costly(similarity)
    stride = math.ceil(len(own) / (_COSTLY_QUERIES if costly else _CHEAP_QUERIES))
    queries = queries[::stride]
    own = own[::stride]
    truth = None
    if not costly:
        truth = ranking.without(scan_features(similarity, items[own], items, TUNED_K + 1), own)[0]
    # A costly similarity affords few queries, so their recall may only raise the depth.
    depth = UNTUNED_DEPTH if costly else 2 * TUNED_K
    deepest = items.shape[0] // 4
    for pool in _POOLS:
        if depth >= deepest:
            break
        scores = _scores_of_others(similarity, items, own, index.search(queries, pool)[1])
        best = ranking.top(scores, TUNED_K)[0] if truth is None else truth
        while depth <= min(pool // 2, deepest):
            recalls = ranking.recalls(ranking.top(scores[:, :depth], TUNED_K)[0], best)
            if reaches(recalls, recall):
                return depth, float(recalls.mean())
            depth = math.ceil(depth * _DEPTH_STEP)
    return 0, 1.0


def _scores_of_others(similarity: Similarity, items: Features, own: Array, candidates: Array) -> Array:
    def score(block: slice) -> Array:
        return score_candidates(similarity, items[own[block]], items, candidates[block])

    scores = np.concatenate(parallel.run(score, blocks(len(own), 16)))
    return np.where(candidates == own[:, None], -np.inf, scores)
