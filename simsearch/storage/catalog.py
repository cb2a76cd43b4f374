"""The SQLite catalogue: the manifest, the changes since, and the feedback.

A record's checksum covers the checksum before it too, so the last one names the whole history: it is the generation.

A connection lasts for one transaction, so none crosses a thread or a fork. The rollback journal, unlike WAL, leaves
one file at rest, which can be copied, or read from a read-only folder.
"""

import contextlib
import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from simsearch import serialization
from simsearch.errors import DamagedFileError, SimsearchError, StorageError
from simsearch.storage.state import Change, Feedback

_LOGS = ("states", "feedback")
"""The first record of `states` is the manifest, and the others are changes."""
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")

# SQLite keeps its own account of a process's locks. A child forked in mid-transaction would wait on them for ever.
_in_transaction = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_in_transaction.acquire, after_in_parent=_in_transaction.release, after_in_child=_in_transaction.release
    )


class Catalog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        """Whether anything was ever committed."""
        if os.path.exists(f"{self.path}-journal"):  # noqa: PTH110
            with contextlib.suppress(SimsearchError), self.reading():  # rolls back what a killed writer left
                pass
        return os.path.isfile(self.path) and self.path.stat().st_size > 0  # noqa: PTH113  (Path's may raise)

    @contextmanager
    def _transaction(self, *, write: bool, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        """A reader also opens with "rw", which can roll back a killed write, and falls back to "ro"."""
        address = f"{self.path.as_uri()}?mode={mode}"
        try:
            with _in_transaction, closing(sqlite3.connect(address, 60, isolation_level=None, uri=True)) as database:
                database.executescript("PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
                database.execute("COMMIT")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorname", "SQLITE_ERROR").startswith(_DAMAGE):
                raise DamagedFileError(self.path, str(error)) from None
            raise StorageError(
                f"{self.path} cannot be used ({error}), and is as it was. Check its disk space and permissions."
            ) from error

    @contextmanager
    def reading(self) -> Iterator[tuple["Log", "Log"]]:
        """(states, feedback). No writer can commit meanwhile."""
        with self._transaction(write=False) as database:
            serialization.check_format(database.execute("PRAGMA user_version").fetchone()[0], self.path.parent)
            yield Log(self.path, database, "states"), Log(self.path, database, "feedback")

    def create(self, manifest: dict[str, Any], feedback: Sequence[Feedback]) -> str:
        """Replace all that is there. Returns the generation."""
        if self.exists() and not self._sound():
            self.path.unlink()
        with self._transaction(write=True, mode="rwc") as database:
            database.execute(f"PRAGMA user_version = {serialization.FORMAT}")
            for table in ("lengths", *_LOGS):
                database.execute(f"DROP TABLE IF EXISTS {table}")
            database.execute("CREATE TABLE lengths (states INTEGER NOT NULL, feedback INTEGER NOT NULL)")
            database.execute("INSERT INTO lengths VALUES (0, 0)")
            for table in _LOGS:
                database.execute(f"CREATE TABLE {table} (number INTEGER PRIMARY KEY, sha256 TEXT, value BLOB)")
            for pairs in feedback:
                Log(self.path, database, "feedback").append(pairs)
            return Log(self.path, database, "states").append(manifest)

    def _sound(self) -> bool:
        with contextlib.suppress(DamagedFileError), self._transaction(write=False) as database:
            return bool(database.execute("PRAGMA quick_check").fetchone()[0] == "ok")
        return False

    def switch(self, manifest: dict[str, Any]) -> str:
        """Replace the manifest and its changes. Returns the generation."""
        with self._transaction(write=True) as database:
            database.execute("DELETE FROM states")
            database.execute("UPDATE lengths SET states = 0")
            return Log(self.path, database, "states").append(manifest)

    def append(self, value: Change | Feedback) -> None:
        with self._transaction(write=True) as database:
            Log(self.path, database, "states" if isinstance(value, Change) else "feedback").append(value)


class Log:
    """A table of records numbered from 0, within one transaction. Its length is kept apart, so a lost end shows."""

    def __init__(self, path: Path, database: sqlite3.Connection, table: str) -> None:
        self._path, self._database, self._table = path, database, table
        found = database.execute(f"SELECT {table} FROM lengths").fetchall()
        if len(found) != 1 or not isinstance(found[0][0], int) or found[0][0] < 0:
            raise self._damaged()
        self.length: int = found[0][0]

    def _damaged(self) -> DamagedFileError:
        return DamagedFileError(self._path, f"a record of its {self._table} is lost or altered")

    def checksum(self, number: int) -> str:
        """Empty where there is no such record."""
        found = self._database.execute(f"SELECT sha256 FROM {self._table} WHERE number = ?", [number]).fetchone()
        return str(found[0]) if found else ""

    def read(self, start: int = 0) -> list[Any]:
        """The values from `start` on, verified."""
        query = f"SELECT number, sha256, value FROM {self._table} WHERE number >= ? ORDER BY number"
        rows, last = self._database.execute(query, [start]).fetchall(), self.checksum(start - 1)
        if start + len(rows) != self.length or (self._table == "states" and not self.length):
            raise self._damaged()
        for expected, (number, checksum, data) in enumerate(rows, start):
            if number != expected or not isinstance(data, bytes) or checksum != (last := _chain(last, data)):
                raise self._damaged()
        return [serialization.loads(data) for *_, data in rows]

    def append(self, value: Any) -> str:
        """Returns the new record's checksum."""
        data = serialization.dumps(value)
        if len(data) + 100 > self._database.getlimit(sqlite3.SQLITE_LIMIT_LENGTH):
            raise SimsearchError(
                f"This write takes {len(data):,} bytes, more than SQLite holds in one value. Send it in parts."
            )
        checksum = _chain(self.checksum(self.length - 1), data)
        self._database.execute(f"INSERT INTO {self._table} VALUES (?, ?, ?)", [self.length, checksum, data])
        self.length += 1
        self._database.execute(f"UPDATE lengths SET {self._table} = ?", [self.length])
        return checksum


def _chain(last: str, data: bytes) -> str:
    return hashlib.sha256(last.encode() + data).hexdigest()
