"""Running an exporter: the one state that it reads, the items in batches, and the files that it may replace."""

import dataclasses
import functools
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from simsearch.errors import SimsearchError, StorageError, option
from simsearch.files import sync_file, sync_folder
from simsearch.numeric.arrays import Array, blocks
from simsearch.progress import note
from simsearch.protocols import Metric
from simsearch.registry.blame import blaming, fault
from simsearch.registry.lookup import name_of, registry
from simsearch.registry.settings import instance_of, settings_of
from simsearch.search.session import Session
from simsearch.storage.memory_store import MemoryStore
from simsearch.storage.state import State
from simsearch.storage.stores import Store
from simsearch.tables.arguments import whole_number

_CONNECTION_STRING = re.compile(r"^[\w+]{2,}://|(^|\s)password\s*=")


class Snapshot(MemoryStore):
    """Another store's current state, read-only, whatever is written there later."""

    def __init__(self, store: Store) -> None:
        self._state = store.state()
        self._store = store
        self.path = store.path  # type: ignore[assignment]
        self.format = store.format  # type: ignore[method-assign]
        self.feedback = store.feedback  # type: ignore[method-assign]

    def repair(self, state: State) -> State:
        self._state = self._store.repair(state)
        return self._state

    def writing(self) -> NoReturn:
        raise SimsearchError("An exporter cannot change the collection. Make the change before or after the export.")


@dataclasses.dataclass(frozen=True, eq=False)
class ItemBatch:
    """Some items with their vectors, which are searched with those that `transform` gives for queries."""

    vectors: Array
    """Read-only float32 values of shape (items, dimensions)."""
    metric: Metric
    approximate: bool
    """Whether the nearest vectors only approximate the best hits, since simsearch re-ranks or searches words."""
    _state: State = dataclasses.field(repr=False)
    _positions: Array = dataclasses.field(repr=False)

    @functools.cached_property
    def ids(self) -> Array:
        return self._state.ids(self._positions)

    @functools.cached_property
    def labels(self) -> Array:
        return self._state.labels(self._positions)

    @functools.cached_property
    def fields(self) -> list[dict[str, Any]]:
        return self._state.fields(self._positions)


def batches(session: Session, size: int = 4096) -> Iterator[ItemBatch]:
    """Every item with its vector, in the order of `select`, and at most `size` at a time."""
    state = session.state
    ranker = state.ranker
    for shard in state.shards:
        shard.vectors.value  # noqa: B018  (damage shows now, while it can still be repaired)
    if ranker.space.to_scores is not None and ranker.fuses and ranker.retrieval and ranker.retrieval.words:
        note("These are the text model's vectors, one for each item. The search by words and passages is not in them.")
    return _batches(state, whole_number("size", size, 1))


def _batches(state: State, size: int) -> Iterator[ItemBatch]:
    space = state.ranker.space
    for shard, start in zip(state.shards, state.starts, strict=False):
        vectors = shard.item_vectors(state.ranker).view()
        positions = start + np.arange(shard.count)
        if shard.alive is not None:
            vectors = vectors[shard.alive.rows]
            positions = positions[shard.alive.rows]
        vectors.flags.writeable = False  # they may be the ones that are searched
        for block in blocks(shard.live, size):
            yield ItemBatch(vectors[block], space.metric, space.to_scores is None, state, positions[block])


def export(snapshot: Any, exporter: Any, out: str, settings: Mapping[str, object], force: bool) -> dict[str, Any]:
    """`snapshot` is a collection over a `Snapshot`."""
    exporter = _configured(exporter, settings)
    if force and "force" in getattr(exporter, "__dataclass_fields__", ()):
        exporter = dataclasses.replace(exporter, force=True)
    name = name_of(exporter)
    if getattr(exporter, "remote", False):  # `out` may hold a password, so it is not among the facts
        return {"format": name, **json.loads(_run(exporter, snapshot, out))}
    if _CONNECTION_STRING.search(out):
        raise SimsearchError(f"A connection string goes with {option('--format', 'pgvector')}; {name} writes a file.")
    path = Path(out)
    if snapshot.path and any(each.resolve().is_relative_to(snapshot.path.resolve()) for each in (path, path.parent)):
        raise SimsearchError(f"{out} is inside the collection's folder. Export to another place.")
    try:
        return {"format": name, "out": out, **_write_files(exporter, snapshot, path, force)}
    except OSError as error:
        cause = error.strerror or error
        raise StorageError(f"{out} cannot be written ({cause}). Free space, or choose another place.") from error


def _configured(exporter: Any, settings: Mapping[str, object]) -> Any:
    if isinstance(exporter, str):
        if "table" in settings and "table" not in settings_of(registry().load("exporter", exporter)):
            raise SimsearchError(f"A table goes with {option('--format', 'pgvector')}; {exporter} has none.")
        return instance_of("exporter", exporter, settings)
    if isinstance(exporter, type) or not hasattr(exporter, "export") or settings:
        raise SimsearchError("Give an exporter's name and any settings, or else an instance and no settings.")
    return exporter


def _run(exporter: Any, snapshot: Any, out: object) -> str:
    """The exporter's facts, as JSON."""
    with blaming(exporter):
        facts = exporter.export(snapshot, out)
    try:
        return json.dumps({} if facts is None else {**facts}, allow_nan=False, default=_as_json)
    except (TypeError, ValueError) as error:
        raise fault(exporter, f"must return a dict of JSON values, or None: {error}") from None


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _write_files(exporter: Any, snapshot: Any, out: Path, force: bool) -> Any:
    """The exporter writes in a staging folder. Its files are moved out once all are complete and allowed."""
    _check_free(out, force)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=out.parent) as folder:
        staging = out.parent / Path(folder).name
        facts = _run(exporter, snapshot, staging / out.name)
        for path in filter(Path.is_file, staging.rglob("*")):
            with path.open("rb+") as file:
                sync_file(file)  # a full disk must show before any file is replaced
        written = sorted(staging.iterdir())
        for path in written:
            _check_free(out.parent / path.name, force)
        for path in written:
            path.replace(out.parent / path.name)
    sync_folder(out.parent)
    # Paths among the facts say where the files are now.
    return json.loads(facts.replace(json.dumps(staging.name + os.sep).strip('"'), ""))


def _check_free(path: Path, force: bool) -> None:
    if os.path.isdir(path):  # noqa: PTH112  (Path's may raise)
        raise SimsearchError(f"{path} is a folder, which an export never replaces. Give another name.")
    if os.path.lexists(path) and not force:
        raise SimsearchError(f"{path} exists. Give {option('--force', True)} to replace it, or another name.")
