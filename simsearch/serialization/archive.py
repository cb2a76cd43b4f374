"""The container of a stored value: an uncompressed .npz of `value.json` and the .npy arrays that it points to."""

import io
import json
import math
import mmap
import os
import struct
import zipfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from simsearch.numeric.arrays import Array

_ALIGNMENT = 64  # bytes, so that BLAS and FAISS can use an array straight from a memory map
_LOCAL_HEADER = 30  # bytes of a zip member's header before its name
_ZIP64_EXTRA = 20
_PADDING_FIELD = 0xD935  # the extra field that zip tools know as padding
_TWO_SHORTS = struct.Struct("<HH")


def write_archive(tree: Any, arrays: Sequence[Array], file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("value.json"), json.dumps(tree))
        for number, array in enumerate(arrays):
            member = zipfile.ZipInfo(f"{number}.npy")
            header = _LOCAL_HEADER + len(member.filename) + _ZIP64_EXTRA + _TWO_SHORTS.size
            padding = -(file.tell() + header) % _ALIGNMENT
            member.extra = _TWO_SHORTS.pack(_PADDING_FIELD, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, version=(1, 0), allow_pickle=False)


class Archive:
    """One that is being read. Its arrays are read-only views of the buffer."""

    def __init__(self, buffer: bytes | mmap.mmap) -> None:
        self._view = memoryview(buffer)
        with zipfile.ZipFile(_Reader(self._view)) as archive:
            self.tree = json.loads(archive.read("value.json"))
            self._offsets = {member.filename: member.header_offset for member in archive.infolist()}

    def array(self, number: int) -> Array:
        header_end = self._offsets[f"{number}.npy"] + _LOCAL_HEADER
        name_length, extra_length = _TWO_SHORTS.unpack_from(self._view, header_end - _TWO_SHORTS.size)
        start = header_end + name_length + extra_length
        file = _Reader(self._view[start:])
        np.lib.format.read_magic(file)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        flat = np.frombuffer(self._view, dtype, math.prod(shape), start + file.tell())  # refuses object arrays
        return flat.reshape(shape, order="F" if fortran else "C")


class _Reader(io.RawIOBase):
    """A file over a buffer. `io.BytesIO` would copy it."""

    def __init__(self, view: memoryview) -> None:
        self._view = view
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: len(self._view)}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = None if size < 0 else self._position + size
        data = bytes(self._view[self._position : end])
        self._position += len(data)
        return data
