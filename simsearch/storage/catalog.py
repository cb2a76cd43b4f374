"""The SQLite catalogue: the manifest, the changes since, and the feedback. Every value carries its own checksum.

A connection lasts for one transaction, so none crosses a thread or a fork. The rollback journal, unlike WAL, leaves
one file at rest, which can be copied, or read from a read-only folder.
"""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from simsearch import serialization
from simsearch.errors import DamagedFileError, SimsearchError, StorageError
from simsearch.storage.state import Change, Feedback

_TABLES = {
    "head": "generation TEXT NOT NULL, changes INTEGER NOT NULL, feedback INTEGER NOT NULL",
    **dict.fromkeys(
        ("manifest", "changes", "feedback"), "number INTEGER PRIMARY KEY, sha256 BLOB NOT NULL, value BLOB NOT NULL"
    ),
}
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class Catalog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    @contextmanager
    def _transaction(self, mode: str, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(f"{self.path.as_uri()}?mode={mode}", 60, isolation_level=None, uri=True)
            ) as database:
                if begin == "IMMEDIATE":
                    database.execute("PRAGMA synchronous = EXTRA")
                database.execute(f"BEGIN {begin}")
                yield database
                database.execute("COMMIT")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorname", "SQLITE_ERROR").startswith(_DAMAGE):
                raise DamagedFileError(self.path, str(error)) from None
            raise StorageError(
                f"{self.path} cannot be used ({error}), and is as it was. Check its disk space and permissions."
            ) from error

    @contextmanager
    def reading(self) -> Iterator["Reader"]:
        with self._transaction(
            "rw", "DEFERRED"
        ) as database:  # "rw" can roll back a killed write, and falls back to "ro"
            serialization.check_format(database.execute("PRAGMA user_version").fetchone()[0], self.path.parent)
            yield Reader(self.path, database)

    def switch(self, generation: str, manifest: dict[str, Any], feedback: Sequence[Feedback] | None) -> None:
        if feedback is not None and self.exists() and not self._sound():
            self.path.unlink()
        with self._transaction("rwc", "IMMEDIATE") as database:
            if feedback is not None:
                for table, columns in _TABLES.items():
                    database.execute(f"DROP TABLE IF EXISTS {table}")
                    database.execute(f"CREATE TABLE {table} ({columns})")
                database.execute(f"PRAGMA user_version = {serialization.FORMAT}")
                database.execute("INSERT INTO head VALUES ('', 0, ?)", [len(feedback)])
                for number, pairs in enumerate(feedback, 1):
                    _insert(database, "feedback", number, pairs)
            database.execute("DELETE FROM changes")
            database.execute("DELETE FROM manifest")
            _insert(database, "manifest", 1, manifest)
            database.execute("UPDATE head SET generation = ?, changes = 0", [generation])

    def _sound(self) -> bool:
        with contextlib.suppress(DamagedFileError), self._transaction("rw", "DEFERRED") as database:
            return bool(database.execute("PRAGMA quick_check").fetchone()[0] == "ok")
        return False

    def append(self, change: Change, number: int) -> None:
        with self._transaction("rw", "IMMEDIATE") as database:
            _insert(database, "changes", number, change)
            database.execute("UPDATE head SET changes = ?", [number])

    def add_feedback(self, feedback: Feedback) -> None:
        with self._transaction("rw", "IMMEDIATE") as database:
            database.execute("UPDATE head SET feedback = feedback + 1")
            _insert(database, "feedback", database.execute("SELECT feedback FROM head").fetchone()[0], feedback)


def _insert(database: sqlite3.Connection, table: str, number: int, value: Any) -> None:
    data = serialization.dumps(value)
    if len(data) > database.getlimit(sqlite3.SQLITE_LIMIT_LENGTH):
        raise SimsearchError(
            f"This write takes {len(data):,} bytes, more than SQLite holds in one value. Send it in parts."
        )
    database.execute(f"INSERT INTO {table} VALUES (?, ?, ?)", [number, hashlib.sha256(data).digest(), data])


class Reader:
    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database = path, database
        found = database.execute("SELECT generation, changes, feedback FROM head").fetchall()
        if [tuple(map(type, row)) for row in found] != [(str, int, int)]:
            raise DamagedFileError(path, "its head record is lost")
        self._generation, self._changes, self._feedback = found[0]

    def position(self) -> tuple[str, int]:
        """(which manifest is current, how many changes follow it)."""
        return self._generation, self._changes

    def manifest(self) -> dict[str, Any]:
        return dict(self._values("manifest", 0, 1)[0])

    def changes(self, after: int, last: int) -> list[Change]:
        return self._values("changes", after, last)

    def feedback(self) -> list[Feedback]:
        return self._values("feedback", 0, self._feedback)

    def _values(self, table: str, after: int, last: int) -> list[Any]:
        rows = self._database.execute(
            f"SELECT sha256, value FROM {table} WHERE number > ? ORDER BY number", [after]
        ).fetchall()
        if len(rows) != last - after or any(
            not isinstance(data, bytes) or hashlib.sha256(data).digest() != sha for sha, data in rows
        ):
            raise DamagedFileError(self._path, f"a record of its {table} is lost or altered")
        return [serialization.loads(data) for _, data in rows]
