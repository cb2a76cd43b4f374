"""Whether the data may name files. A service's callers must not be able to make it open one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_allowed = ContextVar("paths_allowed", default=True)


@contextmanager
def refusing_paths() -> Iterator[None]:
    """Within this, in this thread, data that names a file is refused before the disk is touched.

    Use it around calls whose rows or queries come from strangers, who could otherwise name a picture on your machine.
    """
    token = _allowed.set(False)
    try:
        yield
    finally:
        _allowed.reset(token)


def paths_allowed() -> bool:
    return _allowed.get()
