"""An index as bytes, and back: FAISS's own form, or that of a plugin's structure."""

import io
from typing import TypeAlias

import faiss
import numpy as np

from simsearch.errors import SimsearchError, UnusableIndexError
from simsearch.numeric.arrays import Array
from simsearch.protocols import IndexKind, IndexStructure
from simsearch.registry.blame import blaming
from simsearch.registry.offers import Absent

Built: TypeAlias = faiss.Index | IndexStructure


def has_own_structure(kind: IndexKind) -> bool:
    return hasattr(kind, "load")


def to_bytes(kind: IndexKind, built: Built) -> Array:
    if not isinstance(built, faiss.Index):
        with blaming(kind):
            return np.frombuffer(built.save(), np.uint8)
    file = io.BytesIO()  # `faiss.serialize_index` would make two copies
    faiss.write_index(built, faiss.PyCallbackIOWriter(file.write))
    return np.frombuffer(file.getbuffer(), np.uint8)


def from_bytes(kind: IndexKind, data: Array) -> Built:
    """FAISS uses the bytes in place, so processes share the pages of a mapped file."""
    if isinstance(kind, Absent):
        raise UnusableIndexError(f"The index {kind.name!r} from {kind.distribution} is not available")
    try:
        with blaming(kind):
            return kind.load(data.data) if hasattr(kind, "load") else _faiss_index(data)
    except (SimsearchError, RuntimeError) as error:
        raise UnusableIndexError(f"A stored index does not load ({str(error).rstrip('.')})") from error


def _faiss_index(data: Array) -> faiss.Index:
    reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data))
    index = faiss.read_index(reader)
    index.referenced_objects = [data, reader]
    return index
