"""Notes and progress from long work. The library only logs; a front decides what to show."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None, bool], AbstractContextManager[Advance]]
"""Takes the arguments of `step`. It may raise an error, at a step or an advance, to stop the work."""

logger = logging.getLogger("simsearch")
display: ContextVar[Display | None] = ContextVar("display", default=None)


def note(message: str) -> None:
    """Tell the user of a choice that was made for them."""
    logger.info("%s", message)


@contextmanager
def step(description: str, total: int | None = None, *, quiet: bool = False) -> Iterator[Advance]:
    """Mark a stretch of work. Call the yielded function with the units done since the last call.

    A `quiet` step is expected to be too short for a line in a terminal.
    """
    show = display.get()
    if show is None:
        logger.debug("%s", description)
        yield lambda done: None
    else:
        with show(description, total, quiet) as advance:
            yield advance
