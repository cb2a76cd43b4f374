"""Notes and progress from long work. The library only logs; a front decides what to show."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

logger = logging.getLogger("simsearch")
display: ContextVar[Display | None] = ContextVar("display", default=None)


def note(message: str) -> None:
    """Tell the user of a choice that was made for them."""
    logger.info("%s", message)


@contextmanager
def step(description: str, total: int | None = None, *, quiet: bool = False) -> Iterator[Advance]:
    """Mark a stretch of work. Call the yielded function with the units done since the last call."""
    show = display.get()
    if show is None or quiet:
        logger.debug("%s", description)
        yield lambda done: None
    else:
        with show(description, total) as advance:
            yield advance
