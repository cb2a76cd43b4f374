"""The SQLite catalogue: the manifest, the changes since, and the feedback.

A connection lasts for one transaction, so none crosses a thread or a fork. The rollback journal, unlike WAL, leaves
one file at rest, which can be copied, or read from a read-only folder.

SQLite finds its journal by path, and after a swap that path is another collection's. So a commit empties the journal
that it has open and deletes nothing, and no connection waits for its first lock, after which it looks for a journal.
"""

import functools
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from simsearch import serialization
from simsearch.errors import DamagedFileError, SimsearchError, StorageError
from simsearch.storage.log import Log

_LOGS = ("states", "feedback")
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")
_BUSY_SECONDS = 60
_RETRY_SECONDS = 0.002
_BEGIN_READ = "BEGIN; PRAGMA user_version"  # the first read takes the lock
_BEGIN_WRITE = """
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA secure_delete = ON;  -- what is deleted is overwritten with zeros
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- for macOS
    BEGIN IMMEDIATE"""

# SQLite has its own account of a process's locks. A child forked in mid-transaction would wait on them for ever.
_in_transaction = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_in_transaction.acquire,
        after_in_parent=_in_transaction.release,
        after_in_child=_in_transaction.release,
    )


class Stamp(NamedTuple):
    """Names all that a catalogue holds, by the last checksum of each log."""

    generation: str
    feedback: str


class Transaction:
    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path = path
        self._database = database

    @functools.cached_property
    def states(self) -> Log:
        """The first record is the manifest, and the others are changes."""
        log = Log(self._path, self._database, "states")
        if not log.length:
            raise log.damaged()
        return log

    @functools.cached_property
    def feedback(self) -> Log:
        return Log(self._path, self._database, "feedback")

    def format(self) -> int:
        return int(self._database.execute("PRAGMA user_version").fetchone()[0])

    def check_format(self) -> None:
        serialization.check_format(self.format(), self._path.parent)

    def mark_format(self) -> None:
        """So that an older release refuses what this one writes, and does not misread it."""
        self._database.execute(f"PRAGMA user_version = {serialization.FORMAT}")

    def stamp(self) -> Stamp:
        return Stamp(self.states.last_checksum(), self.feedback.last_checksum())

    def stamp_if_any(self) -> Stamp | None:
        """None for a catalogue that is new, or too damaged to say."""
        try:
            return self.stamp()
        except (DamagedFileError, sqlite3.DatabaseError):
            return None

    def is_sound(self) -> bool:
        return bool(self._database.execute("PRAGMA quick_check").fetchone()[0] == "ok")

    def start_afresh(self) -> None:
        """Empty, with nothing of the old records left in the file."""
        for table in ("lengths", *_LOGS):
            self._database.execute(f"DROP TABLE IF EXISTS {table}")
        self._wipe_free_pages()
        self._database.execute("CREATE TABLE lengths (states INTEGER NOT NULL, feedback INTEGER NOT NULL)")
        self._database.execute("INSERT INTO lengths VALUES (0, 0)")
        for table in _LOGS:
            self._database.execute(f"CREATE TABLE {table} (number INTEGER PRIMARY KEY, sha256 TEXT, value BLOB)")
        self.states = Log(self._path, self._database, "states")
        self.feedback = Log(self._path, self._database, "feedback")

    def _wipe_free_pages(self) -> None:
        """Writers without `secure_delete` left records there. VACUUM could not be a part of this transaction."""
        self._database.execute("CREATE TABLE filler (zeros BLOB)")
        while self._database.execute("PRAGMA freelist_count").fetchone()[0]:
            self._database.execute("INSERT INTO filler SELECT zeroblob(page_size) FROM pragma_page_size")
        self._database.execute("DROP TABLE filler")


class Catalog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        """Whether anything was ever committed."""
        # The functions of os.path answer False where Path's would raise.
        if os.path.exists(f"{self.path}-journal"):  # noqa: PTH110
            with suppress(SimsearchError), self.reading():  # rolls back what a killed writer left
                pass
        return os.path.isfile(self.path) and self.path.stat().st_size > 0  # noqa: PTH113

    def stamp_if_sound(self) -> Stamp | None:
        """Whatever its format, since this is for a writer that replaces it."""
        with suppress(DamagedFileError), self._transaction(_BEGIN_READ) as transaction:
            if transaction.is_sound():
                return transaction.stamp()
        return None

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """No writer can commit meanwhile."""
        with self._transaction(_BEGIN_READ) as transaction:
            transaction.check_format()
            yield transaction

    @contextmanager
    def writing(self, *, new: bool = False) -> Iterator[Transaction]:
        """No other writer can begin meanwhile, whatever has become of the lock file."""
        with self._transaction(_BEGIN_WRITE, "rwc" if new else "rw") as transaction:
            if not new:
                transaction.check_format()
            yield transaction

    @contextmanager
    def _transaction(self, begin: str, mode: str = "rw") -> Iterator[Transaction]:
        """A reader also opens with "rw", which can roll back a killed write. SQLite falls back to "ro" by itself."""
        try:
            with _in_transaction, closing(self._connect(begin, mode)) as database:
                database.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")  # a commit waits for readers
                yield Transaction(self.path, database)
                database.execute("COMMIT")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._explained(error) from error

    def _connect(self, begin: str, mode: str) -> sqlite3.Connection:
        """One that holds its lock. While the catalogue is busy, each try opens it anew."""
        address = f"{sqlite_uri(self.path)}?mode={mode}"
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            database = sqlite3.connect(address, timeout=0, isolation_level=None, uri=True)
            try:
                database.executescript(begin)
            except BaseException as error:
                database.close()
                if not _name_of(error).startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)
            else:
                return database

    def _explained(self, error: Exception) -> StorageError:
        name = _name_of(error)
        if name.startswith(_DAMAGE):
            return DamagedFileError(self.path, str(error))
        advice = "Check its disk space and permissions."
        if name.startswith(("SQLITE_BUSY", "SQLITE_IOERR_LOCK", "SQLITE_IOERR_RDLOCK")):
            advice = "Close any other program that has it open. On a network share, check that file locks work."
        return StorageError(f"{self.path} cannot be used ({error}), and is as it was. {advice}")


def _name_of(error: BaseException) -> str:
    return getattr(error, "sqlite_errorname", "SQLITE_ERROR")


def sqlite_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so a Windows share's server goes into the path."""
    location = path.as_uri().removeprefix("file://")
    if location.startswith("/"):
        return f"file://{location}"
    return f"file:////{location}"
