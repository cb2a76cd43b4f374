"""A table of the catalogue: records whose checksums form a chain.

A record's checksum covers the checksum before it too, so the last one names the whole history.
"""

import hashlib
import sqlite3
from pathlib import Path
from typing import Any

from simsearch import serialization
from simsearch.errors import DamagedFileError, SimsearchError

_ROW_OVERHEAD = 100  # bytes: the number, the checksum and SQLite's own header


class Log:
    """Records numbered from 0, within one transaction. The length is stored apart, so that a lost end shows."""

    def __init__(self, path: Path, database: sqlite3.Connection, table: str) -> None:
        self._path = path
        self._database = database
        self._table = table
        match database.execute(f"SELECT {table} FROM lengths").fetchall():
            case [(int(length),)] if length >= 0:
                self.length: int = length
            case _:
                raise self.damaged()

    def damaged(self) -> DamagedFileError:
        return DamagedFileError(self._path, f"a record of its {self._table} is lost or altered")

    def checksum(self, number: int) -> str:
        """Empty where there is no such record."""
        query = f"SELECT sha256 FROM {self._table} WHERE number = ?"
        found = self._database.execute(query, [number]).fetchone()
        return str(found[0]) if found else ""

    def last_checksum(self) -> str:
        return self.checksum(self.length - 1)

    def read(self, start: int = 0) -> list[Any]:
        """The values from `start` on, verified."""
        query = f"SELECT number, sha256, value FROM {self._table} WHERE number >= ? ORDER BY number"
        rows = self._database.execute(query, [start]).fetchall()
        if [number for number, _, _ in rows] != list(range(start, start + len(rows))):
            raise self.damaged()
        if start + len(rows) != self.length:
            raise self.damaged()
        previous = self.checksum(start - 1)
        for _, checksum, data in rows:
            if not isinstance(data, bytes) or checksum != _chain(previous, data):
                raise self.damaged()
            previous = checksum
        return [serialization.loads(data) for _, _, data in rows]

    def append(self, value: object) -> None:
        data = serialization.dumps(value)
        if len(data) + _ROW_OVERHEAD > self._database.getlimit(sqlite3.SQLITE_LIMIT_LENGTH):
            raise SimsearchError(
                f"This write takes {len(data):,} bytes, more than SQLite holds in one value. Send it in parts."
            )
        row = [self.length, _chain(self.last_checksum(), data), data]
        self._database.execute(f"INSERT INTO {self._table} VALUES (?, ?, ?)", row)
        self._set_length(self.length + 1)

    def clear(self) -> None:
        self._database.execute(f"DELETE FROM {self._table}")
        self._set_length(0)

    def _set_length(self, length: int) -> None:
        self._database.execute(f"UPDATE lengths SET {self._table} = ?", [length])
        self.length = length


def _chain(previous: str, data: bytes) -> str:
    return hashlib.sha256(previous.encode() + data).hexdigest()
