"""Asks every shard on a cluster."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch import serialization
from simsearch.cluster import worker
from simsearch.cluster.connection import Cluster
from simsearch.errors import DamagedFileError, UnusableIndexError
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.search.pipeline import search_shard
from simsearch.search.request import Request
from simsearch.search.reranking import Candidates
from simsearch.search.sources import Source
from simsearch.storage.manifest import SHARD_PARTS, shard_entry, shard_from
from simsearch.storage.parts import Record, open_part
from simsearch.storage.shard import Shard
from simsearch.storage.state import State

MOST_OPEN_SHARDS = 64

_open_shards: dict[Path, Shard] = {}  # by the path of their vectors, the last used last
_lock = threading.Lock()


@dataclass(frozen=True)
class _Question:
    """What every shard is asked."""

    folder: Path
    model: Record | bytes
    """Its file or, where it was completed in memory, itself."""
    source: Source
    request: Request

    def ranker(self) -> Ranker:
        if isinstance(self.model, bytes):
            trained: Trained = worker.loads(self.model)
        else:
            trained = worker.load_model(self.folder, self.model)
        return trained.ranker


def fan_out(cluster: Cluster, folder: Path, state: State, source: Source, request: Request) -> list[Candidates]:
    """Each sealed shard's answer. One that a worker cannot open is searched here, where its files are still mapped."""
    entries = {
        number: serialization.dumps(shard_entry(shard, lambda _, part: part.record))
        for number, shard in enumerate(state.sealed)
        if shard.vectors.record  # else it was repaired in memory
    }
    stored = state.current.trained
    model = stored.record if state.trained is stored.value else None
    question = _Question(folder, model or serialization.dumps(state.trained), source, request)
    remote = cluster.map(find, [(entry, question) for entry in entries.values()], sticky=True)
    by_number = dict(zip(entries, remote, strict=True))
    answers = []
    for number, shard in enumerate(state.sealed):
        found = by_number.get(number)
        if isinstance(found, DamagedFileError) and found.path.exists():
            raise found
        if not isinstance(found, Candidates):
            found = search_shard(shard, state.ranker, source, request)
        answers.append(found)
    return answers


def find(entry: bytes, question: _Question) -> Candidates | DamagedFileError | UnusableIndexError:
    """The task. A file that it cannot open may have been replaced by a writer, which only the caller can tell."""
    fields = worker.loads(entry)
    key = question.folder / fields["vectors"].name
    try:
        ranker = question.ranker()
        shard = _open(key, fields)
        found = search_shard(shard, ranker, question.source, question.request)
    except (DamagedFileError, UnusableIndexError) as error:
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
