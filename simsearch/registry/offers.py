"""The kinds of plugin with their hooks, and what a hook offers: how it is loaded, and what it must have.

A hook only names its classes, so a plugin costs next to nothing until it is used.
"""

import dataclasses
import functools
import importlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MemberDescriptorType
from typing import Any

import pluggy

from simsearch.errors import SimsearchError

hookimpl = pluggy.HookimplMarker("simsearch")


@dataclass(frozen=True)
class Entry:
    """A name for users, and the class behind it: "module:Class", imported on first use, or the class itself.

    A command is a function, and not a class.
    """

    name: str
    target: str | Callable[..., object]


@dataclass(frozen=True)
class Kind:
    hook: str
    """It takes no arguments, and returns a list of entries."""
    required: tuple[str, ...]
    switches: tuple[str, ...] = ()
    """What the core reads as true or false, so a setting such as `unit = "km"` would change the results."""


KINDS = {
    "similarity": Kind(
        "simsearch_similarities", ("accepts", "pairwise"), ("standardize", "distance", "costly", "sparse")
    ),
    "learner": Kind("simsearch_learners", ("fit",)),
    "encoder": Kind("simsearch_encoders", ("accepts", "fit", "encode"), ("standardize", "unit", "costly")),
    "index": Kind("simsearch_indexes", ("metrics", "build"), ("rescore", "exact")),
    "reader": Kind("simsearch_readers", ("suffixes", "read")),
    "reranker": Kind("simsearch_rerankers", ("rescore",)),
    "exporter": Kind("simsearch_exporters", ("export",), ("remote", "force")),
    "command": Kind("simsearch_commands", ()),
}

_SWITCH_TYPES = (bool, property, functools.cached_property, MemberDescriptorType)  # the last is a slot


@dataclass(frozen=True)
class Offer:
    """One entry of one distribution."""

    kind: str
    name: str
    distribution: str
    target: str | Callable[..., object]

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r} from {self.distribution}"

    def load(self) -> Any:
        """The class, or a command's function."""
        loaded = self._import(self.target) if isinstance(self.target, str) else self.target
        if self.kind != "command":
            self._check_class(loaded)
        elif not inspect.isfunction(loaded):
            raise SimsearchError(f'The {self} is not a function. Name one, as in "module:function".')
        return loaded

    def _check_class(self, loaded: object) -> None:
        if not (isinstance(loaded, type) and dataclasses.is_dataclass(loaded)):
            raise SimsearchError(f"The {self} is not a dataclass. Give it @dataclasses.dataclass(frozen=True).")
        kind = KINDS[self.kind]
        members = {*dir(loaded), *(field.name for field in dataclasses.fields(loaded))}
        if missing := [name for name in kind.required if name not in members]:
            raise SimsearchError(f"The {self} lacks {' and '.join(missing)}. See simsearch.protocols.")
        for name in kind.switches:
            if not isinstance(getattr(loaded, name, False), _SWITCH_TYPES):
                raise SimsearchError(f"The {self} has its own {name!r}, which simsearch reads as a switch. Rename it.")
        if self.kind == "reader":
            self._check_claims(loaded)

    def _import(self, target: str) -> Any:
        module, _, attribute = target.partition(":")
        try:
            return getattr(importlib.import_module(module), attribute)
        except (Exception, SystemExit) as error:
            raise SimsearchError(f"The {self} failed to import ({error!r}). Fix or reinstall it.") from error

    def _check_claims(self, reader: type) -> None:
        """A bare string would be taken letter by letter, and the reader would claim other formats' files."""
        suffixes = getattr(reader, "suffixes", None)
        if not _all_are(suffixes, str) or not all(suffix.startswith(".") for suffix in suffixes or ()):
            raise SimsearchError(f'The {self} must give its suffixes as a tuple, such as (".fasta",).')
        if not _all_are(getattr(reader, "signatures", ()), bytes):
            raise SimsearchError(f'The {self} must give its signatures as a tuple, such as (b"GIF8",).')


@dataclass(frozen=True)
class Absent:
    """Stands for a stored plugin that cannot be loaded, and is stored again as it was."""

    kind: str
    name: str
    distribution: str
    fields: Mapping[str, Any]


def _all_are(values: object, kind: type) -> bool:
    return isinstance(values, tuple | list | set | frozenset) and all(isinstance(each, kind) for each in values)
