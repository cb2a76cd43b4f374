"""Exports to files. Each is written whole or not at all."""

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import faiss
import numpy as np

from simsearch.arrays import Array
from simsearch.errors import SimsearchError, warn
from simsearch.files import replacing
from simsearch.index.exact import FAISS_METRICS
from simsearch.index.finder import Embedded
from simsearch.learners.metric import LearnedMetric
from simsearch.similarities.maps import Affine, Chain, Columns, Map
from simsearch.similarities.served import Projection
from simsearch.storage.state import State


def live_vectors(state: State) -> Iterator[tuple[Array, Array]]:
    """(positions, vectors) of each shard's live items."""
    for shard, start in zip(state.shards, state.starts, strict=False):
        rows = np.arange(shard.count) if shard.alive is None else shard.alive.rows
        yield start + rows, Embedded(*shard.vectors.value).vectors[slice(None) if shard.alive is None else rows]


def check_not_empty(state: State) -> None:
    if not state.live:
        raise SimsearchError("The collection is empty, so it has no vectors to export.")


def _all_vectors(state: State) -> tuple[Array, Array]:
    check_not_empty(state)
    if state.model.space.to_scores is None:
        warn("These vectors only approximate the similarity: simsearch re-ranks the hits that they find.")
    positions, vectors = (np.concatenate(halves) for halves in zip(*live_vectors(state), strict=True))
    return state.ids(positions), vectors


def _linear(map: Map) -> tuple[Array, Array]:
    """(matrix, center) of a map that is x ↦ (x − center) @ matrix, but for a shift."""
    steps = map.steps if isinstance(map, Chain) else (map,)
    last = steps[-1]
    if not (isinstance(last, Affine) and all(isinstance(step, Columns) for step in steps[:-1])):
        raise _not_linear()
    last = Affine(np.diag(last.matrix) if last.matrix.ndim == 1 else last.matrix, last.center, last.shift)
    whole = steps[0].then(last) if isinstance(steps[0], Columns) else last
    return whole.matrix.astype(np.float64), np.zeros(len(whole.matrix)) if whole.center is None else whole.center


def _not_linear() -> SimsearchError:
    return SimsearchError(
        "Only a linear model on number columns has a matrix, and this one is not. Build with --learner neighbors, "
        "mahalanobis or bilinear, or export --format vectors."
    )


def matrix_of(metric: LearnedMetric) -> dict[str, Any]:
    similarity = metric.similarity
    if metric.view.numbers is None or not isinstance(similarity, Projection):
        raise _not_linear()
    queries, mean = _linear(similarity.query_map)
    found = {"columns": np.array(metric.view.numbers), "mean": mean}
    if similarity.metric == "l1":
        return found | {"form": "weighted-diff", "weights": np.abs(queries).sum(axis=1)}
    if similarity.metric == "l2":
        return found | {"form": "mahalanobis", "A": queries @ queries.T, "L": queries.T}
    return found | {"form": "bilinear", "A": queries @ _linear(similarity.item_map or similarity.query_map)[0].T}


def write_matrix(state: State, out: Path) -> dict[str, Any]:
    arrays = matrix_of(state.model)
    with replacing(out) as file:
        np.savez(file, **arrays)
    return {"form": arrays["form"]}


def _with_ids(out: Path, ids: Array, write: Callable[[IO[bytes]], object]) -> dict[str, Any]:
    """Write a file that has no place for ids, and the ids of its rows beside it."""
    ids_file = out.with_name(f"{out.name}.ids.json")
    with replacing(ids_file) as names, replacing(out) as file:
        write(file)
        names.write(json.dumps(ids.tolist()).encode())
    return {"ids": str(ids_file)}


def write_vectors(state: State, out: Path) -> dict[str, Any]:
    ids, vectors = _all_vectors(state)
    facts = {"items": len(ids), "metric": state.model.space.metric}
    if out.suffix == ".npy":
        return facts | _with_ids(out, ids, lambda file: np.save(file, vectors))
    if out.suffix not in (".npz", ""):
        raise SimsearchError(f"Vectors are written as .npz or .npy, not as {out.suffix}. Change --out.")
    with replacing(out) as file:
        np.savez(file, ids=ids, vectors=vectors, metric=state.model.space.metric)
    return facts


def write_faiss(state: State, out: Path) -> dict[str, Any]:
    """One index over all live items, with its search settings in place."""
    (ids, vectors), metric = _all_vectors(state), state.model.space.metric
    tuning = max(state.shards, key=lambda shard: shard.count).tuning
    index = tuning.kind.build(vectors, FAISS_METRICS[metric], state.indexing.seed)
    parameters = tuning.kind.parameters(math.ceil(tuning.effort * math.sqrt(len(state.shards))))
    if hasattr(parameters, "nprobe"):
        index.nprobe = parameters.nprobe
    if hasattr(parameters, "efSearch"):
        index.hnsw.efSearch = parameters.efSearch
    written = _with_ids(out, ids, lambda file: faiss.write_index(index, faiss.PyCallbackIOWriter(file.write)))
    return {"items": len(ids), "metric": metric} | written


WRITERS = {"matrix": write_matrix, "vectors": write_vectors, "faiss": write_faiss}
