"""The items' vectors, as arrays or as a FAISS index."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from simsearch.collection.api import Collection, question
from simsearch.errors import SimsearchError, option, warn
from simsearch.index import ranking
from simsearch.index.building import standalone_index
from simsearch.index.vector_index import Tuning, VectorIndex
from simsearch.numeric.arrays import Array
from simsearch.search.pipeline import search_around
from simsearch.search.request import Request
from simsearch.search.session import Session
from simsearch.storage.parts import in_memory
from simsearch.storage.shard import build_shard

_PROBES = 100
_HITS = 10
_LEAST_RECALL = 0.5
_MOST_PADDING = 2**28  # bytes


@dataclass(frozen=True)
class VectorFile:
    """Each item's vector, as .npz or .npy."""

    def export(self, collection: Collection, out: Path) -> dict[str, Any]:
        if out.suffix not in (".npz", ".npy", ""):
            raise SimsearchError(f"Vectors are written as .npz or .npy, not as {out.suffix}. Choose another name.")
        ids, vectors, facts = _all_vectors(collection)
        with out.open("wb") as file:
            if out.suffix == ".npy":
                np.save(file, vectors)
                return facts | _write_ids(ids, out)
            np.savez(file, ids=_padded(ids, vectors), vectors=vectors, metric=facts["metric"])
        return facts


@dataclass(frozen=True)
class FaissFile:
    """One FAISS index of all the items, with its search settings in place."""

    def export(self, collection: Collection, out: Path) -> dict[str, Any]:
        ids, vectors, facts = _all_vectors(collection)
        with out.open("wb") as file:
            faiss.write_index(_tuned_index(collection, vectors), faiss.PyCallbackIOWriter(file.write))
        return facts | _write_ids(ids, out)


def check_not_empty(collection: Collection) -> None:
    if not len(collection):
        raise SimsearchError("The collection is empty, so it has no vectors to export.")


def _all_vectors(collection: Collection) -> tuple[Array, Array, dict[str, Any]]:
    """(ids, vectors, the facts to report)."""
    check_not_empty(collection)
    batches = list(collection.batches())
    ids = np.concatenate([batch.ids for batch in batches], dtype=object)  # or all are padded to the longest
    vectors = np.concatenate([batch.vectors for batch in batches])
    facts: dict[str, Any] = {"items": len(ids), "metric": batches[0].metric}
    if batches[0].approximate:
        facts["recall"] = _checked_recall(collection, ids, vectors)
    return ids, vectors, facts


@question
def _tuned_index(session: Session, vectors: Array) -> faiss.Index:
    state = session.state
    largest = max(state.shards, key=lambda shard: shard.count)
    tuning = largest.tuning
    if not hasattr(tuning.kind, "parameters"):  # its index is not FAISS's, so one that is has to be tuned
        batch = largest.batch(slice(None))
        tuning = build_shard(batch, state.stored_ranker, state.indexing.with_faiss(), in_memory, state.live).tuning
    return standalone_index(vectors, state.ranker.space.metric, tuning, state.indexing.seed, len(state.shards))


@question
def _checked_recall(session: Session, ids: Array, vectors: Array) -> float:
    """For vectors that only approximate the similarity: how often an item's nearest is among their first ten hits."""
    state = session.state
    positions = state.find(ids)
    probes = state.sample(_PROBES)
    queries, best, nearest = search_around(state, probes, Request(1, exact=True))
    if not best.size:
        return 1.0
    index = VectorIndex(vectors, state.ranker.space.metric, Tuning(), None)
    found = index.search(state.ranker.embed(queries).vectors, _HITS + 1)[1]
    hits = positions[ranking.without((found, found), np.searchsorted(positions, probes))[1]]
    scores = state.ranker.paired(state.table(probes.repeat(hits.shape[1])), state.table(hits.ravel()))
    right = (hits == nearest) | ranking.as_good(scores.reshape(hits.shape), best)
    recall = float(right.any(axis=1).mean())
    found_by_them = f"an item's nearest is among their first {_HITS} hits {recall:.0%} of the time"
    if recall < _LEAST_RECALL:
        raise SimsearchError(
            f"Vectors can only approximate this similarity, and here they do so poorly: {found_by_them}. "
            f"Build with {option('--learner', 'landmark')} or {option('--text-model')} to get vectors that are right."
        )
    warn(f"These vectors only approximate the similarity: {found_by_them}.")
    return recall


def _padded(ids: Array, vectors: Array) -> Array:
    """An .npz pads every id to the longest."""
    lengths = np.fromiter(map(len, ids), np.int64)
    padding = (lengths.max() - lengths).sum() * np.dtype("U1").itemsize
    if padding > max(vectors.nbytes, _MOST_PADDING):
        raise SimsearchError(
            f"An .npz would pad every id to {lengths.max()} characters, which takes {padding // 2**20:,} MB. "
            "Export to a .npy, whose ids are written as JSON."
        )
    return np.asarray(ids, str)


def _write_ids(ids: Array, out: Path) -> dict[str, Any]:
    """Beside a file that has no place for them."""
    path = out.with_name(f"{out.name}.ids.json")
    path.write_text(json.dumps(ids.tolist()))
    return {"ids": path}
