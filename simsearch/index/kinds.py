"""The built-in index kinds."""

import math
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np

from simsearch.arrays import Array, blocks, sample
from simsearch.protocols import IndexKind, Metric
from simsearch.settings import setting

_ALL_METRICS: tuple[Metric, ...] = ("l2", "ip", "l1")
_POINTS_PER_LIST = 40
_ADD_ROWS = 1 << 16


@dataclass(frozen=True)
class Flat:
    """Compares a query with every item. Always exact."""

    metrics = _ALL_METRICS
    exact = True

    def build(self, vectors: Array, metric: int, seed: int) -> Any:
        index = faiss.IndexFlat(vectors.shape[1], metric)
        index.add(vectors)
        return index

    def parameters(self, effort: int) -> None:
        return None


@dataclass(frozen=True)
class _Lists:
    lists: int | None = setting(None, "the number of clusters; by default, 1 to 2 times the root of the count", least=1)

    def _fill(self, codes: str, vectors: Array, metric: int, seed: int) -> Any:
        count = len(vectors)
        root = math.sqrt(count)
        lists = max(1, min(self.lists or int(min(2 * root, max(1000, root))), count // _POINTS_PER_LIST))
        index = faiss.index_factory(vectors.shape[1], f"IVF{lists},{codes}", metric)
        index.cp.seed, index.cp.min_points_per_centroid = seed % 2**31, 1
        index.train(vectors[sample(count, max(lists * _POINTS_PER_LIST, 30_000), np.random.default_rng(seed))])
        for block in blocks(count, _ADD_ROWS):
            index.add(vectors[block])
        return index

    def parameters(self, effort: int) -> Any:
        parameters = faiss.SearchParametersIVF()
        parameters.nprobe = effort
        return parameters


@dataclass(frozen=True)
class Ivf(_Lists):
    """Clusters the items, and searches the clusters nearest to the query."""

    metrics = _ALL_METRICS
    rescore = True
    overfetch = 1

    def build(self, vectors: Array, metric: int, seed: int) -> Any:
        """Half-precision offsets from the centres are scanned 1.4 times as fast, where they can hold the values."""
        halves = metric != faiss.METRIC_L1 and 0.1 < max(vectors.max(), -vectors.min()) < 1e4
        return self._fill("SQfp16" if halves else "Flat", vectors, metric, seed)


@dataclass(frozen=True)
class Compressed(_Lists):
    """Like ivf with one byte a dimension, not two. The best hits are scored again from the exact vectors on disk."""

    metrics = _ALL_METRICS[:2]
    rescore = True

    def build(self, vectors: Array, metric: int, seed: int) -> Any:
        return self._fill("SQ8", vectors, metric, seed)


@dataclass(frozen=True)
class Hnsw:
    """A graph of near neighbours. Slow to build, and quick on long vectors."""

    metrics = _ALL_METRICS
    links: int = setting(16, "the neighbours that each item is linked to", least=2, most=512)

    def build(self, vectors: Array, metric: int, seed: int) -> Any:
        index = faiss.IndexHNSWFlat(vectors.shape[1], self.links, metric)
        index.hnsw.efConstruction = 80
        index.add(vectors)
        return index

    def parameters(self, effort: int) -> Any:
        parameters = faiss.SearchParametersHNSW()
        parameters.efSearch = 8 + 4 * effort
        return parameters


@dataclass(frozen=True)
class Auto:
    """flat up to 10,000 items, then ivf, and compressed past 400 MB of vectors; flat where these save little."""

    metrics = _ALL_METRICS

    def pick(self, count: int, dimensions: int, metric: Metric, total: int) -> IndexKind:
        """The kind for `count` vectors of a collection that has `total`."""
        if total <= 10_000 or count <= 2000:
            return Flat()
        return Compressed() if count * dimensions > 1e8 and metric in Compressed.metrics else Ivf()

    def build(self, vectors: Array, metric: int, seed: int) -> Any:
        return Ivf().build(vectors, metric, seed)

    def parameters(self, effort: int) -> Any:
        return Ivf().parameters(effort)
