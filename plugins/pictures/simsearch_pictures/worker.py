"""Runs functions in a second process, so that PyTorch and Pillow never touch the application's.

PyTorch brings its own OpenMP, which on macOS is known to crash beside FAISS's or LightGBM's. Loading a model also draws
from PyTorch's global generator, and what these libraries print can be silenced only for a whole process.
`multiprocessing` would import the application's script again, and cannot be used within Dask's workers.
"""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_LAST_WORDS = 500  # bytes of what a worker printed before it died


class _Worker:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl+C is for the application, which may still finish its requests
        )

    def ask(self, question: object) -> Any:
        assert self.process.stdin is not None and self.process.stdout is not None
        try:
            pickle.dump(question, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._log.seek(0)
            said = self._log.read()[-_LAST_WORDS:].decode(errors="replace").strip()
            cause = said or "The machine may have run out of memory."
            raise ChildProcessError(f"The process that reads pictures has stopped. {cause}") from None

    def stop(self) -> None:
        self.process.kill()
        with suppress(OSError), self._log, self.process:  # closes their files, and waits
            pass


# By the process that they belong to, since a fork must not share its parent's.
_workers: dict[int, _Worker] = {}
_turns: dict[int, threading.Lock] = {}


def call(function: Callable[..., _Result], *arguments: object) -> _Result:
    """`function(*arguments)`, in the worker. That starts at the first call, and again if it has died."""
    owner = os.getpid()
    with _turns.setdefault(owner, threading.Lock()):
        if owner not in _workers or _workers[owner].process.poll() is not None:
            _stop()
            _workers[owner] = _Worker()
        try:
            outcome: _Result | Exception = _workers[owner].ask((function, arguments))
        except BaseException:  # such as Ctrl+C: the next call must not get this one's answer
            _stop()
            raise
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


@atexit.register
def _stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        worker.stop()


def _serve() -> None:
    """Answers until the application is gone."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # or a library's print would garble an answer
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            outcome = function(*arguments)
        except Exception as error:
            outcome = error
        pickle.dump(outcome, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
