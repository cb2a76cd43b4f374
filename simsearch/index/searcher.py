"""Approximate search at a measured recall, over any index kind and under any filter."""

import functools
import math
import threading
from dataclasses import dataclass, replace
from typing import Any

import faiss
import numpy as np

from simsearch import parallel
from simsearch.arrays import Array, blocks
from simsearch.errors import SimsearchError
from simsearch.index import ranking
from simsearch.index.exact import BY_POSITION, FAISS_METRICS, closeness, rescore, scan
from simsearch.index.kinds import Flat
from simsearch.index.ranking import Found
from simsearch.protocols import IndexKind, Metric
from simsearch.registry import blaming, fault, name_of
from simsearch.serialization import storable

TUNED_K = 10
FEWEST_INDEXED = 100
_MOST_EFFORT = 4096
_NARROW_SHARE = 0.1
_DEEPEST = 2048


@storable("tuning")
@dataclass(frozen=True)
class Tuning:
    """How one index is searched, and the recall@10 measured that way."""

    kind: IndexKind = Flat()  # noqa: RUF009  (immutable)
    effort: int = 0
    """0 scans the vectors instead."""
    recall: float = 1.0


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows that a search may return."""

    mask: Array

    @functools.cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @functools.cached_property
    def rows(self) -> Array:
        return np.flatnonzero(self.mask)


class Searcher:
    """Immutable vectors, and an index over them. Threads may share it."""

    def __init__(self, vectors: Array, metric: Metric, tuning: Tuning = Tuning(), index: Any = None) -> None:
        self.vectors, self.metric, self.tuning, self.index = vectors, metric, tuning, index
        self._rescores = getattr(tuning.kind, "rescore", False)
        self._overfetch = getattr(tuning.kind, "overfetch", 2 if self._rescores else 1)
        self._pointer = faiss.swig_ptr(vectors) if self._rescores else None
        self._local = threading.local()

    def search(self, queries: Array, k: int, among: Selection | None = None, exact: bool = False) -> Found:
        """Exactly min(k, rows to choose from) hits for each query.

        The index is never given a filter, under which its recall would collapse. It is searched deeper, and a query
        whose neighbourhood holds too few matches has the matching rows scanned instead.
        """
        total = len(self.vectors)
        count = total if among is None else among.count
        k = min(k, count)
        if exact or not self.tuning.effort or count < _NARROW_SHARE * total or k > _DEEPEST:
            return scan(queries, self.vectors, self.metric, k, None if among is None else among.rows)
        share = count / total
        return self._deepen(queries, k, among, math.ceil((k + 3 * math.sqrt(k * (1 - share))) / share))

    def _deepen(self, queries: Array, k: int, among: Selection | None, depth: int) -> Found:
        # Under a light mask, the spare hits are seldom used and are not worth more effort.
        light = among is not None and among.count > 0.9 * len(self.vectors) and depth < 2 * k
        values, positions = found = self._probe(queries, depth, k if light else depth)
        if among is None and depth == k and not np.count_nonzero(positions < 0):
            return found
        allowed = positions >= 0 if among is None else among.mask.take(positions) & (positions >= 0)
        if len(queries) == 1 and len(columns := allowed.nonzero()[1][:k]) == k:  # far fewer NumPy calls
            return values.take(columns, axis=1), positions.take(columns, axis=1)
        short = np.count_nonzero(allowed, axis=1) < k
        allowed[short] = True
        values, positions = ranking.first(found, allowed, k)
        if short.any():
            again = 4 * depth <= min(_DEEPEST, len(self.vectors) / 200)
            rest = queries[short]
            values[short], positions[short] = (
                self._deepen(rest, k, among, 4 * depth) if again else self.search(rest, k, among, exact=True)
            )
        return values, positions

    def _probe(self, queries: Array, k: int, needed: int) -> Found:
        """Ask the index for k hits, with the effort for those `needed`. Any that it lacks come last, at position -1."""
        effort = self.tuning.effort
        if needed > TUNED_K + 1:
            effort = math.ceil(effort * (needed / TUNED_K) ** 0.6)
        cache = self._local.__dict__  # FAISS may write to its parameters, so each thread has its own
        if cache.get("effort") != effort:
            with blaming(self.tuning.kind):
                cache.update(effort=effort, parameters=self.tuning.kind.parameters(effort))
        queries, shape = np.ascontiguousarray(queries, np.float32), (len(queries), k * self._overfetch)
        assert queries.shape[1] == self.vectors.shape[1]
        values, positions = np.empty(shape, np.float32), np.empty(shape, np.int64)
        # FAISS's Python wrappers would cost a single query nearly as much as its search does.
        asked, found, rows = faiss.swig_ptr(queries), faiss.swig_ptr(values), faiss.swig_ptr(positions)
        self.index.search_c(shape[0], asked, shape[1], found, rows, cache["parameters"])
        if self._rescores and self.metric in BY_POSITION:
            BY_POSITION[self.metric](found, asked, self._pointer, rows, queries.shape[1], *shape)
        elif self._rescores:
            values = -rescore(queries, self.vectors, self.metric, positions)
        values, positions = ranking.order(closeness(values, self.metric), positions)
        return (values, positions) if self._overfetch == 1 else (values[:, :k], positions[:, :k])


def check_metric(kind: IndexKind, metric: Metric) -> None:
    if metric not in kind.metrics:
        raise SimsearchError(
            f"The index {name_of(kind)!r} cannot compute the {metric} metric that this similarity needs. "
            "Use --index auto, flat, ivf or hnsw."
        )


def build_searcher(
    vectors: Array, metric: Metric, kind: IndexKind, recall: float, probes: Array, own: Array, seed: int, total: int = 0
) -> Searcher:
    """Index the vectors, with the least effort that reaches `recall`.

    `probes` are the query vectors of the rows `own`. Each row is left out of its own answer.
    """
    check_metric(kind, metric)
    pick = getattr(kind, "pick", None)
    kind = pick(*vectors.shape, metric, max(total, len(vectors))) if pick else kind
    if getattr(kind, "exact", False) or len(vectors) < FEWEST_INDEXED or recall >= 1:
        return Searcher(vectors, metric)
    with blaming(kind):
        index = kind.build(vectors, FAISS_METRICS[metric], seed)
    if getattr(index, "ntotal", None) != len(vectors):
        raise fault(kind, f"did not return a FAISS index of all {len(vectors):,} vectors")

    def values(searcher: Searcher) -> Array:
        def search(block: slice) -> Array:
            found = searcher.search(probes[block], TUNED_K + 1)
            return rescore(probes[block], vectors, metric, ranking.without(found, own[block])[1])

        return np.concatenate(parallel.run(search, blocks(len(probes), 256)))

    truth = values(Searcher(vectors, metric))
    # Past an eighth of the lists, a BLAS scan of a batch is as quick. A lone query has no BLAS, and must not spend
    # longer on a small shard than on the large one beside it.
    share = 3 if len(vectors) < total / 4 else 8
    most = getattr(index, "nlist", _MOST_EFFORT) // share if pick else min(_MOST_EFFORT, max(len(vectors) // 16, 32))
    if not hasattr(index, "nlist"):  # in a graph, a probe's own node links straight to its answer, which flatters it
        recall = (1 + recall) / 2
    effort = 1
    while effort <= most:
        tuning = Tuning(kind, effort)
        recalls = ranking.recalls(values(Searcher(vectors, metric, tuning, index)), truth)
        if reaches(recalls, recall):
            return Searcher(vectors, metric, replace(tuning, recall=float(recalls.mean())), index)
        effort = math.ceil(effort * (1.15 if recalls.mean() > recall - 0.1 else 2))
    return Searcher(vectors, metric)


def reaches(recalls: Array, wanted: float) -> bool:
    """Whether the mean recall is at least `wanted`, beyond sampling error."""
    return bool(recalls.mean() - 2 * recalls.std() / math.sqrt(len(recalls)) >= wanted)
