"""Reporting a write that has already been stored."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import simsearch
from simsearch.cli.output import complain, emit, say
from simsearch.errors import SimsearchError


@contextmanager
def after_storing() -> Iterator[None]:
    """A failure in here does not fail the command, since a script would then repeat a write that was made."""
    try:
        yield
        sys.stdout.flush()
    except (OSError, SimsearchError) as error:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        try:
            complain(f"warning: The change is stored, but its report could not be printed: {error}")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def report_change(items: "simsearch.Collection", sentence: str, facts: Mapping[str, Any], as_json: bool) -> None:
    """What was done to the items, and how many there are now."""
    with after_storing():
        if as_json:
            emit({**facts, "items": len(items)})
        else:
            say(f"{sentence} The collection has {len(items):,} items.")
