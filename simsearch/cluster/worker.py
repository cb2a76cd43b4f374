"""What every task needs. Values reach a worker in the stored format, so it loads plugins through its own registry."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simsearch import serialization
from simsearch.errors import SimsearchError, StorageError
from simsearch.storage.parts import Record, open_part


@contextlib.contextmanager
def named() -> Iterator[None]:
    """Name this worker in an error that is its own, such as a missing plugin."""
    try:
        yield
    except StorageError:
        raise
    except SimsearchError as error:
        from distributed import get_worker

        raise SimsearchError(f"On the worker {get_worker().address}: {error}") from None


def check_shared(path: Path) -> None:
    if not path.exists():
        with named():
            raise SimsearchError(f"There is no {path}. Mount it on every worker, at that same path.")


def load(folder: Path, record: Record) -> Any:
    check_shared(folder)
    with named():
        return open_part(folder, record).value


load_model = functools.lru_cache(4)(load)


def loads(stored: bytes) -> Any:
    with named():
        return serialization.loads(stored)
