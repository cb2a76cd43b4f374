"""What every task needs. Values reach a worker in the stored format, so it loads plugins through its own registry."""

import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from simsearch import progress, serialization
from simsearch.errors import SimsearchError, StorageError, collecting_warnings, in_shell
from simsearch.storage.parts import Record, open_part

_Result = TypeVar("_Result")
_OPEN_MODELS = 4  # a worker may serve a few collections in turn


@dataclass(frozen=True)
class TaskResult(Generic[_Result]):
    """A task's result, and what it would have told the user, who does not see a worker's output."""

    result: _Result
    notes: list[str]
    warnings: list[str]


class _Notes(logging.Handler):
    """Collects those of the thread that made it, since a worker may run several tasks at once."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())


def run(task: Callable[..., _Result], shell: bool, *job: Any) -> TaskResult[_Result]:
    """`shell` says whether messages are for the command line."""
    notes = _Notes()
    with contextlib.ExitStack() as undo, collecting_warnings() as warnings:
        undo.callback(in_shell.reset, in_shell.set(shell))
        undo.callback(progress.logger.removeHandler, notes)
        progress.logger.addHandler(notes)
        progress.logger.setLevel(logging.INFO)
        return TaskResult(task(*job), notes.messages, warnings)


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


load_model = functools.lru_cache(_OPEN_MODELS)(load)


def loads(stored: bytes) -> Any:
    with named():
        return serialization.loads(stored)
