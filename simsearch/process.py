"""Settings of the whole process, which belong to the application and can only be borrowed."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Borrowed:
    """Of the threads that need a setting, the first one in changes it, and the last one out puts it back."""

    def __init__(self, change: Callable[[], Callable[[], object]]) -> None:
        """`change` returns the function that undoes it."""
        self._change = change
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may end a generator's use in the midst of another
        self._users = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._restore = self._change()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._restore()
