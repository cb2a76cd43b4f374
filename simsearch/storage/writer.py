"""One write to a folder, from taking the lock to tidying up.

The lock file only makes writers wait for each other, since anybody may delete it, or swap the folder. What makes a
write safe is its transaction, which checks that the folder and the catalogue are still those that were read.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from simsearch.errors import SimsearchError, StorageError
from simsearch.files import sync_folder
from simsearch.storage.catalog import Stamp, Transaction
from simsearch.storage.folder import HEAD, LOCK, PENDING, HeldFolder, part_names, read_head
from simsearch.storage.manifest import parts_of
from simsearch.storage.parts import Part, write_part
from simsearch.storage.state import State

_POLL_SECONDS = 0.02


@contextmanager
def locked(folder: HeldFolder, seconds: float) -> Iterator[None]:
    import filelock

    lock = filelock.FileLock(folder.path / LOCK)
    deadline = time.monotonic() + seconds
    while not lock.is_locked:
        folder.check_in_place()  # before each try, or the lock would make a moved folder anew
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if time.monotonic() >= deadline:
                raise StorageError(
                    f"Another writer has held {folder.given} for {seconds:g} s. Try again when it is done."
                ) from None
            time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def file_names(state: State | None) -> set[str]:
    if state is None:
        return set()
    return {part.record.name for part in parts_of(state) if part.record}


class Writer:
    def __init__(self, folder: HeldFolder, stamp: Stamp | None, state: State | None) -> None:
        self.folder = folder
        self.stamp = stamp
        """What this writer last read or committed. None where there was no sound catalogue."""
        self.state = state
        """None until a new collection is committed."""
        self._uncommitted: set[str] = set()

    def write_part(self, kind: str, value: Any) -> Part[Any]:
        self.folder.check_in_place()
        part = write_part(self.folder.parts, kind, value)
        assert part.record is not None
        self._uncommitted.add(part.record.name)
        return part

    @contextmanager
    def committing(self, new_files: Collection[str] = (), *, afresh: bool = False) -> Iterator[Transaction]:
        """A transaction over exactly what was read. `new_files` are those that the catalogue is about to name."""
        folder = self.folder
        folder.check_in_place()
        if new_files:
            sync_folder(folder.parts)
        if afresh and folder.catalog.exists() and folder.catalog.stamp_if_sound() is None:
            folder.delete_catalog()
        with folder.catalog.writing(new=afresh) as transaction:
            folder.check_in_place()
            found = transaction.stamp_if_any() if afresh else transaction.stamp()
            # Only a writer that holds such a transaction sweeps, so files that are here now are safe.
            if found != self.stamp or not all(map(folder.has_part, new_files)):
                raise StorageError(
                    f"Another writer changed {folder.given} during this write, so nothing was written. "
                    f"Try again, and do not delete {LOCK} while a write is under way."
                )
            folder.write_head(PENDING)
            transaction.mark_format()
            folder.check_in_place()  # that write opened the journal, so from here on SQLite needs no path
            if afresh:
                transaction.start_afresh()
                sync_folder(folder.path)
            yield transaction
            stamp = transaction.stamp()
            folder.check_in_place()
            self._uncommitted -= set(new_files)
        self.stamp = stamp

    def tidy(self) -> None:
        """Whether the write took or not, delete the files that nothing needs, and bring `head` up to date."""
        self.folder.delete_parts(self._uncommitted)
        for name in self._uncommitted:  # one that was written as the folder was swapped is in the new one
            with suppress(OSError):
                (self.folder.parts / name).unlink()
        if self.stamp is None or self.state is None or not self.folder.is_in_place():
            return
        with suppress(OSError, SimsearchError), self.folder.catalog.writing() as transaction:
            if not self.folder.is_in_place():
                return
            self.folder.delete_journal()  # which is empty, as no other transaction is under way
            generation = transaction.states.last_checksum()
            if generation != self.state.generation:
                return
            if not any(shard.vectors.record is None for shard in self.state.sealed):  # none was repaired in memory
                self.folder.delete_parts(part_names(self.folder.path) - file_names(self.state))
            if read_head(self.folder.path / HEAD) != generation:
                self.folder.write_head(generation)
