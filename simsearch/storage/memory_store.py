"""A collection that lives in memory."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from simsearch import serialization
from simsearch.storage import folding, judgements
from simsearch.storage.manifest import from_manifest, to_manifest
from simsearch.storage.parts import Part, in_memory
from simsearch.storage.state import Change, State
from simsearch.tables import Dataset
from simsearch.tables.pairs import IdPairs

Stored = tuple[dict[str, Any], list[IdPairs], bool]
"""(the manifest with values in the place of files, the feedback, whether the last shard is the tail)."""


class MemoryStore:
    """The methods are those of `FolderStore`, and are described there."""

    path = None
    write_part = staticmethod(in_memory)

    def __init__(self) -> None:
        self._state: State
        self._records: tuple[IdPairs, ...] = ()
        self._judged: tuple[tuple[IdPairs, ...], list[IdPairs]] = ((), [])
        self._locks: dict[int, threading.RLock] = {}

    def state(self) -> State:
        return self._state

    def format(self) -> int:
        return serialization.FORMAT

    def feedback(self) -> list[IdPairs]:
        records = self._records
        judged_records, standing = self._judged
        if records is not judged_records:
            standing = judgements.current(records, self._state.ranker.schema.features)
            self._judged = (records, standing)
        return list(standing)

    def repair(self, state: State) -> State:
        return state

    def own(self, dataset: Dataset) -> Dataset:
        """A copy, since the table may be a view of an array that its owner goes on to change."""
        every_row = np.arange(len(dataset.table))
        return replace(dataset, table=dataset.table.take(every_row))

    @property
    def _lock(self) -> threading.RLock:
        """Each process has its own, since a forked child must not wait on its parent's."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock:
            yield

    def creating(self, force: bool) -> AbstractContextManager[None]:
        return self.writing()

    def append(self, change: Change, state: State) -> None:
        self._state = state

    def switch(self, state: State, feedback: Sequence[IdPairs] | None = None) -> None:
        self._state = replace(state, changes=0, folded=None)
        if feedback is not None:
            self.replace_feedback(feedback)

    def sweep(self) -> None:
        pass

    def add_feedback(self, feedback: IdPairs) -> None:
        merge = len(self._records) >= judgements.MOST_RECORDS
        earlier = self.feedback() if merge else self._records
        self._records = (*earlier, feedback)

    def replace_feedback(self, feedback: Sequence[IdPairs]) -> None:
        self._records = tuple(feedback)

    def restore(self, stored: Stored) -> None:
        manifest, feedback, has_tail = stored
        state = from_manifest(manifest, lambda _, value: Part.of(value))
        if has_tail:
            state = replace(state, sealed=state.sealed[:-1], tail=state.sealed[-1])
        self._state = folding.repair(state)
        self.replace_feedback(feedback)

    def __setstate__(self, pickled: bytes) -> None:
        """Pickles of the first release come this way."""
        MemoryStore.__init__(self)
        self.restore(serialization.loads(pickled))


def as_stored(state: State, feedback: list[IdPairs]) -> Stored:
    """The same plain data as on disk."""
    return to_manifest(state, lambda _, part: part.value), feedback, state.tail is not None
