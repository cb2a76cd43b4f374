"""Stores values as an uncompressed .npz: `value.json` and the .npy arrays that it points to.

Nothing is pickled, and no import path is read from a file. A dataclass is stored under its `@storable` tag or its
registry name, with its fields. Tags and field names are therefore part of the stored format.
"""

import dataclasses
import io
import json
import math
import struct
import zipfile
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

import numpy as np

from simsearch.arrays import Array, factorize, is_sparse, objects
from simsearch.errors import SimsearchError
from simsearch.registry import fault, registry

FORMAT = 1
_ALIGNMENT = 64
_LOCAL_HEADER = 30  # bytes of a zip member's header before its name
_ZIP64_EXTRA = 20

_Class = TypeVar("_Class", bound=type)
_classes: dict[str, Any] = {}
_tags: dict[type, str] = {}


def storable(tag: str) -> Callable[[_Class], _Class]:
    """Let one of the core's dataclasses be stored under `tag`."""

    def mark(cls: _Class) -> _Class:
        assert tag not in _classes, tag
        _classes[tag], _tags[cls] = cls, tag
        return cls

    return mark


def check_format(found: int, what: object) -> None:
    if found > FORMAT:
        raise SimsearchError(
            f"{what} has format {found}, and this simsearch reads up to format {FORMAT}. Upgrade simsearch to open it."
        )


def dump(value: Any, file: IO[bytes]) -> None:
    """Write to a seekable file."""
    arrays: list[Array] = []
    text = json.dumps(_flatten(value, arrays))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("value.json"), text)
        for number, array in enumerate(arrays):
            member = zipfile.ZipInfo(f"{number}.npy")
            # Padding aligns the data, so that BLAS and FAISS can use it straight from a memory map.
            padding = -(file.tell() + _LOCAL_HEADER + len(member.filename) + _ZIP64_EXTRA + 4) % _ALIGNMENT
            member.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, version=(1, 0), allow_pickle=False)


def dumps(value: Any) -> bytes:
    file = io.BytesIO()
    dump(value, file)
    return file.getvalue()


def loads(buffer: Any) -> Any:
    """Read from bytes or a memory map. Arrays are read-only views of it. The caller verifies its checksum first."""
    view = memoryview(buffer)
    with zipfile.ZipFile(_Reader(view)) as archive:
        tree = json.loads(archive.read("value.json"))
        offsets = {member.filename: member.header_offset for member in archive.infolist()}

    def array(number: int) -> Array:
        start = offsets[f"{number}.npy"]
        start += _LOCAL_HEADER + sum(struct.unpack_from("<HH", view, start + _LOCAL_HEADER - 4))
        header = _Reader(view[start:])
        np.lib.format.read_magic(header)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(header)
        flat = np.frombuffer(view, dtype, math.prod(shape), start + header.tell())  # refuses object arrays
        return flat.reshape(shape, order="F" if fortran else "C")

    return _restore(tree, array)


class _Reader(io.RawIOBase):
    """A file over a buffer. `io.BytesIO` would copy it."""

    def __init__(self, view: memoryview) -> None:
        self._view, self._position = view, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, len(self._view))[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = bytes(self._view[self._position : None if size < 0 else self._position + size])
        self._position += len(data)
        return data


def _flatten(value: Any, arrays: list[Array]) -> Any:
    """JSON for a value. A list stands for a tuple; every object has one key, which says what it is."""

    def each(values: Any) -> list[Any]:
        return [item if type(item) is str else _flatten(item, arrays) for item in values]

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return each(value)
    if isinstance(value, list):
        return {"list": each(value)}
    if isinstance(value, frozenset):
        return {"set": each(sorted(value))}
    if isinstance(value, Mapping):
        return {"map": [each(pair) for pair in value.items()]}
    if is_sparse(value):
        value = value.tocsr()
        return {"csr": each([value.data, value.indices, value.indptr, value.shape])}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            distinct, codes = factorize(value.ravel())
            return {"objects": [each(distinct), _flatten(codes.reshape(value.shape), arrays)]}
        number = next((number for number, known in enumerate(arrays) if known is value), len(arrays))
        arrays[number : number + 1] = [value]
        return {"array": number}
    offer = None if type(value) in _tags else registry().offer_of(value)
    if type(value) not in _tags and offer is None:
        raise SimsearchError(
            f"A {type(value).__name__} cannot be stored: use arrays, numbers, strings, lists and dicts."
        )
    try:
        fields = {f.name: _flatten(getattr(value, f.name), arrays) for f in dataclasses.fields(value) if f.init}
    except SimsearchError as error:
        if offer is None:
            raise
        raise fault(value, f"has a field that is not plain data. {error}".rstrip(".")) from None
    if offer is None:
        return {"core": [_tags[type(value)], fields]}
    return {"plugin": [offer.kind, offer.name, offer.distribution, fields]}


def _restore(tree: Any, array: Callable[[int], Array]) -> Any:
    def each(trees: list[Any]) -> tuple[Any, ...]:
        return tuple([item if type(item) is str else _restore(item, array) for item in trees])

    def fields(trees: dict[str, Any]) -> dict[str, Any]:
        return {name: _restore(item, array) for name, item in trees.items()}

    match tree:
        case list():
            return each(tree)
        case {"list": items}:
            return list(each(items))
        case {"set": items}:
            return frozenset(each(items))
        case {"map": pairs}:
            return dict(each(pairs))
        case {"array": number}:
            return array(number)
        case {"objects": [distinct, codes]}:
            return objects(each(distinct))[_restore(codes, array)]
        case {"csr": parts}:
            from scipy import sparse

            *data, shape = each(parts)
            return sparse.csr_array(tuple(data), shape=shape)
        case {"core": [tag, values]} if tag in _classes and set(values) <= set(_classes[tag].__dataclass_fields__):
            return _classes[tag](**fields(values))
        case {"plugin": [kind, name, distribution, values]}:
            cls, restored = registry().load(kind, name, distribution), fields(values)
            try:
                return cls(**restored)
            except TypeError as error:
                raise SimsearchError(
                    f"The {kind} {name!r} from {distribution} does not take what was stored for it ({error}). "
                    "Install the version that it was built with."
                ) from None
        case dict():
            raise SimsearchError(f"A stored value is of an unknown kind ({str(tree)[:60]}). Upgrade simsearch.")
    return tree
