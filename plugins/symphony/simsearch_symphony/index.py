"""SymphonyQG (Gou, Gao, Xu and Long, 2025), from rabitqlib.

Each node of its graph holds one-bit codes of its neighbours, so one step estimates all their distances at once, and
only the nodes that are visited are read.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import faiss
import numpy as np
from numpy.typing import NDArray
from rabitqlib import SymqgIndex

from simsearch.protocols import setting

Vectors = NDArray[np.float32]

_FEWEST_DIMENSIONS = 64  # rabitqlib's limit
_MOST_UNASKED = 4e8  # numbers; their graph takes about 4 GB, in each process
_LEAST_BREADTH = 10
_APPROACH = 8  # nodes visited on the way to a query's neighbourhood


@dataclass(frozen=True)
class Graph:
    index: SymqgIndex

    def search(self, queries: Vectors, k: int, effort: int) -> tuple[Vectors, NDArray[np.int64]]:
        rows, distances = self.index.search(_widened(queries), k, _breadth(effort))
        return (1 - distances if self.index.metric == "ip" else distances), rows

    def save(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:  # rabitqlib reads and writes only named files
            path = Path(folder, "graph")
            self.index.save(path)
            return path.read_bytes()


@dataclass(frozen=True)
class Symphony:
    """A graph with codes at its nodes. It is the quickest on many embeddings, and is large and slow to build."""

    metrics = ("l2", "ip")
    breadth: int = setting(200, "the candidates for each node's links: more make a better graph, slowly", least=1)

    def build(self, vectors: Vectors, metric: int, seed: int) -> Graph:
        wide = _widened(vectors)
        name = "ip" if metric == faiss.METRIC_INNER_PRODUCT else "l2"
        index = SymqgIndex(wide.shape[1], metric=name, ef_construction=self.breadth, seed=seed % 2**32)
        index.add(wide, num_threads=faiss.omp_get_max_threads())  # the share that simsearch gives this job
        return Graph(index)

    def load(self, data: memoryview) -> Graph:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "graph")
            path.write_bytes(data)
            return Graph(SymqgIndex.load(path))

    def auto_candidates(self, vectors: Vectors, metric: str) -> list[Self]:
        return [self] if vectors.shape[1] >= _FEWEST_DIMENSIONS and vectors.size <= _MOST_UNASKED else []

    def scanned(self, count: int, effort: int) -> float:
        return _APPROACH + _breadth(effort)

    def work(self, count: int, dimensions: int, scanned: float) -> float:
        return scanned * (200 + 1.3 * dimensions)  # timed beside the built-in kinds


def _breadth(effort: int) -> int:
    return _LEAST_BREADTH + effort


def _widened(vectors: Vectors) -> Vectors:
    """Zeros change no distance."""
    missing = _FEWEST_DIMENSIONS - vectors.shape[1]
    return np.pad(vectors, [(0, 0), (0, missing)]) if missing > 0 else vectors
