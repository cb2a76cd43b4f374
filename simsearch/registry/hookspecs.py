"""The five hooks. They only name classes, so loading a plugin costs next to nothing until it is used."""

from collections.abc import Iterable
from dataclasses import dataclass

import pluggy

hookspec = pluggy.HookspecMarker("simsearch")
hookimpl = pluggy.HookimplMarker("simsearch")


@dataclass(frozen=True)
class Entry:
    """A name for users, and the class behind it: "module:Class", imported on first use, or the class itself."""

    name: str
    target: str | type


@hookspec
def simsearch_similarities() -> Iterable[Entry] | None:
    """Offer classes that follow `protocols.Similarity`."""


@hookspec
def simsearch_learners() -> Iterable[Entry] | None:
    """Offer classes that follow `protocols.Learner`."""


@hookspec
def simsearch_encoders() -> Iterable[Entry] | None:
    """Offer classes that follow `protocols.Encoder`."""


@hookspec
def simsearch_indexes() -> Iterable[Entry] | None:
    """Offer classes that follow `protocols.IndexKind`."""


@hookspec
def simsearch_readers() -> Iterable[Entry] | None:
    """Offer classes that follow `protocols.Reader`."""
