"""Where a collection lives: in memory, or in a folder. Both hand out immutable states, and take one writer at a time."""

import contextlib
import os
import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from simsearch import serialization
from simsearch.errors import DamagedFileError, SimsearchError, StorageError
from simsearch.storage import folding
from simsearch.storage.catalog import Catalog
from simsearch.storage.manifest import from_manifest, parts_of, to_manifest
from simsearch.storage.parts import PART_NAME, Part, Record, keep_in_memory, open_part, sync_folder, write_part
from simsearch.storage.state import Change, Feedback, State
from simsearch.tables import Dataset

CATALOG, PARTS, LOCK, HEAD = "catalog.sqlite", "parts", "simsearch.lock", "head"
LOCK_SECONDS = 120
_PENDING = b"?"


class MemoryStore:
    path = None
    keep = staticmethod(keep_in_memory)

    def __init__(self) -> None:
        self._state: State
        self._feedback: list[Feedback] = []
        self._lock = threading.Lock()

    def state(self) -> State:
        return self._state

    def repair(self, state: State) -> State:
        return state

    def own(self, dataset: Dataset) -> Dataset:
        """A copy, since the table may be a view of an array that its owner goes on to change."""
        return replace(dataset, table=dataset.table.take(np.arange(len(dataset.table))))

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock:
            yield

    def creating(self, force: bool) -> contextlib.AbstractContextManager[None]:
        return self.writing()

    def append(self, change: Change, state: State) -> None:
        self._state = state

    def switch(self, state: State, feedback: Sequence[Feedback] | None = None) -> None:
        self._state, self._feedback = replace(state, changes=0), self._feedback if feedback is None else list(feedback)

    def feedback(self) -> list[Feedback]:
        return list(self._feedback)

    def add_feedback(self, feedback: Feedback) -> None:
        self._feedback.append(feedback)

    def __getstate__(self) -> bytes:
        """For joblib and multiprocessing, which pickle: the same plain data as on disk."""
        manifest = to_manifest(
            self._state, lambda kind, part: faiss.serialize_index(part.value) if kind == "index" else part.value
        )
        return serialization.dumps((manifest, self._feedback, self._state.tail is not None))

    def __setstate__(self, stored: bytes) -> None:
        manifest, self._feedback, has_tail = serialization.loads(stored)
        state = from_manifest(
            manifest, lambda kind, value: Part.of(faiss.deserialize_index(value) if kind == "index" else value)
        )
        self._state = replace(state, sealed=state.sealed[:-1], tail=state.sealed[-1]) if has_tail else state
        self._lock = threading.Lock()


class FolderStore:
    """Immutable files in parts/, and a catalogue that says which are current. New files are durable before it does.

    The file `head` spares readers the catalogue: it changes with every write, and ends in "?" while one is under way.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.parts = self.path / PARTS
        self._catalog, self._head = Catalog(self.path / CATALOG), str(self.path / HEAD)
        self._seen: tuple[bytes | None, State | None] = (None, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return FolderStore, (self.path,)

    def state(self) -> State:
        seen, state = self._seen
        try:
            descriptor = os.open(self._head, os.O_RDONLY)
            head: bytes | None = os.read(descriptor, 64)
            os.close(descriptor)
        except OSError:
            head = None
        if state is None or head is None or head != seen:
            state = self._read(state)
            self._seen = (head if head and not head.endswith(_PENDING) else None, state)
        return state

    def repair(self, state: State) -> State:
        """Rebuild damaged vectors and indexes: on disk if the folder can be written now, else for this process."""
        try:
            with self.writing(wait=0):
                self.switch(folding.fold(folding.repair(self.state(), self.keep), self.keep))
            return self.state()
        except DamagedFileError:
            raise
        except StorageError:
            repaired = folding.repair(state, keep_in_memory)
            self._seen = (None, repaired)
            return repaired

    def own(self, dataset: Dataset) -> Dataset:
        return dataset

    def _read(self, known: State | None) -> State:
        if not self._catalog.path.is_file():
            problem = f"it has no {CATALOG}" if self.path.is_dir() else "there is no such folder"
            raise SimsearchError(f"{self.path} is not a collection: {problem}. Make one with `simsearch build`.")
        with self._catalog.reading() as reader:  # no writer can commit, and then delete files, before they are mapped
            generation, count = reader.position()
            if known is None or known.generation != generation or known.changes > count:
                mapped = {part.record: part for part in parts_of(known) if part.loaded} if known else {}
                known = from_manifest(
                    reader.manifest(), lambda _, record: mapped.get(record) or open_part(self.parts, record), generation
                )
            changes = reader.changes(known.changes, count)
        return known.changed(changes)

    def keep(self, kind: str, value: Any) -> Part[Any]:
        return write_part(self.parts, kind, value)

    @contextmanager
    def writing(self, wait: float | None = None) -> Iterator[None]:
        """Hold the lock. Afterwards, whether the write took or not, no file is left that the catalogue does not name."""
        import filelock

        lock = filelock.FileLock(self.path / LOCK, timeout=LOCK_SECONDS if wait is None else wait)
        try:
            with lock:
                self._seen = (None, self._seen[1])  # a writer trusts only the catalogue
                try:
                    yield
                finally:
                    self._sweep()
        except filelock.Timeout:
            raise StorageError(
                f"Another writer has held {self.path} for {lock.timeout:g} s. Try again when it is done."
            ) from None
        except OSError as error:
            raise StorageError(
                f"{self.path} cannot be written ({error.strerror or error}), and is as it was. Check its disk space and permissions."
            ) from error

    def check_free(self, force: bool) -> None:
        """Refuse a place that holds something else, or a collection that is not to be replaced."""
        if not self.path.exists():
            return
        names = {entry.name for entry in self.path.iterdir()} if self.path.is_dir() else {self.path.name}
        if self._catalog.exists() and PARTS in names:
            if not force:
                raise SimsearchError(
                    f"{self.path} already holds a collection. Give --force to replace it, or another --out."
                )
        elif names and not (
            LOCK in names and names <= {LOCK, PARTS, HEAD, CATALOG, f"{CATALOG}-journal"}
        ):  # an interrupted build's
            raise SimsearchError(
                f"{self.path} exists and is not a collection, so it is never replaced. Choose another --out."
            )

    @contextmanager
    def creating(self, force: bool) -> Iterator[None]:
        """`writing`, for a new collection. A failure leaves no new folder behind."""
        self.check_free(force)
        missing = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        was_empty = bool(missing) or not any(self.path.iterdir())
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"{self.path} cannot be made ({error.strerror}). Choose another --out.") from error
        try:
            with self.writing():
                self.check_free(force)
                self.parts.mkdir(exist_ok=True)
                yield
                sync_folder(self.path.parent)
        except BaseException:
            if was_empty and not self._catalog.exists():
                shutil.rmtree(self.parts, ignore_errors=True)
                with contextlib.suppress(OSError):
                    for name in (LOCK, HEAD, CATALOG):
                        (self.path / name).unlink(missing_ok=True)
                    for folder in missing:
                        folder.rmdir()
            raise

    def append(self, change: Change, state: State) -> None:
        with self._announcing():
            self._catalog.append(change, state.changes)

    def switch(self, state: State, feedback: Sequence[Feedback] | None = None) -> None:
        """Make a state with no tail current, in one transaction. With `feedback`, it is a whole new collection."""
        records = self._copy(state, feedback is not None)
        sync_folder(self.parts)
        generation = uuid.uuid4().hex
        manifest = to_manifest(state, lambda _, part: records[part].record)
        with self._announcing():
            self._catalog.switch(generation, manifest, feedback)
        by_record = {part.record: part for part in records.values()}
        self._seen = (None, from_manifest(manifest, lambda _, record: by_record[record], generation))

    def _copy(self, state: State, new: bool) -> dict[Part[Any], Part[Any]]:
        """Each of the state's parts as a file here: itself, or a copy of one from memory or another folder."""
        found: dict[Part[Any], Part[Any]] = {}

        def put(kind: str, part: Part[Any]) -> None:
            here = part.record is not None and (not new or (self.parts / part.record.name).exists())
            found[part] = found.get(part) or (part if here else self.keep(kind, part.value))

        to_manifest(state, put)
        return found

    def feedback(self) -> list[Feedback]:
        with self._catalog.reading() as reader:
            return reader.feedback()

    def add_feedback(self, feedback: Feedback) -> None:
        self._catalog.add_feedback(feedback)

    @contextmanager
    def _announcing(self) -> Iterator[None]:
        token = uuid.uuid4().hex.encode()
        with open(os.open(self._head, os.O_WRONLY | os.O_CREAT, 0o666), "wb", buffering=0) as file:  # noqa: PTH123
            file.write(token + _PENDING)
            try:
                yield
            finally:
                with contextlib.suppress(OSError):  # left pending, it only slows readers
                    file.seek(0)
                    file.write(token + b"\n")

    def _sweep(self) -> None:
        """Delete the files of earlier states and failed writes. Readers that have mapped one keep it."""
        with contextlib.suppress(OSError, SimsearchError):
            state = self._read(self._seen[1]) if self._catalog.exists() else None
            records: list[Record | None] = [part.record for part in parts_of(state)] if state else []
            needed = {record.name for record in records if record}
            for file in self.parts.iterdir():
                if file.name not in needed and PART_NAME.fullmatch(file.name):
                    file.unlink()


Store = MemoryStore | FolderStore
