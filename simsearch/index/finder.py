"""The most similar items under any servable similarity: straight from the index, or re-ranked from a proxy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simsearch import parallel
from simsearch.arrays import Array, Features, blocks, is_sparse
from simsearch.index import ranking
from simsearch.index.exact import closeness, none_closer, rescore, scan_with
from simsearch.index.ranking import Found
from simsearch.index.searcher import TUNED_K, Searcher, Selection, reaches
from simsearch.protocols import Similarity, Space
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import is_costly
from simsearch.similarities.maps import apply
from simsearch.similarities.served import space_of

_MOST_CHEAP_SCAN = 5000
_FIRST_POOL = 512
_UNTUNED_DEPTH = 128


class Embedded(NamedTuple):
    """Rows as the index takes them. The features are there only where a proxy's hits must be re-ranked."""

    vectors: Array
    features: Features | None = None

    def take(self, rows: Array | slice) -> "Embedded":
        return Embedded(self.vectors[rows], None if self.features is None else self.features[rows])


def embed(space: Space, features: Features, *, items: bool = False) -> Embedded:
    vectors = np.ascontiguousarray(apply(space.embed_items if items else space.embed_queries, features), np.float32)
    return Embedded(vectors, None if space.to_scores else features)


def to_scores(space: Space, values: Array) -> Array:
    """Scores from what a Finder found. In float64, so that distinct distances stay distinct."""
    values = values.astype(np.float64)
    return values if space.to_scores is None else space.to_scores(closeness(values, space.metric))


@dataclass(frozen=True, eq=False)
class Finder:
    similarity: Similarity
    searcher: Searcher
    features: Features | None = None
    depth: int = 0
    """How many of a proxy's hits are re-ranked for the best ten. 0 scores every item."""

    def find(self, queries: Embedded, k: int, among: Selection | None = None, exact: bool = False) -> Found:
        if self.features is None:
            return self.searcher.search(queries.vectors, k, among, exact)
        depth = math.ceil(self.depth * max(k / (TUNED_K + 1), 1) ** 0.7)
        if exact or not depth or max(depth, 2 * k) >= (len(self.searcher.vectors) if among is None else among.count):
            score: Callable[[Features], Array] = lambda items: pairwise(self.similarity, queries.features, items)  # noqa: E731
            return scan_with(score, len(queries.vectors), self.features, k, None if among is None else among.rows)
        candidates = np.sort(self.searcher.search(queries.vectors, max(depth, 2 * k), among)[1])
        scores, columns = ranking.top(self.score(queries, candidates), k)
        return scores, np.take_along_axis(candidates, columns, axis=1)

    def ruled_out(self, query: Embedded, floor: float) -> bool:
        """Whether a quick look shows that nothing here beats `floor`. Only a few unindexed vectors get one."""
        searcher = self.searcher
        quick = self.features is None and not searcher.tuning.effort and len(searcher.vectors) <= _MOST_CHEAP_SCAN
        return quick and none_closer(query.vectors, searcher.vectors, searcher.metric, floor)

    def score(self, queries: Embedded, candidates: Array) -> Array:
        """The true similarity of each query to its own candidates."""
        assert self.features is not None and queries.features is not None
        # SciPy's overhead for a call outweighs scoring a few queries against all of their candidates together.
        scores = np.empty(candidates.shape)
        for block in blocks(len(candidates), 16 if is_sparse(self.features) else 1):
            rows, columns = np.unique(candidates[block], return_inverse=True)
            together = pairwise(self.similarity, queries.features[block], self.features[rows])
            scores[block] = np.take_along_axis(together, columns.reshape(-1, candidates.shape[1]), axis=1)
        return scores


def tune_depth(finder: Finder, probes: Embedded, own: Array, recall: float) -> tuple[int, float]:
    """(the fewest candidates to re-rank for `recall`, the recall measured there).

    A costly similarity is not computed for every item: the truth is taken from a pool at least twice as deep.
    """
    total, cheap = len(finder.searcher.vectors), not is_costly(finder.similarity)
    if recall >= 1 or total <= (_MOST_CHEAP_SCAN if cheap else 4 * _UNTUNED_DEPTH + 4):
        return 0, 1.0
    some = slice(None, None, math.ceil(len(own) / (200 if cheap else 60)))
    probes, own = probes.take(some), own[some]
    truth = ranking.without(finder.find(probes, TUNED_K + 1, exact=True), own)[0] if cheap else None
    # A costly similarity affords few probes, so their verdict may only raise the depth.
    pool, depth = _FIRST_POOL, 2 * TUNED_K if cheap else _UNTUNED_DEPTH
    while depth < total // 4 and pool <= 64 * _FIRST_POOL:
        candidates = finder.searcher.search(probes.vectors, pool)[1]
        parts = parallel.run(lambda rows: finder.score(probes.take(rows), candidates[rows]), blocks(len(own), 16))  # noqa: B023
        scores = np.where(candidates == own[:, None], -np.inf, np.concatenate(parts))
        best = ranking.top(scores, TUNED_K)[0] if truth is None else truth
        while depth <= min(pool // 2, total // 4):
            recalls = ranking.recalls(ranking.top(scores[:, :depth], TUNED_K)[0], best)
            if reaches(recalls, recall):
                return depth, float(recalls.mean())
            depth = math.ceil(depth * 1.15)
        pool *= 4
    return 0, 1.0


def nearest(similarity: Similarity, queries: Features, items: Features, k: int) -> tuple[Array, Array, Embedded]:
    """(scores, positions, the embedded queries) with no index to build. Exact, but for a costly similarity."""
    space = space_of(similarity)
    asked, stored = embed(space, queries), embed(space, items, items=True)
    depth = _UNTUNED_DEPTH if is_costly(similarity) else 0
    finder = Finder(similarity, Searcher(stored.vectors, space.metric), stored.features, depth)
    found = parallel.run(lambda block: finder.find(asked.take(block), k), blocks(len(asked.vectors), 500))
    values, positions = (np.concatenate(halves) for halves in zip(*found, strict=True))
    return to_scores(space, values), positions, asked


def paired(similarity: Similarity, first: Features, second: Features) -> Array:
    """The score of each row of `first` with the same row of `second`."""
    space, count = space_of(similarity), first.shape[0]
    left, right = embed(space, first), embed(space, second, items=True)
    if right.features is not None:
        finder = Finder(similarity, Searcher(right.vectors, space.metric), right.features)
        return finder.score(left, np.arange(count)[:, None])[:, 0]
    return to_scores(space, rescore(left.vectors, right.vectors, space.metric, np.arange(count)[:, None]))[:, 0]
