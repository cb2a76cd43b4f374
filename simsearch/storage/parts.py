"""Immutable files with checksums. Each is mapped when a state is read, and verified and decoded when first used."""

import mmap
import os
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import faiss
import numpy as np
import xxhash

from simsearch import serialization
from simsearch.errors import DamagedFileError, StorageError
from simsearch.serialization import storable

_Value = TypeVar("_Value")
PART_NAME = re.compile(r"[a-z]+-[0-9a-f]{32}\.(npz|faiss)")


@storable("file")
@dataclass(frozen=True)
class Record:
    name: str
    size: int
    xxh128: str
    """A whole file is verified before its first query, which SHA-256 would delay ten times as long."""


class Part(Generic[_Value]):
    """A value that may still be on disk."""

    def __init__(self, load: Callable[[], _Value], record: Record | None = None, folder: Path | None = None) -> None:
        self._load, self.record, self.folder, self.loaded = load, record, folder, False
        self.cache: dict[Any, Any] = {}
        """For what is worked out from the value."""
        self.mapping: mmap.mmap | None = None

    @classmethod
    def of(cls, value: _Value) -> "Part[_Value]":
        return cls(lambda: value)

    @property
    def value(self) -> _Value:
        if not self.loaded:
            self._value, self.loaded = self._load(), True
        return self._value

    def release(self) -> None:
        """Stop counting the file's pages as this process's memory. The value stays valid, and finds them again."""
        if self.mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            self.mapping.madvise(mmap.MADV_DONTNEED)


Keep = Callable[[str, Any], Part[Any]]
"""Takes a kind of part and its value, and puts it where it is to live."""


def keep_in_memory(kind: str, value: Any) -> Part[Any]:
    return Part.of(value)


def write_part(folder: Path, kind: str, value: Any) -> Part[Any]:
    """Write a new file and make it durable. The result is mapped from the file, so the value's memory can be freed."""
    path = folder / f"{kind}-{uuid.uuid4().hex}.{'faiss' if kind == 'index' else 'npz'}"
    with path.open("x+b") as file:
        if kind == "index":  # FAISS's own file writer misses a failure in its last write
            faiss.write_index(value, faiss.PyCallbackIOWriter(file.write))
        else:
            serialization.dump(value, file)
        file.flush()
        os.fsync(file.fileno())
        file.seek(0)
        digest = xxhash.xxh128()
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return open_part(folder, Record(path.name, path.stat().st_size, digest.hexdigest()), trusted=True)


def open_part(folder: Path, record: Record, trusted: bool = False) -> Part[Any]:
    """Map a file now, so that it stays readable even if a writer deletes it. A fault is raised on first use."""
    path, buffer, problem = folder / record.name, None, "its name is not one of ours"
    if PART_NAME.fullmatch(record.name):
        try:
            with path.open("rb") as file:
                buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (FileNotFoundError, ValueError):
            problem = "it is missing or empty"
        except OSError as error:
            raise StorageError(f"{path} cannot be read ({error.strerror}). Check its permissions.") from None

    def load() -> Any:
        if buffer is None:
            raise DamagedFileError(path, problem)
        if len(buffer) != record.size or not (trusted or xxhash.xxh128_hexdigest(buffer) == record.xxh128):
            raise DamagedFileError(path, "its checksum is not the one recorded")
        return _read_index(buffer) if path.suffix == ".faiss" else serialization.loads(buffer)

    part = Part(load, record, folder)
    part.mapping = buffer
    return part


def _read_index(buffer: mmap.mmap) -> Any:
    """The index uses the mapped pages in place, so processes share them."""
    data = np.frombuffer(buffer, np.uint8)
    reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data))
    index = faiss.read_index(reader)
    index.referenced_objects = [data, reader]
    return index
