"""Asks every shard on a cluster."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch import serialization
from simsearch.arrays import blocks
from simsearch.cluster import worker
from simsearch.cluster.connection import Cluster
from simsearch.errors import DamagedFileError
from simsearch.index.finder import Embedded
from simsearch.index.ranking import Found
from simsearch.storage.manifest import SHARD_PARTS, shard_entry, shard_from
from simsearch.storage.parts import Record, open_part
from simsearch.storage.searching import Request, search_shard
from simsearch.storage.shard import Shard
from simsearch.storage.state import State

MOST_OPEN_SHARDS = 64
_TASK_QUERIES = 4096

_open_shards: dict[Path, Shard] = {}  # by the path of their vectors, the last used last
_lock = threading.Lock()


def fan_out(cluster: Cluster, folder: Path, state: State, queries: Embedded, request: Request) -> list[Found]:
    """Each sealed shard's answer. One whose files are gone is searched here, where they are still mapped."""
    entries = {
        number: serialization.dumps(shard_entry(shard, lambda _, part: part.record))
        for number, shard in enumerate(state.sealed)
        if shard.vectors.record  # else it was repaired in memory
    }
    answers: list[list[Found]] = [[] for _ in state.sealed]
    for block in blocks(len(queries.vectors), _TASK_QUERIES):
        some = queries.take(block)
        shared = (folder, state.current.trained.record, serialization.dumps(tuple(some)), request)
        remote = cluster.map(find, [(entry, *shared) for entry in entries.values()], settled=True)
        by_number = dict(zip(entries, remote, strict=True))
        for number, shard in enumerate(state.sealed):
            found = by_number.get(number)
            if isinstance(found, DamagedFileError) and found.path.exists():
                raise found
            answers[number].append(
                found if isinstance(found, tuple) else search_shard(shard, state.model, some, request)
            )
    return [(np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])) for parts in answers]


def find(entry: bytes, folder: Path, model: Record, queries: bytes, request: Request) -> Found | DamagedFileError:
    """The task. A file that it cannot open may have been replaced by a writer, which only the caller can tell."""
    fields = worker.loads(entry)
    key = folder / fields["vectors"].name
    try:
        metric, shard = worker.load_model(folder, model).metric, _open(key, fields)
        found = search_shard(shard, metric, Embedded(*worker.loads(queries)), request)
    except DamagedFileError as error:
        with _lock:
            _open_shards.pop(key, None)  # the file may yet be restored
        return error
    for part in filter(None, (getattr(shard, kind) for kind in SHARD_PARTS)):
        part.release()
    return found


def _open(key: Path, fields: dict[str, Any]) -> Shard:
    """Shards are kept open, so that their files are verified only once."""
    with _lock:
        shard = _open_shards.pop(key, None)
        if shard is None:
            shard = shard_from(fields, lambda _, record: open_part(key.parent, record))
            for number, other in enumerate(reversed(list(_open_shards)), 1):
                if number >= MOST_OPEN_SHARDS or not other.exists():  # a deleted file holds its space while mapped
                    del _open_shards[other]
        elif not np.array_equal(shard.removed, fields["removed"]):
            shard = replace(shard, removed=fields["removed"])
        _open_shards[key] = shard
        return shard
