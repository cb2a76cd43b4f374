"""Errors that name the plugin at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from simsearch.errors import SimsearchError
from simsearch.registry.lookup import CORE, registry


def fault(plugin: object, problem: str) -> SimsearchError:
    """The error for a plugin that broke its protocol, naming the plugin and its distribution."""
    culprit = registry().offer_of(plugin) or type(plugin).__name__
    return SimsearchError(f"The {culprit} {problem}.")


@contextmanager
def blaming(plugin: object) -> Iterator[None]:
    """Name a third party's plugin in whatever it raises. A fault in the core stays what it is."""
    try:
        yield
    except (SimsearchError, MemoryError):
        raise
    except Exception as error:
        offer = registry().offer_of(plugin)
        if offer is None or offer.distribution == CORE:
            raise
        raise fault(plugin, f"failed: {type(error).__name__}: {error}") from error
