"""Approximate search at a measured recall, over any index kind and under any filter."""

import functools
import math
import threading
from dataclasses import dataclass

import faiss
import numpy as np

from simsearch.index import ranking
from simsearch.index.exact import closeness, rescore, scan
from simsearch.index.kinds import Flat, Lists, ListSearch
from simsearch.index.ranking import Found
from simsearch.index.stored import Built
from simsearch.numeric.arrays import Array, blocks
from simsearch.protocols import IndexKind, IndexStructure, Metric
from simsearch.registry.blame import blaming, fault

TUNED_K = 10
DEEP_K = 100
"""Recall is measured for these two numbers of hits."""

# Effort grows as a power of the hits. Beyond what was measured they may outgrow the query's own cluster, so the
# power taken there is a cautious one.
_USUAL_GROWTH = 0.6
_DEEP_GROWTH = 1.2

_NARROW_SHARE = 0.1  # a filter that passes fewer rows has them scanned
_LIGHT_SHARE = 0.9  # one that passes more, as after a few removals, needs no more effort
_DEEPEST = 2048  # hits; a heap of more costs as much as a scan
_DEEPEST_SHARE = 1 / 200  # of the rows, for a second try under a filter, for the same reason
_RETRY_FACTOR = 4
_SPARE_DEVIATIONS = 3  # of the number of hits that pass a filter by chance
_MOST_BOOST = 32  # about the cost of a scan
_FEWEST_FOR_BLAS = 32  # queries; for fewer, the two steps of a ListSearch cost more than BLAS saves
_BLOCK_QUERIES = 512  # for codes, FAISS makes the tables of all a call's queries, which should stay in cache


@dataclass(frozen=True)
class Tuning:
    """How one index is searched, and the recall@10 measured that way."""

    kind: IndexKind = Flat()  # noqa: RUF009  (immutable)
    effort: int = 0
    """For ten hits. 0 scans the vectors instead."""
    recall: float = 1.0
    spare: int | None = None
    """Hits fetched beyond ten, to be scored exactly. None takes all that the kind allows."""
    deep_effort: int | None = None
    """For a hundred hits. 0 scans the vectors instead, and None is not measured."""
    reach: float | None = None
    """A query whose tenth hit is less close than this is out of distribution: few stored items are as isolated."""
    outer_reach: float | None = None
    """Beyond this, fewer still are, and the boost is squared."""
    boost: int = 1
    """Such a query is searched again, with this many times the effort and the spare hits."""

    def effort_for(self, hits: int) -> int:
        """By a power law through the measured efforts."""
        if hits <= TUNED_K + 1:  # an item that is its own query takes up one
            return self.effort
        if self.deep_effort is None:
            return math.ceil(self.effort * math.pow(hits / TUNED_K, _USUAL_GROWTH))
        if self.deep_effort == 0:
            return 0
        growth = math.log(self.deep_effort / self.effort, DEEP_K / TUNED_K)
        if hits > DEEP_K + 1:
            growth = max(growth, _DEEP_GROWTH)
        return math.ceil(self.deep_effort * math.pow(hits / (DEEP_K + 1), growth))

    def shortlist_for(self, hits: int) -> int:
        """How many to fetch from the index."""
        if self.spare is None:
            return hits * overfetch(self.kind)
        return hits + math.ceil(self.spare * max(1, hits / (TUNED_K + 1)))

    def boosts(self, density: Array) -> list[tuple[Array, int]]:
        """(rows, boost) for the queries that are to be searched again."""
        outer = density < (-math.inf if self.outer_reach is None else self.outer_reach)
        inner = (density < self.reach) & ~outer
        bands = [(inner, self.boost), (outer, min(self.boost**2, _MOST_BOOST))]
        return [(np.flatnonzero(band), boost) for band, boost in bands if band.any()]


def overfetch(kind: IndexKind) -> int:
    """The most hits to fetch for each one wanted."""
    if not getattr(kind, "rescore", False):
        return 1
    return int(getattr(kind, "overfetch", 2))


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


@dataclass(frozen=True)
class _Plan:
    """One search of the index: `depth` hits are fetched, of which the first `shortlist` allowed ones are scored."""

    effort: int
    depth: int
    shortlist: int
    hits: int
    tenth_rank: int
    """The rank, among the allowed hits, that stands for the tenth among all."""


class VectorIndex:
    """Immutable vectors, and an index over them. Threads may share it."""

    def __init__(self, vectors: Array, metric: Metric, tuning: Tuning = Tuning(), index: Built | None = None) -> None:
        self.vectors = vectors
        self.metric = metric
        self.tuning = tuning
        self.index = index
        self._rescores = getattr(tuning.kind, "rescore", False)
        self._plan = functools.lru_cache(maxsize=64)(functools.partial(_make_plan, tuning, len(vectors)))
        self._local = threading.local()

    def search(self, queries: Array, k: int, among: Selection | None = None, exact: bool = False) -> Found:
        """Exactly min(k, rows to choose from) hits for each query.

        The index is never given a filter, under which its recall would collapse. It is searched deeper, and a query
        whose neighbourhood holds too few matches has the matching rows scanned instead.
        """
        count = len(self.vectors) if among is None else among.count
        k = min(k, count)
        plan = None if exact else self._plan(k, count, 1, 1)
        if plan is None or not len(queries):
            return self._scan(queries, k, among)
        queries = np.ascontiguousarray(queries, np.float32)
        values, positions = self._search(queries, plan, among, 1, 1)
        if self.tuning.reach is not None:
            density = local_density(queries, values[:, plan.tenth_rank], self.metric)
            if density.item(density.argmin()) < self.tuning.reach:
                for rows, boost in self.tuning.boosts(density):
                    values[rows], positions[rows] = self._retry(queries[rows], plan.hits, among, boost, 1)
        if plan.hits == k:
            return values, positions
        return values[:, :k], positions[:, :k]

    def fetch(self, queries: Array, depth: int, effort: int) -> Found:
        """The index's own values and positions, in its own order. Any hits that it lacks come last, at position -1."""
        assert self.index is not None and queries.shape[1] == self.vectors.shape[1]
        if not isinstance(self.index, faiss.Index):
            return search_structure(self.tuning.kind, self.index, queries, depth, effort, len(self.vectors))
        values = np.empty((len(queries), depth), np.float32)
        positions = np.empty((len(queries), depth), np.int64)
        parts = [(queries, values, positions)]
        if len(queries) > _BLOCK_QUERIES and self.tuning.spare != 0:
            parts = [(queries[rows], values[rows], positions[rows]) for rows in blocks(len(queries), _BLOCK_QUERIES)]
        pointer = faiss.swig_ptr
        for batch, found, places in parts:
            if len(batch) >= _FEWEST_FOR_BLAS and isinstance(self.tuning.kind, Lists):
                self._list_search.search(batch, effort, found, places)
            else:  # FAISS's Python wrapper would cost a single query nearly as much as its search does
                parameters = self._parameters(effort)
                self.index.search_c(len(batch), pointer(batch), depth, pointer(found), pointer(places), parameters)
        return values, positions

    @functools.cached_property
    def _list_search(self) -> ListSearch:
        return ListSearch(self.index)

    def _scan(self, queries: Array, k: int, among: Selection | None) -> Found:
        return scan(queries, self.vectors, self.metric, k, None if among is None else among.rows)

    def _retry(self, queries: Array, k: int, among: Selection | None, boost: int, depth_factor: int) -> Found:
        count = len(self.vectors) if among is None else among.count
        plan = self._plan(k, count, boost, depth_factor)
        if plan is None:
            return self._scan(queries, k, among)
        return self._search(queries, plan, among, boost, depth_factor)

    def _search(self, queries: Array, plan: _Plan, among: Selection | None, boost: int, depth_factor: int) -> Found:
        values, positions = self.fetch(queries, plan.depth, plan.effort)
        if among is not None:
            values, positions = _passing(values, positions, among, plan.shortlist)
        if self._rescores:
            values = rescore(queries, self.vectors, self.metric, positions)
        else:
            values = closeness(values, self.metric)
        values, positions = ranking.best(values, positions, plan.hits)
        if positions.item(positions.argmin()) < 0:  # some query found too few
            short = np.flatnonzero(positions[:, -1] < 0)
            deeper = depth_factor * _RETRY_FACTOR
            values[short], positions[short] = self._retry(queries[short], plan.hits, among, boost, deeper)
        return values, positions

    def _parameters(self, effort: int) -> faiss.SearchParameters | None:
        by_effort = self._local.__dict__  # FAISS may write to its parameters, so each thread has its own
        name = str(effort)
        if name not in by_effort:
            by_effort[name] = faiss_parameters(self.tuning.kind, effort)
        return by_effort[name]


def search_structure(
    kind: IndexKind, structure: IndexStructure, queries: Array, k: int, effort: int, count: int
) -> Found:
    """Its answer is checked, since FAISS would read past the `count` vectors when it scores them."""
    with blaming(kind):
        values, positions = structure.search(queries, k, effort)
        values = np.asarray(values, np.float32)
        positions = np.asarray(positions, np.int64)
    if not values.shape == positions.shape == (len(queries), k) or positions.max() >= count:
        raise fault(kind, f"must return the distances and the row numbers of {k} hits for each query from search")
    return values, positions


def faiss_parameters(kind: IndexKind, effort: int) -> faiss.SearchParameters | None:
    if not hasattr(kind, "parameters"):
        raise fault(kind, "lacks parameters, or load for a structure that is not FAISS's. See simsearch.protocols")
    with blaming(kind):
        return kind.parameters(effort)


def local_density(queries: Array, tenth: Array, metric: Metric) -> Array:
    """The closeness of each query's tenth hit. An inner product is taken for a query of length 1."""
    if metric != "ip":
        return tenth
    lengths = np.sqrt(np.einsum("ij,ij->i", queries, queries))
    return np.asarray(tenth / np.where(lengths > 0, lengths, 1))


def _make_plan(tuning: Tuning, total: int, k: int, count: int, boost: int, depth_factor: int) -> _Plan | None:
    """How to find k hits among `count` of the rows. None where it is better to scan them."""
    share = count / max(total, 1)
    if not (tuning.effort and k) or share < _NARROW_SHARE or k > _DEEPEST:
        return None
    tenth_rank = math.ceil(TUNED_K * share) - 1
    hits = k
    if tuning.reach is not None:
        hits = max(k, tenth_rank + 1)
    spare = tuning.shortlist_for(hits) - hits
    shortlist = min(hits + boost * spare, count)
    needed = depth_factor * _depth_to_pass(hits, share)
    if depth_factor > 1 and needed > min(_DEEPEST, total * _DEEPEST_SHARE):
        return None
    depth = depth_factor * _depth_to_pass(shortlist, share)
    if share > _LIGHT_SHARE and needed < 2 * hits:  # the extra hits are seldom used
        needed = hits
    effort = boost * tuning.effort_for(needed)
    if not effort:
        return None
    return _Plan(effort, depth, depth if count == total else shortlist, hits, tenth_rank)


def _depth_to_pass(hits: int, share: float) -> int:
    """How many hits to fetch for so many to pass a filter, where it has nothing to do with the vectors."""
    return math.ceil((hits + _SPARE_DEVIATIONS * math.sqrt(hits * (1 - share))) / share)


def _passing(values: Array, positions: Array, among: Selection, count: int) -> Found:
    """The first `count` hits of each row that pass. A row with fewer has only the position -1."""
    allowed = among.mask.take(positions) & (positions >= 0)
    if len(positions) == 1:  # far fewer NumPy calls
        columns = allowed.nonzero()[1][:count]
        if len(columns) == count:
            return values.take(columns, axis=1), positions.take(columns, axis=1)
    short = np.count_nonzero(allowed, axis=1) < count
    allowed[short] = True
    positions[short] = -1
    return ranking.first((values, positions), allowed, count)
