"""The built-in index kinds."""

import math
from dataclasses import dataclass

import faiss
import numpy as np

from simsearch.index import work
from simsearch.index.exact import FAISS_METRICS, knn
from simsearch.index.rotation import needed_width, rotation
from simsearch.numeric.arrays import Array, blocks, sample
from simsearch.protocols import IndexKind, Metric
from simsearch.registry.settings import setting

_ALL_METRICS: tuple[Metric, ...] = ("l2", "ip", "l1")
_CODE_METRICS: tuple[Metric, ...] = ("l2", "ip")

_POINTS_PER_LIST = 40  # k-means needs about so many for a centre
_FEWEST_TRAINED = 30_000  # rows; scalar codes take their ranges from them
_MANY_LISTS = 1000  # beyond this, more lists slow the build more than they speed a search
_ADD_ROWS = 1 << 16  # at a time, which bounds FAISS's working memory

# Half precision holds vectors whose largest value lies in this range.
_LEAST_FOR_FLOAT16 = 0.1
_MOST_FOR_FLOAT16 = 1e4

_POINTS_PER_CODE = 64  # for the 16 levels of a 4-bit code, which converge in a few iterations
_CODE_ITERATIONS = 10
_GRAPH_BUILD_EFFORT = 80  # twice FAISS's default, for a graph that needs less effort to search

_MOST_UNCOMPRESSED = 1e8  # numbers, which take 400 MB as float32
_FEWEST_FAST_SCAN_DIMENSIONS = 64  # below this, making a query's tables costs more than they save


@dataclass(frozen=True)
class Flat:
    """Compares a query with every item. Always exact."""

    metrics = _ALL_METRICS
    exact = True

    def auto_candidates(self, vectors: Array, metric: Metric) -> list[IndexKind]:
        return [self]

    def build(self, vectors: Array, metric: int, seed: int) -> faiss.Index:
        index = faiss.IndexFlat(vectors.shape[1], metric)
        index.add(vectors)
        return index

    def parameters(self, effort: int) -> None:
        return None

    def work(self, count: int, dimensions: int, scanned: float) -> float:
        return work.products(count, dimensions)


@dataclass(frozen=True)
class Lists:
    """An inverted file (IVF): it clusters the items. The effort is the number of clusters searched (nprobe)."""

    rescore = True
    lists: int | None = setting(None, "the number of clusters; by default, 1 to 2 times the root of the count", least=1)

    def parameters(self, effort: int) -> faiss.SearchParameters:
        parameters = faiss.SearchParametersIVF()
        parameters.nprobe = effort
        return parameters

    def work(self, count: int, dimensions: int, scanned: float) -> float:
        return work.products(self._list_count(count), dimensions) + work.decoding(scanned, dimensions)

    def _list_count(self, count: int) -> int:
        wanted = self.lists or self._default_lists(count)
        return max(1, min(wanted, count // _POINTS_PER_LIST))

    def _default_lists(self, count: int) -> int:
        root = math.sqrt(count)
        return int(min(2 * root, max(_MANY_LISTS, root)))

    def _empty(self, codes: str, count: int, dimensions: int, metric: int, seed: int) -> faiss.Index:
        index = faiss.index_factory(dimensions, f"IVF{self._list_count(count)},{codes}", metric)
        _prepare_kmeans(index.cp, seed)
        return index

    def _fill(self, index: faiss.Index, vectors: Array, seed: int) -> faiss.Index:
        count = len(vectors)
        trained = max(self._list_count(count) * _POINTS_PER_LIST, _FEWEST_TRAINED)
        index.train(vectors[sample(count, trained, np.random.default_rng(seed))])
        for block in blocks(count, _ADD_ROWS):
            index.add(vectors[block])
        return index


class ListSearch:
    """Searches the index of a `Lists` kind in two steps, so that BLAS chooses each query's lists."""

    def __init__(self, index: faiss.Index) -> None:
        self._index = index
        self._lists = faiss.extract_index_ivf(index)
        self._centres = self._lists.quantizer.reconstruct_n(0, self._lists.nlist)

    def search(self, queries: Array, effort: int, values: Array, positions: Array) -> None:
        """Fills `values` and `positions`, of shape (queries, hits), as the index's own search would."""
        if isinstance(self._index, faiss.IndexPreTransform):
            queries = self._index.chain.at(0).apply(queries)
        parameters = faiss.SearchParametersIVF()
        parameters.nprobe = min(effort, len(self._centres))
        distances, chosen = knn(queries, self._centres, parameters.nprobe, self._lists.metric_type)
        arrays = map(faiss.swig_ptr, (chosen, distances, values, positions))
        self._lists.search_preassigned_c(
            len(queries), faiss.swig_ptr(queries), values.shape[1], *arrays, False, parameters
        )


def _prepare_kmeans(parameters: faiss.ClusteringParameters, seed: int) -> None:
    parameters.seed = seed % 2**31
    parameters.min_points_per_centroid = 1  # or FAISS writes warnings to stderr


@dataclass(frozen=True)
class Ivf(Lists):
    """Clusters the items, and searches the clusters nearest to the query."""

    metrics = _ALL_METRICS
    overfetch = 1

    def auto_candidates(self, vectors: Array, metric: Metric) -> list[IndexKind]:
        return [self] if vectors.size <= _MOST_UNCOMPRESSED or metric not in Compressed.metrics else []

    def build(self, vectors: Array, metric: int, seed: int) -> faiss.Index:
        """Half-precision offsets from the centres are scanned 1.4 times as fast, where they can hold the values."""
        largest = max(vectors.max(), -vectors.min())
        codes = "Flat"
        if metric != faiss.METRIC_L1 and _LEAST_FOR_FLOAT16 < largest < _MOST_FOR_FLOAT16:
            codes = "SQfp16"
        return self._fill(self._empty(codes, len(vectors), vectors.shape[1], metric, seed), vectors, seed)


@dataclass(frozen=True)
class Compressed(Lists):
    """Like ivf with one byte a dimension, not two. The best hits are scored again from the exact vectors on disk."""

    metrics = _CODE_METRICS

    def auto_candidates(self, vectors: Array, metric: Metric) -> list[IndexKind]:
        return [self] if vectors.size > _MOST_UNCOMPRESSED else []

    def build(self, vectors: Array, metric: int, seed: int) -> faiss.Index:
        return self._fill(self._empty("SQ8", len(vectors), vectors.shape[1], metric, seed), vectors, seed)


@dataclass(frozen=True)
class FastScan(Lists):
    """Like ivf, on four bits for each of the leading directions. The best hits are scored again exactly.

    It is the quickest on long vectors, such as embeddings and pixels.
    """

    metrics = _CODE_METRICS
    overfetch = 16
    directions: int | None = setting(None, "how many are coded; by default, enough to preserve the neighbours", least=1)

    def auto_candidates(self, vectors: Array, metric: Metric) -> list[IndexKind]:
        if vectors.shape[1] < _FEWEST_FAST_SCAN_DIMENSIONS:
            return []
        return [FastScan(directions=needed_width(vectors, FAISS_METRICS[metric]))]

    def build(self, vectors: Array, metric: int, seed: int) -> faiss.Index:
        count, dimensions = vectors.shape
        width = min(self.directions or needed_width(vectors, metric), dimensions)
        center, matrix = rotation(vectors, metric, width, seed)
        transform = faiss.LinearTransform(dimensions, width, True)
        faiss.copy_array_to_vector(matrix.T.ravel(), transform.A)
        faiss.copy_array_to_vector(-center @ matrix, transform.b)
        transform.is_trained = True

        lists = self._empty(f"PQ{width}x4fs", count, width, metric, seed)
        _prepare_kmeans(lists.pq.cp, seed)
        lists.pq.cp.max_points_per_centroid = _POINTS_PER_CODE
        lists.pq.cp.niter = _CODE_ITERATIONS
        return self._fill(faiss.IndexPreTransform(transform, lists), vectors, seed)

    def work(self, count: int, dimensions: int, scanned: float) -> float:
        width = min(self.directions or dimensions, dimensions)
        rotating = work.products(width, dimensions)
        return rotating + work.products(self._list_count(count), width) + work.look_ups(scanned, width)

    def _default_lists(self, count: int) -> int:
        return int(math.sqrt(count))  # codes are so quick to scan that longer lists pay


@dataclass(frozen=True)
class Hnsw:
    """A graph of near neighbours. Slow to build, and quick on long vectors."""

    metrics = _ALL_METRICS
    links: int = setting(16, "the neighbours that each item is linked to", least=2, most=512)

    def build(self, vectors: Array, metric: int, seed: int) -> faiss.Index:
        index = faiss.IndexHNSWFlat(vectors.shape[1], self.links, metric)
        index.hnsw.efConstruction = _GRAPH_BUILD_EFFORT
        index.add(vectors)
        return index

    def parameters(self, effort: int) -> faiss.SearchParameters:
        parameters = faiss.SearchParametersHNSW()
        parameters.efSearch = 8 + 4 * effort  # the least effort holds just over ten hits
        return parameters
