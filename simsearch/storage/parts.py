"""Immutable files with checksums. Each is opened when a state is read, and verified and decoded when first used."""

import errno
import hashlib
import mmap
import os
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import xxhash

from simsearch import serialization
from simsearch.errors import DamagedFileError, StorageError
from simsearch.files import sync_file

_Value = TypeVar("_Value")
PART_NAME = re.compile(r"[a-z]+-[0-9a-f]{32}\.(npz|bin|faiss)")
_LARGEST_UNMAPPED = 256 * 1024  # bytes; a mapping holds a file open, which is not worth it for so few

Contents = bytes | mmap.mmap


@dataclass(frozen=True)
class Record:
    name: str
    size: int
    xxh128: str
    """A whole file is verified before its first query, which SHA-256 would delay ten times as long."""
    format: int = serialization.FORMAT
    """That in which the file was written. Before format 3 it was not recorded, and counts as 2."""


class Part(Generic[_Value]):
    """A value that may still be on disk."""

    def __init__(self, load: Callable[[], _Value], record: Record | None = None, folder: Path | None = None) -> None:
        self._load = load
        self.record = record
        self.folder = folder
        self.loaded = False
        self.cache: dict[Any, Any] = {}
        """For what is worked out from the value."""
        self.mapping: mmap.mmap | None = None
        self.upgrade: Callable[[_Value], _Value] = lambda value: value

    @classmethod
    def of(cls, value: _Value) -> "Part[_Value]":
        return cls(lambda: value)

    @property
    def value(self) -> _Value:
        if not self.loaded:
            self._value = self.upgrade(self._load())
            self.loaded = True
        return self._value

    def release(self) -> None:
        """Stop counting the file's pages as this process's memory. The value stays valid, and finds them again."""
        if self.mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            self.mapping.madvise(mmap.MADV_DONTNEED)


WritePart = Callable[[str, Any], Part[Any]]
"""Takes a kind of part and its value, and puts it where it is to live."""


def in_memory(kind: str, value: Any) -> Part[Any]:
    return Part.of(value)


def write_part(folder: Path, kind: str, value: Any) -> Part[Any]:
    """Write a new file and make it durable. The result reads from the file, so the value's memory can be freed."""
    suffix = "bin" if kind == "index" else "npz"
    path = folder / f"{kind}-{uuid.uuid4().hex}.{suffix}"
    try:
        with path.open("x+b") as file:
            if kind == "index":
                file.write(value)
            else:
                serialization.dump(value, file)
            sync_file(file)
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            digest = hashlib.file_digest(file, xxhash.xxh128).hexdigest()
    except BaseException:
        with suppress(OSError):
            path.unlink()
        raise
    return open_part(folder, Record(path.name, size, digest), trusted=True)


def open_part(folder: Path, record: Record, trusted: bool = False) -> Part[Any]:
    """Open a file now, so that it stays readable even if a writer deletes it. Damage is raised on first use."""
    path = folder / record.name
    is_ours = PART_NAME.fullmatch(record.name)
    contents = _contents(path) if is_ours else b""

    def load() -> Any:
        if not is_ours:
            raise DamagedFileError(path, "its name is not one of ours")
        if not len(contents):
            raise DamagedFileError(path, "it is missing or empty")
        if len(contents) != record.size or not (trusted or xxhash.xxh128_hexdigest(contents) == record.xxh128):
            raise DamagedFileError(path, "its checksum is not the one recorded")
        if path.suffix != ".npz":  # an index, which its kind reads
            return np.frombuffer(contents, np.uint8)
        return serialization.loads(contents)

    part = Part(load, record, folder)
    if isinstance(contents, mmap.mmap):
        part.mapping = contents
    return part


def advice_on(error: OSError) -> str:
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return "Each shard holds a few files open: raise the limit with `ulimit -n`, or build with fewer shards."
    return "Check its disk space and permissions."


def _contents(path: Path) -> Contents:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size <= _LARGEST_UNMAPPED:
                return file.read()
            _make_room_to_map(file.fileno())
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise StorageError(f"{path} cannot be read ({error.strerror}). {advice_on(error)}") from None


def _make_room_to_map(descriptor: int) -> None:
    """macOS starts a process with a limit of 256 open files, which the process may raise.

    A mapping keeps a copy of the descriptor. A copy gets the lowest free number, which tells how many are in use.
    The file's own number does not, since each file takes over that of the last.
    """
    if sys.platform == "win32":
        return
    import resource

    in_use = os.dup(descriptor)
    os.close(in_use)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or 2 * in_use < soft:
        return
    wanted = 2 * soft if hard == resource.RLIM_INFINITY else min(2 * soft, hard)
    with suppress(OSError, ValueError):  # the open that then fails names the cause
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
