"""Errors that name the plugin at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from simsearch import progress
from simsearch.errors import SimsearchError
from simsearch.registry.lookup import CORE, registry


def fault(plugin: object, problem: str) -> SimsearchError:
    """The error for a plugin that broke its protocol, naming the plugin and its distribution."""
    culprit = registry().offer_of(plugin) or type(plugin).__name__
    return SimsearchError(f"The {culprit} {problem}.")


@contextmanager
def blaming(plugin: object, *passed_on: type[Exception]) -> Iterator[None]:
    """Name a third party's plugin in what it raises, but for `passed_on`. A bug in the core keeps its traceback."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (SimsearchError, MemoryError, *passed_on)):
            raise
        offer = registry().offer_of(plugin)
        if offer is None or offer.distribution == CORE:
            raise
        raise fault(plugin, f"failed: {type(error).__name__}: {error}") from error


@contextmanager
def left_out_if_broken(name: str) -> Iterator[None]:
    """A broken plugin must not stop a build that did not ask for it."""
    try:
        yield
    except SimsearchError as error:
        progress.note(f"{name!r} is left out of the comparison. {error}")
