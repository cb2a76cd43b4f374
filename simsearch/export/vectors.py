"""The items' vectors, as arrays or as a FAISS index. Each file is written whole or not at all."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import faiss
import numpy as np

from simsearch.errors import SimsearchError, option, warn
from simsearch.export.targets import check_free
from simsearch.files import replacing, sync_file
from simsearch.index import ranking
from simsearch.index.building import standalone_index
from simsearch.index.vector_index import Tuning, VectorIndex
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array
from simsearch.progress import note
from simsearch.search.pipeline import Request, search_around
from simsearch.storage.state import State

_PROBES = 100
_HITS = 10
_LEAST_RECALL = 0.5
_MOST_PADDING = 2**28  # bytes


def live_vectors(state: State) -> Iterator[tuple[Array, Array]]:
    """(positions, vectors) of each shard's live items."""
    for shard, start in zip(state.shards, state.starts, strict=False):
        vectors = shard.item_vectors(state.ranker)
        if shard.alive is None:
            yield start + np.arange(shard.count), vectors
        else:
            yield start + shard.alive.rows, vectors[shard.alive.rows]


def check_not_empty(state: State) -> None:
    if not state.live:
        raise SimsearchError("The collection is empty, so it has no vectors to export.")


def note_if_search_does_more(ranker: Ranker) -> None:
    if ranker.space.to_scores is not None and ranker.retrieval and ranker.retrieval.fused and ranker.retrieval.words:
        note("These are the text model's vectors, one for each item. The search by words and passages is not in them.")


def write_vectors(state: State, out: Path, force: bool) -> dict[str, Any]:
    if out.suffix not in (".npz", ".npy", ""):
        raise SimsearchError(f"Vectors are written as .npz or .npy, not as {out.suffix}. Choose another name.")
    check_free(out, force=force)
    if out.suffix == ".npy":
        check_free(_ids_path(out), force=force)
    ids, vectors, facts = _all_vectors(state)
    if out.suffix == ".npy":
        return facts | _write_with_ids(out, ids, lambda file: np.save(file, vectors))
    with replacing(out) as file:
        np.savez(file, ids=_padded(ids, vectors), vectors=vectors, metric=facts["metric"])
    return facts


def write_faiss(state: State, out: Path, force: bool) -> dict[str, Any]:
    """One index over all live items, with its search settings in place."""
    check_free(out, _ids_path(out), force=force)
    ids, vectors, facts = _all_vectors(state)
    tuning = max(state.shards, key=lambda shard: shard.count).tuning
    index = standalone_index(vectors, facts["metric"], tuning, state.indexing.seed, len(state.shards))
    return facts | _write_with_ids(
        out, ids, lambda file: faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
    )


def _all_vectors(state: State) -> tuple[Array, Array, dict[str, Any]]:
    """(ids, vectors, the facts to report)."""
    check_not_empty(state)
    note_if_search_does_more(state.ranker)
    positions, vectors = map(np.concatenate, zip(*live_vectors(state), strict=True))
    facts: dict[str, Any] = {"items": len(positions), "metric": state.ranker.space.metric}
    if state.ranker.space.to_scores is None:
        facts["recall"] = _checked_recall(state, positions, vectors)
    return state.ids(positions), vectors, facts


def _checked_recall(state: State, positions: Array, vectors: Array) -> float:
    """For vectors that only stand in for the similarity: how often an item's nearest is among their first ten."""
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
    if ids.dtype == object:
        lengths = np.fromiter(map(len, ids), np.int64)
        padding = (lengths.max() - lengths).sum() * np.dtype("U1").itemsize
        if padding > max(vectors.nbytes, _MOST_PADDING):
            raise SimsearchError(
                f"An .npz would pad every id to {lengths.max()} characters, which takes {padding // 2**20:,} MB. "
                "Export to a .npy, whose ids are written as JSON."
            )
    return np.asarray(ids, str)


def _ids_path(out: Path) -> Path:
    return out.parent / f"{out.name}.ids.json"


def _write_with_ids(out: Path, ids: Array, write: Callable[[IO[bytes]], object]) -> dict[str, Any]:
    """Write a file that has no place for ids, and the ids of its rows beside it."""
    with replacing(_ids_path(out)) as ids_file:
        ids_file.write(json.dumps(ids.tolist()).encode())
        sync_file(ids_file)  # a full disk must show before either file is replaced
        with replacing(out) as file:
            write(file)
    return {"ids": str(_ids_path(out))}
