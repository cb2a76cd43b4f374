"""Arrays of ids. NumPy pads every string of an array to the longest, so one long id must not set the width."""

from collections.abc import Sequence

import numpy as np

from simsearch.numeric.arrays import Array, objects

_WIDEST_PADDED = 64  # characters: a UUID or a SHA-256 fits
_BYTES_PER_CHARACTER = 4
_MAX_PADDED_CHARACTERS = 4_000_000  # 16 MB


def id_array(ids: Sequence[str] | Array) -> Array:
    """Padded strings, which can be mapped from a file, or Python's own strings if some id is long."""
    if isinstance(ids, np.ndarray):
        if ids.dtype.kind == "U" and ids.itemsize <= _WIDEST_PADDED * _BYTES_PER_CHARACTER:
            return ids
        ids = ids.tolist()
    if max(map(len, ids), default=0) > _WIDEST_PADDED:
        return objects(ids)
    return np.array(ids, dtype=str)


def padded_if_small(ids: Array) -> Array:
    """For answers, whose users expect an array of strings: long ids are padded too, unless that takes much memory."""
    if ids.dtype != object:
        return ids
    longest = max(map(len, ids.flat), default=0)
    if longest > _WIDEST_PADDED and longest * ids.size > _MAX_PADDED_CHARACTERS:
        return ids
    return ids.astype(str)
