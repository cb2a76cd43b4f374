"""The hooks. They only name their classes, so a plugin costs next to nothing until it is used."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pluggy

hookspec = pluggy.HookspecMarker("simsearch")
hookimpl = pluggy.HookimplMarker("simsearch")


@dataclass(frozen=True)
class Entry:
    """A name for users, and the class behind it: "module:Class", imported on first use, or the class itself.

    A command is a function, and not a class.
    """

    name: str
    target: str | Callable[..., object]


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


@hookspec
def simsearch_rerankers() -> Iterable[Entry] | None:
    """Offer classes that follow `protocols.Reranker`."""


@hookspec
def simsearch_exporters() -> Iterable[Entry] | None:
    """Offer classes that follow `protocols.Exporter`."""


@hookspec
def simsearch_commands() -> Iterable[Entry] | None:
    """Offer functions that Typer can make commands of."""
