"""Checks on the arguments that several of `Collection`'s methods take."""

import os
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array
from simsearch.tables.values.cells import plain, text_of
from simsearch.tables.values.ids import id_array

_WHOLE = (int, np.integer)
PathLike = str | os.PathLike[str]


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, _WHOLE) or isinstance(value, bool) or value < least:
        raise SimsearchError(f"{name} must be a whole number of at least {least}, and cannot be {value!r}.")
    return int(value)


def as_ids(ids: Any) -> Array:
    """One id or several, as they were read: 3.0 is "3"."""
    if isinstance(ids, str | bytes) or not np.iterable(ids):
        ids = [ids]
    elif hasattr(ids, "to_pylist"):
        ids = ids.to_pylist()
    texts = [id if isinstance(id, str) else text_of(plain(id)) for id in ids]
    if any("\0" in id for id in texts):  # NumPy would drop one at the end, and find another item
        raise SimsearchError("An id cannot contain a NUL character.")
    return id_array(texts)


def numbered(start: int, count: int) -> Array:
    """Consecutive numbers as ids."""
    digits = len(str(start + count))
    return np.arange(start, start + count).astype(f"U{digits}")
