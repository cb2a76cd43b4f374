"""Where a collection lives: in memory or in a folder. Both hand out immutable states, and take one writer at a time."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from simsearch import serialization
from simsearch.errors import DamagedFileError, SimsearchError, StorageError
from simsearch.files import sync_folder
from simsearch.storage import folding
from simsearch.storage.catalog import Catalog
from simsearch.storage.manifest import from_manifest, parts_of, to_manifest
from simsearch.storage.parts import PART_NAME, Part, keep_in_memory, open_part, write_part
from simsearch.storage.state import Change, Feedback, State
from simsearch.tables import Dataset

CATALOG, PARTS, LOCK, HEAD = "catalog.sqlite", "parts", "simsearch.lock", "head"
_FILES = (CATALOG, f"{CATALOG}-journal", HEAD, LOCK)
LOCK_SECONDS = 120
_PENDING = "?" * 64


class MemoryStore:
    path = None
    keep = staticmethod(keep_in_memory)

    def __init__(self) -> None:
        self._state: State
        self._feedback: list[Feedback] = []
        self._locks: dict[int, threading.Lock] = {}

    def state(self) -> State:
        return self._state

    def repair(self, state: State) -> State:
        return state

    def own(self, dataset: Dataset) -> Dataset:
        """A copy, since the table may be a view of an array that its owner goes on to change."""
        return replace(dataset, table=dataset.table.take(np.arange(len(dataset.table))))

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._locks.setdefault(os.getpid(), threading.Lock()):  # a forked child must not wait on its parent's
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
        self._locks = {}


class FolderStore:
    """Immutable files in parts/, and a catalogue that says which are current. New files are durable before it does.

    The file `head` spares readers the catalogue. It holds the generation, or question marks during a commit.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.parts = self.path / PARTS
        self._catalog, self._head = Catalog(self.path / CATALOG), str(self.path / HEAD)
        self._known: State | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return FolderStore, (self.path,)

    def state(self) -> State:
        known = self._known
        return known if known is not None and known.generation == self._read_head() else self._refresh()

    def _refresh(self) -> State:
        """Read from the catalogue what is not known yet."""
        self._check_present()
        known = self._known
        with self._catalog.reading() as (log, _):  # no writer can commit, and delete files, before they are mapped
            if known is not None and known.generation == log.checksum(known.changes):
                changes = log.read(known.changes + 1)
            else:
                manifest, *changes = log.read()
                mapped = {part.record: part for part in parts_of(known) if part.loaded} if known else {}
                known = from_manifest(
                    manifest, lambda _, record: mapped.get(record) or open_part(self.parts, record), log.checksum(0)
                )
            generation = log.checksum(log.length - 1)
        self._known = state = replace(known.changed(changes), generation=generation) if changes else known
        return state

    def _check_present(self) -> None:
        if self._catalog.exists():
            return
        if self._was_built():
            raise DamagedFileError(self._catalog.path, "it is missing or empty")
        problem = f"it has no {CATALOG}" if os.path.isdir(self.path) else "there is no such folder"  # noqa: PTH112
        raise SimsearchError(f"{self.path} is not a collection: {problem}. Make one with `simsearch build`.")

    def _was_built(self) -> bool:
        """Tells a collection that has lost its catalogue from a build that never ended."""
        return bool(re.fullmatch("[0-9a-f]{64}", self._read_head())) and self.parts.is_dir()

    def repair(self, state: State) -> State:
        """Rebuild damaged vectors and indexes: on disk if the folder can be written now, else for this process."""
        try:
            with self.writing(wait=0):
                self.switch(folding.fold(folding.repair(self.state(), self.keep), self.keep))
            return self.state()
        except DamagedFileError:
            raise
        except StorageError:
            self._known = repaired = folding.repair(state, keep_in_memory)
            return repaired

    def own(self, dataset: Dataset) -> Dataset:
        return dataset

    def keep(self, kind: str, value: Any) -> Part[Any]:
        return write_part(self.parts, kind, value)

    @contextmanager
    def writing(self, wait: float | None = None) -> Iterator[None]:
        """Be the one writer."""
        self._check_present()  # or the lock would make the folder again
        with self._locked(wait):
            self._refresh()  # a writer trusts only the catalogue
            yield

    @contextmanager
    def _locked(self, wait: float | None = None) -> Iterator[None]:
        import filelock

        lock = filelock.FileLock(self.path / LOCK, timeout=LOCK_SECONDS if wait is None else wait)
        try:
            with lock:
                try:
                    yield
                finally:
                    self._settle()
        except filelock.Timeout:
            raise StorageError(
                f"Another writer has held {self.path} for {lock.timeout:g} s. Try again when it is done."
            ) from None
        except OSError as error:
            raise StorageError(
                f"{self.path} cannot be written ({error.strerror or error}), and is as it was. "
                "Check its disk space and permissions."
            ) from error

    def _settle(self) -> None:
        """Whether a write took or not, bring `head` and parts/ in line with the catalogue, if that can be read."""
        with contextlib.suppress(OSError, SimsearchError):
            state = self._refresh()
            self._sweep({part.record.name for part in parts_of(state) if part.record})
            if self._read_head() != state.generation:
                self._write_head(state.generation)

    def _sweep(self, needed: set[str]) -> None:
        """Readers that have mapped a deleted file keep it."""
        for file in self.parts.iterdir():
            if file.name not in needed and PART_NAME.fullmatch(file.name):
                with contextlib.suppress(OSError):
                    file.unlink()

    def check_free(self, force: bool) -> None:
        """Refuse a place that holds something else, or a collection that is not to be replaced."""
        try:
            names = {entry.name for entry in self.path.iterdir()}
        except FileNotFoundError:
            return
        except OSError as error:
            raise SimsearchError(
                f"{self.path} cannot hold a collection ({error.strerror}). Choose another --out."
            ) from None
        ours = LOCK in names or any(PART_NAME.fullmatch(file.name) for file in self.parts.glob("*"))
        if ours and (self._catalog.exists() or self._was_built()):
            if not force:
                raise SimsearchError(
                    f"{self.path} already holds a collection. Give --force to replace it, or another --out."
                )
        elif names and not (ours and names <= {PARTS, *_FILES}):  # what an interrupted build left may be used again
            raise SimsearchError(
                f"{self.path} exists and is not a collection, so it is never replaced. Choose another --out."
            )

    @contextmanager
    def creating(self, force: bool) -> Iterator[None]:
        """`writing`, for a new collection. A failure leaves no new folder behind."""
        self.check_free(force)
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        with self._locked():  # which makes the folder
            self.check_free(force)
            first = not (self._catalog.exists() or self._was_built())
            try:
                self.parts.mkdir(exist_ok=True)
                for folder in made:
                    sync_folder(folder.parent)
                yield
            except BaseException:
                if first and not self._catalog.exists():
                    self._discard(made)
                raise

    def _discard(self, folders: list[Path]) -> None:
        with contextlib.suppress(OSError):
            self._sweep(set())
            self.parts.rmdir()
        with contextlib.suppress(OSError):
            for name in _FILES:
                (self.path / name).unlink(missing_ok=True)
            for folder in folders:
                folder.rmdir()

    def append(self, change: Change, state: State) -> None:
        self._write_head(_PENDING)
        self._catalog.append(change)

    def switch(self, state: State, feedback: Sequence[Feedback] | None = None) -> None:
        """Make a state with no tail current, in one transaction. With `feedback`, it is a whole new collection."""
        files: dict[Part[Any], Part[Any]] = {}

        def put(kind: str, part: Part[Any]) -> Any:
            if part not in files:  # one from memory or from another folder is copied
                here = part.folder is not None and part.folder.resolve() == self.parts.resolve()
                files[part] = part if here else self.keep(kind, part.value)
            return files[part].record

        manifest = to_manifest(state, put)
        sync_folder(self.parts)
        self._write_head(_PENDING)
        generation = self._catalog.switch(manifest) if feedback is None else self._catalog.create(manifest, feedback)
        by_record = {part.record: part for part in files.values()}
        self._known = from_manifest(manifest, lambda _, record: by_record[record], generation)

    def feedback(self) -> list[Feedback]:
        with self._catalog.reading() as (_, log):
            return log.read()

    def add_feedback(self, feedback: Feedback) -> None:
        self._catalog.append(feedback)

    def _read_head(self) -> str:
        try:
            descriptor = os.open(self._head, os.O_RDONLY)  # every search comes here, and `open` is slower
            try:
                return os.read(descriptor, len(_PENDING)).decode("latin-1")
            finally:
                os.close(descriptor)
        except OSError:
            return _PENDING

    def _write_head(self, text: str) -> None:
        """In place, which needs no free space."""
        with os.fdopen(os.open(self._head, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(text.encode())


Store = MemoryStore | FolderStore
