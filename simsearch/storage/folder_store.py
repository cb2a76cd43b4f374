"""A collection that lives in a folder: immutable files in parts/, and a catalogue that says which are current."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from simsearch.errors import SimsearchError, StorageError
from simsearch.files import sync_folder
from simsearch.storage import folding, judgements
from simsearch.storage.catalog import Catalog, Transaction
from simsearch.storage.folder import (
    CATALOG,
    HEAD,
    PARTS,
    HeldFolder,
    check_free,
    check_present,
    part_names,
    read_head,
    was_built,
)
from simsearch.storage.manifest import from_manifest, parts_of, to_manifest
from simsearch.storage.parts import Part, Record, advice_on, open_part
from simsearch.storage.state import Change, State
from simsearch.storage.writer import Writer, file_names, locked
from simsearch.tables import Dataset
from simsearch.tables.pairs import IdPairs

LOCK_SECONDS = 120
_MOST_VERIFIED_BYTES = 2**27  # a process reads these once, before its first write, in under a tenth of a second


class _Writing(threading.local):
    writer: Writer | None = None
    """Set while this thread is within `writing` or `creating`."""


class FolderStore:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.parts = self.path / PARTS
        self._head = str(self.path / HEAD)
        self._known: State | None = None
        self._judged: tuple[str, list[IdPairs]] = ("", [])
        self._writing = _Writing()

    def __reduce__(self) -> tuple[Any, ...]:
        return FolderStore, (self.path,)

    # Reading

    def state(self) -> State:
        """The latest. A writer gets the one that it may commit over."""
        writer = self._writing.writer
        if writer is not None and writer.state is not None:
            return writer.state
        known = self._known
        if known is not None and known.generation == read_head(self._head):
            return known
        while True:
            with self._hold() as folder, folder.catalog.reading() as transaction:
                state = self._catch_up(folder, transaction)
                if folder.is_in_place():  # or the catalogue and the files may be of different folders
                    self._known = state
                    return state

    def _hold(self) -> HeldFolder:
        check_present(self.path)
        try:
            return HeldFolder(self.path)
        except OSError as error:
            raise StorageError(f"{self.path} cannot be read ({error.strerror}).") from None

    def _catch_up(self, folder: HeldFolder, transaction: Transaction) -> State:
        """Read what is not known yet. The transaction stops writers from deleting files before they are mapped."""
        known = self._known
        log = transaction.states
        if known is not None and known.generation == log.checksum(known.changes):
            changes = log.read(known.changes + 1)
        else:
            manifest, *changes = log.read()
            loaded = _loaded_parts(known, folder.parts)
            known = from_manifest(
                manifest, lambda _, record: loaded.get(record) or open_part(folder.parts, record), log.checksum(0)
            )
        if not changes:
            return known
        return replace(known.changed(changes), generation=log.last_checksum())

    def format(self) -> int:
        """That of the release which last wrote here."""
        with Catalog(self.path / CATALOG).reading() as transaction:
            return transaction.format()

    def feedback(self) -> list[IdPairs]:
        """The judgements that stand, as `judgements.current` gives them."""
        features = self.state().ranker.schema.features
        known_checksum, standing = self._judged
        with Catalog(self.path / CATALOG).reading() as transaction:
            checksum = transaction.feedback.last_checksum()
            if checksum and checksum == known_checksum:
                return list(standing)
            records = transaction.feedback.read()
        standing = judgements.current(records, features)
        self._judged = (checksum, standing)
        return list(standing)

    # Becoming the writer

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the one writer, which the methods that write need. The thread that is may ask again."""
        if self._writing.writer is not None:
            yield
            return
        with self._hold() as folder, self._locked(folder):
            check_present(folder.path)
            with folder.catalog.reading() as transaction:  # a writer does not trust `head`
                writer = Writer(folder, transaction.stamp(), self._catch_up(folder, transaction))
            folder.check_in_place()
            self._known = writer.state
            with self._as_writer(writer):
                self._store_repairs()
                yield

    @contextmanager
    def creating(self, force: bool) -> Iterator[None]:
        """`writing`, for a new collection. A failure leaves no new folder behind."""
        check_free(self.path, force)
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            with _explaining_errors(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                for each in made:
                    sync_folder(each.parent)
                folder = HeldFolder(self.path)
            with folder, self._locked(folder):
                check_free(self.path, force)
                with self._replacing(folder):
                    yield
        except BaseException:
            for each in made:
                with suppress(OSError):
                    each.rmdir()
            raise

    @contextmanager
    def _replacing(self, folder: HeldFolder) -> Iterator[None]:
        first = not was_built(folder.path)
        writer = Writer(folder, None, None)
        if folder.catalog.exists():
            writer.stamp = folder.catalog.stamp_if_sound()
        try:
            folder.parts.mkdir(exist_ok=True)
            with self._as_writer(writer):
                yield
        except BaseException:
            if first and not folder.catalog.exists() and folder.is_in_place():
                folder.clear()
            elif writer.state is None:
                self._tidy_old_collection(writer)
            raise

    def _tidy_old_collection(self, writer: Writer) -> None:
        """After a failed build, whose workers may have left files. The old collection says which are needed."""
        with suppress(SimsearchError):
            with writer.folder.catalog.reading() as transaction:
                if transaction.stamp() != writer.stamp:
                    return
                writer.state = self._catch_up(writer.folder, transaction)
            writer.tidy()

    @contextmanager
    def _locked(self, folder: HeldFolder) -> Iterator[None]:
        with _explaining_errors(self.path), locked(folder, LOCK_SECONDS):
            try:
                yield
            except (OSError, StorageError):
                folder.check_in_place()  # which would be the real cause
                raise

    @contextmanager
    def _as_writer(self, writer: Writer) -> Iterator[None]:
        self._writing.writer = writer
        try:
            yield
        finally:
            self._writing.writer = None
            writer.tidy()

    @property
    def _writer(self) -> Writer:
        assert self._writing.writer is not None, "only within writing() or creating()"
        return self._writing.writer

    # Writing

    def own(self, dataset: Dataset) -> Dataset:
        """Rows that are safe from changes by the caller. A folder copies them anyway."""
        return dataset

    def write_part(self, kind: str, value: Any) -> Part[Any]:
        return self._writer.write_part(kind, value)

    def append(self, change: Change, state: State) -> None:
        """Log a change. `state` is its outcome."""
        writer = self._writer
        with writer.committing() as transaction:
            transaction.states.append(change)
            changed = self._catch_up(writer.folder, transaction)  # read back, so that it holds no array of the caller's
        self._known = writer.state = changed

    def switch(self, state: State, feedback: Sequence[IdPairs] | None = None) -> None:
        """Make a state with no tail current, in one transaction. With `feedback`, it is a whole new collection."""
        writer = self._writer
        files: dict[Part[Any], Part[Any]] = {}

        def put(kind: str, part: Part[Any]) -> Record | None:
            if part not in files:  # one from memory or from another folder is copied
                here = part.record in committed or _is_in(part, writer.folder.parts)
                files[part] = part if here else writer.write_part(kind, part.value)
            return files[part].record

        committed = {part.record for part in parts_of(writer.state) if part.record} if writer.state else set()
        manifest = to_manifest(state, put)
        by_record = {part.record: part for part in files.values()}
        switched = from_manifest(manifest, lambda _, record: by_record[record])
        new_files = file_names(switched) - file_names(writer.state)
        with writer.committing(new_files, afresh=feedback is not None) as transaction:
            transaction.states.clear()
            transaction.states.append(manifest)
            for each in feedback or ():
                transaction.feedback.append(each)
            generation = transaction.states.last_checksum()
        self._known = writer.state = replace(switched, generation=generation)

    def add_feedback(self, feedback: IdPairs) -> None:
        with self._writer.committing() as transaction:
            log = transaction.feedback
            records = [feedback]
            if log.length >= judgements.MOST_RECORDS:
                records = judgements.current([*log.read(), feedback], self.state().ranker.schema.features)
                log.clear()
            for each in records:
                log.append(each)

    def replace_feedback(self, feedback: Sequence[IdPairs]) -> None:
        with self._writer.committing() as transaction:
            transaction.feedback.clear()
            for each in feedback:
                transaction.feedback.append(each)

    def sweep(self) -> None:
        """Delete the files that the collection no longer needs, which other writes only try."""
        writer = self._writer
        writer.tidy()
        if left := part_names(writer.folder.path) - file_names(writer.state):
            raise StorageError(
                f"The change is stored, but {self.parts / min(left)} could not be deleted, and holds old data. "
                "Close the programs that have it open, check the permissions, and run this again."
            )

    # Damaged vectors and indexes

    def repair(self, state: State) -> State:
        """Rebuild them for this process, so that a question changes no file."""
        self._known = repaired = folding.repair(state)
        return repaired

    def _store_repairs(self) -> None:
        """Store what a question has rebuilt. Unless the collection is huge, look for damage too."""
        state = self.state()
        if sum(part.record.size for part in parts_of(state) if part.record) <= _MOST_VERIFIED_BYTES:
            state = folding.repair(state)
        if any(shard.vectors.record is None for shard in state.sealed):
            self.switch(folding.fold(state, self.write_part))


def _loaded_parts(state: State | None, folder: Path) -> dict[Record | None, Part[Any]]:
    """Those that need not be verified and decoded again."""
    if state is None:
        return {}
    return {part.record: part for part in parts_of(state) if part.loaded and part.folder == folder}


def _is_in(part: Part[Any], folder: Path) -> bool:
    return part.folder is not None and part.folder.resolve() == folder.resolve()


@contextmanager
def _explaining_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"{path} cannot be written ({error.strerror or error}), and is as it was. {advice_on(error)}"
        ) from error
