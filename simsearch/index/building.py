"""Builds an index: of the kind that was asked for, or of the candidate that needs the least work."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import faiss
import numpy as np

from simsearch.errors import SimsearchError, option
from simsearch.index import work
from simsearch.index.auto import checked_candidates
from simsearch.index.exact import FAISS_METRICS
from simsearch.index.kinds import Lists
from simsearch.index.stored import Built, has_own_structure
from simsearch.index.tuning import RecallCheck, Tuned, finish, tune
from simsearch.index.vector_index import TUNED_K, Tuning, VectorIndex, faiss_parameters
from simsearch.numeric.arrays import Array, sample
from simsearch.protocols import IndexKind, Metric
from simsearch.registry.blame import blaming, fault, left_out_if_broken
from simsearch.registry.lookup import name_of

FEWEST_INDEXED = 100

_PROBES = 1000
_MOST_COMPARED = 100_000  # rows; beyond this, candidates are compared on a sample, and only the winner is built whole
_SAMPLE_ROWS = 50_000

# A lone query has no BLAS, and must not spend longer on scanning a small shard than on the large one beside it.
_SMALL_SHARD = 0.25
_SMALL_SHARD_SCAN_COST = 3

# A candidate is not built if it would lose even when it scanned only this share of the vectors that the leader does.
_BEST_CASE_SHARE = 0.5


def check_metric(kind: IndexKind, metric: Metric) -> None:
    if metric not in kind.metrics:
        raise SimsearchError(
            f"The index {name_of(kind)!r} cannot compute the {metric} metric that this similarity needs. "
            f"Use {option('--index', 'auto')}, flat, ivf or hnsw."
        )


def probe_rows(vectors: Array, seed: int) -> Array:
    """The rows to measure an index's recall with."""
    own = sample(len(vectors), _PROBES, np.random.default_rng(seed))
    # Copies of one row find each other with no effort, and would make the recall look better than it is.
    return np.sort(own[np.unique(vectors[own], axis=0, return_index=True)[1]])


def build_index(
    vectors: Array, metric: Metric, kind: IndexKind, recall: float, queries: Array, own: Array, seed: int, total: int
) -> VectorIndex:
    """Index some of a collection's `total` vectors, with the least work that reaches `recall`. Failing that, scan.

    `queries` are the query vectors of the rows `own`. Each row is left out of its own answer.
    """
    check_metric(kind, metric)
    exhaustive = VectorIndex(vectors, metric)
    if _is_exact(kind) or len(vectors) < FEWEST_INDEXED or recall >= 1:
        return exhaustive
    validation = RecallCheck(vectors, metric, np.ascontiguousarray(queries, np.float32), own)
    kinds = candidates_of(kind, vectors, metric, max(total, len(vectors)))
    scan_cost = _SMALL_SHARD_SCAN_COST if len(vectors) < total * _SMALL_SHARD else 1

    winner = None
    if len(vectors) > _MOST_COMPARED and sum(not _is_exact(each) for each in kinds) > 1:
        winner = _cheapest_on_sample(kinds, validation, recall, seed, scan_cost)
    winner = winner or _cheapest(kinds, validation, recall, seed, scan_cost)
    if winner is None:
        return exhaustive
    finished = finish(winner.index, winner.validation, recall) or exhaustive
    if len(finished.vectors) == len(vectors):
        return finished
    tuning = finished.tuning
    del winner, finished, validation  # they hold an index, and a copy of the vectors, that lack the queries' rows
    return VectorIndex(vectors, metric, tuning, _build(tuning.kind, vectors, metric, seed))


def candidates_of(kind: IndexKind, vectors: Array, metric: Metric, total: int) -> list[IndexKind]:
    """The kinds that this one offers for the vectors, or else itself."""
    offer = getattr(kind, "candidates", None)
    if offer is None:
        return [kind]
    if not callable(offer):
        raise fault(kind, "has a setting `candidates`, which is the name of an optional method. Rename the setting")
    with blaming(kind):
        return checked_candidates(kind, offer(vectors, metric, total), metric)


def standalone_index(vectors: Array, metric: Metric, tuning: Tuning, seed: int, shards: int = 1) -> faiss.Index:
    """An index for FAISS's own `search`, with its settings in place. `tuning` is that of one of the `shards`."""
    index = _build(tuning.kind, vectors, metric, seed)
    parameters = faiss_parameters(tuning.kind, math.ceil(tuning.effort * math.sqrt(shards)))
    for name in ("nprobe", "efSearch"):
        if hasattr(parameters, name):
            faiss.ParameterSpace().set_index_parameter(index, name, getattr(parameters, name))
    if not tuning.spare:
        return index
    refined = faiss.IndexRefineFlat(index, faiss.swig_ptr(vectors))
    refined.k_factor = tuning.shortlist_for(TUNED_K) / TUNED_K
    return refined


def _cheapest(
    kinds: Sequence[IndexKind], validation: RecallCheck, recall: float, seed: int, scan_cost: float
) -> Tuned | None:
    """The kind that reaches the recall with the least work. None if that is a scan."""
    count, dimensions = validation.vectors.shape
    scans = [work.of(kind, count, dimensions, count) for kind in kinds if _is_exact(kind)]
    budget = scan_cost * min(scans, default=math.inf)
    leader = None
    for kind in kinds:
        if _is_exact(kind):
            continue
        with left_out_if_broken(name_of(kind)) if len(kinds) > 1 else nullcontext(), blaming(kind):
            if leader and work.of(kind, count, dimensions, _fewest_scanned(kind, count, leader)) >= budget:
                continue
            check = validation if isinstance(kind, Lists) else validation.unseen
            built = _build(kind, check.vectors, check.metric, seed)
            if tuned := tune(kind, built, check, recall, budget):
                leader = tuned
                budget = tuned.work
    return leader


def _fewest_scanned(kind: IndexKind, count: int, leader: Tuned) -> float:
    if hasattr(kind, "scanned"):
        return float(kind.scanned(count, 1))
    return leader.scanned * _BEST_CASE_SHARE


def _cheapest_on_sample(
    kinds: Sequence[IndexKind], validation: RecallCheck, recall: float, seed: int, scan_cost: float
) -> Tuned | None:
    rows = np.union1d(sample(len(validation.vectors), _SAMPLE_ROWS, np.random.default_rng(seed)), validation.own)
    sampled = replace(validation, vectors=validation.vectors[rows], own=np.searchsorted(rows, validation.own))
    winner = _cheapest(kinds, sampled, recall, seed, scan_cost)
    if winner is None:
        return None
    finalists = [kind for kind in kinds if _is_exact(kind) or kind is winner.index.tuning.kind]
    return _cheapest(finalists, validation, recall, seed, scan_cost)


def _build(kind: IndexKind, vectors: Array, metric: Metric, seed: int) -> Built:
    with blaming(kind):
        index = kind.build(vectors, FAISS_METRICS[metric], seed)
    if not has_own_structure(kind) and getattr(index, "ntotal", None) != len(vectors):
        raise fault(kind, f"did not return a FAISS index of all {len(vectors):,} vectors")
    return index


def _is_exact(kind: IndexKind) -> bool:
    return bool(getattr(kind, "exact", False))
