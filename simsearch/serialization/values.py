"""Values as a JSON tree and arrays, and back.

Nothing is pickled, and no import path is read from a file. A dataclass is stored under its tag (tags.py) or its
registry name, with its fields. Tags and field names are therefore part of the stored format.
"""

import dataclasses
import io
import mmap
from collections.abc import Iterable, Mapping
from typing import IO, Any, TypeAlias

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array, factorize, is_sparse, not_none, objects
from simsearch.registry.blame import fault
from simsearch.registry.lookup import registry
from simsearch.registry.offers import Absent
from simsearch.serialization import tags
from simsearch.serialization.archive import Archive, write_archive
from simsearch.serialization.upgrade import DERIVED_TAGS, upgraded

FORMAT = 3

_SCATTERED_SHARE = 1 / 8  # an array with fewer cells filled is smaller as a list of those than as a code for each

Tree: TypeAlias = Any
"""JSON. A list stands for a tuple, and every object has one key, which says what it is."""


def check_format(found: int, what: object) -> None:
    if found > FORMAT:
        raise SimsearchError(
            f"{what} has format {found}, and this simsearch reads up to format {FORMAT}. Upgrade simsearch to open it."
        )


def dump(value: object, file: IO[bytes]) -> None:
    """Write to a seekable file."""
    flattener = _Flattener()
    tree = flattener.flatten(value)
    write_archive(tree, flattener.arrays, file)


def dumps(value: object) -> bytes:
    file = io.BytesIO()
    dump(value, file)
    return file.getvalue()


def loads(buffer: bytes | mmap.mmap) -> Any:
    """Arrays are read-only views of the buffer. The caller verifies its checksum first."""
    archive = Archive(buffer)
    return _restore(archive.tree, archive)


class _Flattener:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, int] = {}  # by identity, so that an array that comes twice is stored once

    def flatten(self, value: Any) -> Tree:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple):
            return self._each(value)
        if isinstance(value, list):
            return {"list": self._each(value)}
        if isinstance(value, frozenset):
            return {"set": self._each(sorted(value))}
        if isinstance(value, Mapping):
            return {"map": [self._each(pair) for pair in value.items()]}
        if is_sparse(value):
            matrix = value.tocsr()
            return {"csr": self._each([matrix.data, matrix.indices, matrix.indptr, matrix.shape])}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if (tag := tags.tag_of(value)) is not None:
            return {"core": [tag, self._fields(value)]}
        return self._plugin(value)

    def _each(self, values: Iterable[Any]) -> list[Tree]:
        return [item if type(item) is str else self.flatten(item) for item in values]  # most are strings

    def _array(self, array: Array) -> Tree:
        if array.dtype == object:
            return self._objects(array)
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self._numbers[id(array)]}

    def _objects(self, array: Array) -> Tree:
        types = set(map(type, array.flat))
        if np.ndarray in types:
            lengths = np.array([-1 if cell is None else len(cell) for cell in array], np.int64)
            cells = np.concatenate([cell for cell in array if cell is not None])
            return {"ragged": self._each([cells, lengths])}
        if array.ndim == 1 and type(None) in types:
            filled = np.flatnonzero(not_none(array))
            if len(filled) < _SCATTERED_SHARE * len(array):
                return {"scattered": [len(array), filled.tolist(), self._each(array[filled])]}
        if len(types & {bool, int, float}) > 1:  # True, 1 and 1.0 are equal, and must each come back as it was
            typed, codes = factorize((type(cell), cell) for cell in array.flat)
            distinct = objects(cell for _, cell in typed)
        else:
            distinct, codes = factorize(array.flat)
        return {"objects": [self._each(distinct), self._array(codes.reshape(array.shape))]}

    def _fields(self, value: Any) -> dict[str, Tree]:
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {name: self.flatten(getattr(value, name)) for name in names}

    def _plugin(self, value: object) -> Tree:
        if isinstance(value, Absent):
            fields = {name: self.flatten(field) for name, field in value.fields.items()}
            return {"plugin": [value.kind, value.name, value.distribution, fields]}
        offer = registry().offer_of(value)
        if offer is None:
            raise SimsearchError(
                f"A {type(value).__name__} cannot be stored: use arrays, numbers, strings, lists and dicts."
            )
        try:
            fields = self._fields(value)
        except SimsearchError as error:
            raise fault(value, f"has a field that is not plain data. {error}".rstrip(".")) from None
        return {"plugin": [offer.kind, offer.name, offer.distribution, fields]}


def _restore(tree: Tree, archive: Archive) -> Any:
    match tree:
        case list():
            return _restore_each(tree, archive)
        case {"list": items}:
            return list(_restore_each(items, archive))
        case {"set": items}:
            return frozenset(_restore_each(items, archive))
        case {"map": pairs}:
            return dict(_restore_each(pairs, archive))
        case {"array": number}:
            return archive.array(number)
        case {"objects": [distinct, codes]}:
            return objects(_restore_each(distinct, archive))[_restore(codes, archive)]
        case {"scattered": [length, places, cells]}:
            array = np.full(length, None)
            array[places] = objects(_restore_each(cells, archive))
            return array
        case {"ragged": parts}:
            return _restore_ragged(*_restore_each(parts, archive))
        case {"csr": parts}:
            from scipy import sparse

            *data, shape = _restore_each(parts, archive)
            return sparse.csr_array(tuple(data), shape=shape)
        case {"core": [tag, _]} if tag in DERIVED_TAGS:
            return None
        case {"core": [tag, fields]}:
            return _restore_core(*upgraded(tag, _restore_fields(fields, archive)))
        case {"plugin": ["index", name, distribution, fields]}:
            return _restore_index_kind(name, distribution, _restore_fields(fields, archive))
        case {"plugin": [kind, name, distribution, fields]}:
            return _restore_plugin(kind, name, distribution, _restore_fields(fields, archive))
        case dict():
            raise SimsearchError(f"A stored value is of an unknown kind ({str(tree)[:60]}). Upgrade simsearch.")
    return tree


def _restore_each(trees: list[Tree], archive: Archive) -> tuple[Any, ...]:
    return tuple([item if type(item) is str else _restore(item, archive) for item in trees])


def _restore_ragged(cells: Array, lengths: Array) -> Array:
    """An array of arrays, with None for the length -1."""
    ends = np.cumsum(np.maximum(lengths, 0))
    spans = zip(ends.tolist(), lengths.tolist(), strict=True)
    return objects(None if length < 0 else cells[end - length : end] for end, length in spans)


def _restore_fields(trees: dict[str, Tree], archive: Archive) -> dict[str, Any]:
    return {name: _restore(tree, archive) for name, tree in trees.items()}


def _restore_core(tag: str, stored: dict[str, Any]) -> Any:
    if tag not in tags.CLASSES:
        raise SimsearchError(f"A stored value is of an unknown kind ({tag[:60]}). Upgrade simsearch.")
    cls = tags.class_of(tag)
    if unknown := stored.keys() - {field.name for field in dataclasses.fields(cls)}:
        raise SimsearchError(f"A stored {tag} has the unknown field {min(unknown)!r}. Upgrade simsearch.")
    return cls(**stored)


def _restore_index_kind(name: str, distribution: str, stored: dict[str, Any]) -> Any:
    """An index can be made again, so a collection opens without its plugin."""
    try:
        return _restore_plugin("index", name, distribution, stored)
    except SimsearchError:
        return Absent("index", name, distribution, stored)


def _restore_plugin(kind: Any, name: str, distribution: str, stored: dict[str, Any]) -> Any:
    cls = registry().load(kind, name, distribution)
    try:
        return cls(**stored)
    except TypeError as error:
        raise SimsearchError(
            f"The {kind} {name!r} from {distribution} does not take what was stored for it ({error}). "
            "Install the version that it was built with."
        ) from None
