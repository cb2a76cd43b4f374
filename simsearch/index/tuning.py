"""Measures how hard an index must be searched: for ten hits, for a hundred, and for out-of-distribution queries."""

import functools
import math
from dataclasses import dataclass, replace

import faiss
import numpy as np

from simsearch.index import ranking, work
from simsearch.index.exact import rescore
from simsearch.index.ranking import Found
from simsearch.index.stored import Built
from simsearch.index.vector_index import (
    DEEP_K,
    TUNED_K,
    Tuning,
    VectorIndex,
    faiss_parameters,
    local_density,
    overfetch,
)
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, blocks
from simsearch.protocols import IndexKind, Metric

_BLOCK_QUERIES = 256
_MOST_EFFORT = 4096
_ROWS_PER_EFFORT = 16  # a structure without lists may take one effort for so many rows
_EFFORT_FOR_ANY = 32  # or this much, however few the rows
_STEP_RANGE = (1.07, 2)  # of the effort, on the way to the recall
_STEP_POWER = 0.4  # misses seldom fall faster than the effort to the power of 2.5
_SMALL_STEP = 1.15  # beyond the recall, where more effort may pay for fewer spare hits

_MOST_LEFT_OUT = 0.1  # of the rows; an index of the others needs about the same effort
_SUBSET_QUERIES = 200  # for a hundred hits and for out-of-distribution queries, each of which tells or costs more
_FEWEST_ROWS = 1000  # to measure either on
_FAR_SHARE = 0.03  # of the stored items would count as out of distribution, and pay for a second search
_OUTER_SHARE = 0.01
_BOOSTS = (2, 3, 4, 6, 8, 12, 16)
_GRAPH_BOOST = 3  # random points lie off a graph's links, and would ask for far more than texts on another subject do

# Short vectors leave a query few directions to lie far out in. One mild boost wins back most of its loss.
_SHORT_DIMENSIONS = 64
_SHORT_BOOST = 2


def reaches(recalls: Array, wanted: float) -> bool:
    """Whether the mean recall is at least `wanted`, beyond sampling error."""
    return bool(_lower_bound(recalls) >= wanted)


def _lower_bound(recalls: Array) -> Array:
    """The mean along the first axis, less two standard errors."""
    return np.asarray(recalls.mean(axis=0) - 2 * recalls.std(axis=0) / math.sqrt(len(recalls)))


@dataclass(frozen=True, eq=False)
class RecallCheck:
    """Validation queries for some vectors. Each leaves the row that it was made from, `own`, out of its answer."""

    vectors: Array
    metric: Metric
    queries: Array
    own: Array
    k: int = TUNED_K

    @functools.cached_property
    def truth(self) -> Array:
        """The closeness of the true hits."""
        return self.answers(VectorIndex(self.vectors, self.metric))

    @functools.cached_property
    def density(self) -> Array:
        return local_density(self.queries, self.truth[:, -1], self.metric)

    @property
    def reach(self) -> float | None:
        """The density that nearly all stored items have."""
        if len(self.vectors) < _FEWEST_ROWS:
            return None
        return float(np.quantile(self.density, _FAR_SHARE))

    def answers(self, index: VectorIndex) -> Array:
        def search(block: slice) -> Array:
            found = index.search(self.queries[block], self.k + 1)
            positions = ranking.without(found, self.own[block])[1]
            return rescore(self.queries[block], self.vectors, self.metric, positions)

        return np.concatenate(parallel.run(search, blocks(len(self.queries), _BLOCK_QUERIES)))

    def recalls(self, index: VectorIndex) -> Array:
        return ranking.recalls(self.answers(index), self.truth)

    def recalls_by_spare(self, index: VectorIndex, effort: int, most: int) -> Array:
        """Each query's recall with 0 to `most` spare hits, in shape (queries, most + 1), from one search."""

        def fetch(block: slice) -> Found:
            positions = index.fetch(self.queries[block], self.k + 1 + most, effort)[1]
            return rescore(self.queries[block], self.vectors, self.metric, positions), positions

        parts = parallel.run(fetch, blocks(len(self.queries), _BLOCK_QUERIES))
        values, positions = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        true = ranking.as_good(values, self.truth) & (positions != self.own[:, None])
        return np.asarray(true.cumsum(axis=1)[:, self.k :].clip(max=self.k) / self.k)

    @functools.cached_property
    def unseen(self) -> "RecallCheck":
        """The check of an index that lacks the queries' rows. In a graph, such a row links straight to its answer."""
        step = math.ceil(len(self.own) / (len(self.vectors) * _MOST_LEFT_OUT))
        left_out = self.own[::step]
        others = np.delete(self.vectors, left_out, axis=0)
        return RecallCheck(others, self.metric, np.ascontiguousarray(self.queries[::step]), np.full(len(left_out), -1))

    def subset(self) -> "RecallCheck":
        step = math.ceil(len(self.own) / _SUBSET_QUERIES)
        return replace(self, queries=np.ascontiguousarray(self.queries[::step]), own=self.own[::step])


@dataclass(frozen=True, eq=False)
class Tuned:
    """An index that reaches the recall, with the work of a query and the vectors that it scans."""

    index: VectorIndex
    validation: RecallCheck
    work: float
    scanned: float


def tune(kind: IndexKind, built: Built, validation: RecallCheck, recall: float, budget: float) -> Tuned | None:
    """The effort and the spare hits that reach the recall for ten hits with the least work, if under `budget`."""
    count, dimensions = validation.vectors.shape
    index = VectorIndex(validation.vectors, validation.metric, Tuning(kind, 1), built)
    most_spare = (overfetch(kind) - 1) * TUNED_K
    best = None
    effort = 1
    while effort <= _most_effort(index):
        scanned = _scanned(index, effort, validation.subset().queries)
        searching = work.of(kind, count, dimensions, scanned)
        if searching + work.rescoring(TUNED_K, dimensions) >= budget:
            break
        recalls = validation.recalls_by_spare(index, effort, most_spare)
        if validation.reach is not None:  # these will get a second search, which `finish` measures
            recalls[validation.density < validation.reach] = recall
        (enough,) = (_lower_bound(recalls) >= recall).nonzero()
        if len(enough):
            most_spare = int(enough[0])  # more effort is worth trying only for a shorter list
            spent = searching + work.rescoring(TUNED_K + most_spare, dimensions)
            if spent < budget:
                budget = spent
                best = Tuned(_with(index, effort=effort, spare=most_spare), validation, spent, scanned)
            if not (most_spare and searching):
                break
        effort = _next_effort(effort, recalls[:, -1], recall)
    return best


def finish(index: VectorIndex, validation: RecallCheck, recall: float) -> VectorIndex | None:
    """Measure the efforts for far queries and for more hits, and confirm the recall as a search will run."""
    if validation.reach is not None and validation.vectors.shape[1] < _SHORT_DIMENSIONS:
        index = _with(index, reach=validation.reach, boost=_SHORT_BOOST)
    elif validation.reach is not None:
        outer_reach = float(np.quantile(validation.density, _OUTER_SHARE))
        index = _with(index, reach=validation.reach, outer_reach=outer_reach, boost=_boost(index, validation, recall))
    while not reaches(recalls := validation.recalls(index), recall):
        index = _with(index, effort=_next_effort(index.tuning.effort, recalls, recall))
        if index.tuning.effort > _most_effort(index):
            return None
    # A query that fares badly looks far, and gets the second search. So less effort may do than `tune` found.
    while effort := int(index.tuning.effort / _STEP_RANGE[0]):
        easier = _with(index, effort=effort)
        if not reaches(lower := validation.recalls(easier), recall):
            break
        index = easier
        recalls = lower
    if len(validation.vectors) >= _FEWEST_ROWS:
        index = _with(index, deep_effort=_deep_effort(index, validation, recall))
    return _with(index, recall=float(recalls.mean()))


def _deep_effort(index: VectorIndex, validation: RecallCheck, recall: float) -> int:
    deep = replace(validation.subset(), k=DEEP_K)
    effort = index.tuning.effort
    spare = index.tuning.shortlist_for(DEEP_K) - DEEP_K
    while effort <= _most_effort(index):
        recalls = deep.recalls_by_spare(index, effort, spare)[:, -1]
        if reaches(recalls, recall):
            return effort
        effort = _next_effort(effort, recalls, recall)
    return 0


def _boost(index: VectorIndex, validation: RecallCheck, recall: float) -> int:
    """A query that lies far from all items has its hits spread over many lists, and hardly nearer than the rest.

    Random points with the queries' mean and covariance stand in for such queries.
    """
    if _lists_in(index.index) is None:
        return _GRAPH_BOOST
    subset = validation.subset()
    count = len(subset.own)
    center = subset.queries.mean(axis=0)
    weights = np.random.default_rng(0).standard_normal((count, count), np.float32) / math.sqrt(count)
    far = replace(subset, queries=center + weights @ (subset.queries - center))
    tuning = index.tuning
    for boost in _BOOSTS:
        boosted = _with(index, effort=boost * tuning.effort, spare=boost * (tuning.spare or 0))
        if reaches(far.recalls(boosted), recall):
            break
    return boost


def _with(index: VectorIndex, **changes: float) -> VectorIndex:
    tuning = replace(index.tuning, **changes)  # type: ignore[arg-type]
    return VectorIndex(index.vectors, index.metric, tuning, index.index)


def _lists_in(built: Built) -> faiss.IndexIVF | None:
    return faiss.try_extract_index_ivf(built) if isinstance(built, faiss.Index) else None


def _most_effort(index: VectorIndex) -> int:
    lists = _lists_in(index.index)
    if lists is not None and getattr(faiss_parameters(index.tuning.kind, lists.nlist), "nprobe", 0) >= lists.nlist:
        return math.ceil(int(lists.nlist) * _SMALL_STEP)  # by then every list is searched
    return int(min(_MOST_EFFORT, max(len(index.vectors) // _ROWS_PER_EFFORT, _EFFORT_FOR_ANY)))


def _scanned(index: VectorIndex, effort: int, queries: Array) -> float:
    """How many vectors a query scans on average: those of the lists that it probes, or what the kind says, or all."""
    kind = index.tuning.kind
    built = index.index
    lists = _lists_in(built)
    if lists is None:
        count = len(index.vectors)
        return float(kind.scanned(count, effort) if hasattr(kind, "scanned") else count)
    if isinstance(built, faiss.IndexPreTransform):
        for step in range(built.chain.size()):
            queries = built.chain.at(step).apply(queries)
    probed = min(getattr(faiss_parameters(kind, effort), "nprobe", lists.nprobe), lists.nlist)
    sizes = np.array([lists.get_list_size(number) for number in range(lists.nlist)])
    return float(sizes[lists.quantizer.assign(queries, probed)].sum(axis=1).mean())


def _next_effort(effort: int, recalls: Array, recall: float) -> int:
    excess = (1 - _lower_bound(recalls)) / (1 - recall)  # the misses, over those allowed
    step = np.clip(excess**_STEP_POWER, *_STEP_RANGE) if excess > 1 else _SMALL_STEP
    return math.ceil(effort * step)
