"""The items' vectors, as arrays or as a FAISS index. Each file is written whole or not at all."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import faiss
import numpy as np

from simsearch.errors import SimsearchError, warn
from simsearch.files import replacing
from simsearch.index.building import standalone_index
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array
from simsearch.storage.state import State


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


def warn_if_search_does_more(ranker: Ranker) -> None:
    if ranker.space.to_scores is None:
        warn("These vectors only approximate the similarity, so they find other hits than simsearch does.")
    elif ranker.retrieval is not None and ranker.retrieval.fused and ranker.retrieval.words:
        warn(
            "Only the vectors are exported, one for each item. simsearch also searches the words, and the passages "
            "of long texts, so its hits will differ."
        )


def write_vectors(state: State, out: Path) -> dict[str, Any]:
    if out.suffix not in (".npz", ".npy", ""):
        raise SimsearchError(f"Vectors are written as .npz or .npy, not as {out.suffix}. Choose another name.")
    ids, vectors = _all_vectors(state)
    metric = state.ranker.space.metric
    facts = {"items": len(ids), "metric": metric}
    if out.suffix == ".npy":
        return facts | _write_with_ids(out, ids, lambda file: np.save(file, vectors))
    with replacing(out) as file:
        np.savez(file, ids=np.asarray(ids, str), vectors=vectors, metric=metric)
    return facts


def write_faiss(state: State, out: Path) -> dict[str, Any]:
    """One index over all live items, with its search settings in place."""
    ids, vectors = _all_vectors(state)
    metric = state.ranker.space.metric
    tuning = max(state.shards, key=lambda shard: shard.count).tuning
    index = standalone_index(vectors, metric, tuning, state.indexing.seed, len(state.shards))
    written = _write_with_ids(out, ids, lambda file: faiss.write_index(index, faiss.PyCallbackIOWriter(file.write)))
    return {"items": len(ids), "metric": metric} | written


def _all_vectors(state: State) -> tuple[Array, Array]:
    """(ids, vectors)."""
    check_not_empty(state)
    warn_if_search_does_more(state.ranker)
    positions, vectors = map(np.concatenate, zip(*live_vectors(state), strict=True))
    return state.ids(positions), vectors


def _write_with_ids(out: Path, ids: Array, write: Callable[[IO[bytes]], object]) -> dict[str, Any]:
    """Write a file that has no place for ids, and the ids of its rows beside it."""
    ids_path = out.with_name(f"{out.name}.ids.json")
    with replacing(ids_path) as ids_file, replacing(out) as file:
        write(file)
        ids_file.write(json.dumps(ids.tolist()).encode())
    return {"ids": str(ids_path)}
