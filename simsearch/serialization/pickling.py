"""Pickling through the stored format.

Such a pickle names only `simsearch.unpickle` and a public class, so it outlives any move of the code, and loads in
every later release as a folder does.
"""

import pkgutil
from collections.abc import Callable
from typing import Any

from simsearch.serialization.values import FORMAT, check_format, dumps, loads

Reduced = tuple[Callable[..., Any], tuple[int, bytes, str | None]]


def reduced(value: object, public_class: str | None = None) -> Reduced:
    """What a `__reduce__` returns. The copy is `value` itself, or what that class's `_from_stored` makes of it."""
    return unpickle, (FORMAT, dumps(value), public_class)


def unpickle(format: int, stored: bytes, public_class: str | None = None) -> Any:
    """Pickles of collections and models call this when they are loaded. Programs need not."""
    check_format(format, "The pickle")
    value = loads(stored)
    if public_class is None:
        return value
    return pkgutil.resolve_name(f"simsearch:{public_class}")._from_stored(value)


unpickle.__module__ = "simsearch"  # the path that pickle writes
