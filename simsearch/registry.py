"""Finds plugins by kind and name. A broken plugin stops only those who ask for it."""

import dataclasses
import functools
import importlib
import importlib.metadata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import MemberDescriptorType as _Slot
from typing import Any

import pluggy

from simsearch import builtin, hookspecs
from simsearch.errors import SimsearchError, unknown

HOOKS = {
    "similarity": "simsearch_similarities",
    "learner": "simsearch_learners",
    "encoder": "simsearch_encoders",
    "index": "simsearch_indexes",
}
_REQUIRED = {
    "similarity": ("accepts", "pairwise"),
    "learner": ("fit",),
    "encoder": ("accepts", "fit", "encode"),
    "index": ("metrics", "build", "parameters"),
}
# The core reads these as switches, so a setting such as `unit = "km"` would silently change the results.
_SWITCHES = {
    "similarity": ("standardize", "distance", "costly", "sparse"),
    "encoder": ("standardize", "unit", "keep"),
    "index": ("rescore", "exact"),
}
CORE = "simsearch"
IN_PROCESS = "simsearch.register"


@dataclass(frozen=True)
class Offer:
    """One entry of one distribution."""

    kind: str
    name: str
    distribution: str
    target: str | type

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r} from {self.distribution}"

    def load(self) -> type:
        loaded: Any = self.target
        if isinstance(loaded, str):
            module, _, attribute = loaded.partition(":")
            try:
                loaded = getattr(importlib.import_module(module), attribute)
            except (Exception, SystemExit) as error:
                raise SimsearchError(f"The {self} failed to import ({error!r}). Mend or reinstall it.") from error
        if not (isinstance(loaded, type) and dataclasses.is_dataclass(loaded)):
            raise SimsearchError(f"The {self} is not a dataclass. Give it @dataclasses.dataclass(frozen=True).")
        members = {*dir(loaded), *(field.name for field in dataclasses.fields(loaded))}
        if missing := [name for name in _REQUIRED[self.kind] if name not in members]:
            raise SimsearchError(f"The {self} lacks {' and '.join(missing)}. See simsearch.protocols.")
        for name in _SWITCHES.get(self.kind, ()):
            if not isinstance(getattr(loaded, name, False), bool | property | functools.cached_property | _Slot):
                raise SimsearchError(f"The {self} has its own {name!r}, which simsearch reads as a switch. Rename it.")
        return loaded


@dataclass(frozen=True)
class Failure:
    """A plugin whose hooks could not be read."""

    name: str
    distribution: str
    error: str


class Registry:
    def __init__(self) -> None:
        self.offers: list[Offer] = []
        self.failures: list[Failure] = []
        self._loaded: dict[type, Offer] = {}

    def add(self, plugin: object, distribution: str) -> None:
        """Take in a module or object with hook implementations: all of its entries, or none."""
        manager = pluggy.PluginManager("simsearch")
        manager.add_hookspecs(hookspecs)
        manager.register(plugin)
        manager.check_pending()
        offers = [
            Offer(kind, entry.name, distribution, entry.target)
            for kind, hook in HOOKS.items()
            for returned in getattr(manager.hook, hook)()
            for entry in _entries(hook, returned)
        ]
        if not offers:
            raise SimsearchError("It offers nothing: mark its hooks with @simsearch.hookimpl, and return entries.")
        # Running a notebook's cell again replaces what it registered. It cannot take an installed name, since nothing
        # short of a restart would undo that clash.
        names = {(offer.kind, offer.name) for offer in offers if distribution == IN_PROCESS}
        namesakes = [old for old in self.offers if (old.kind, old.name) in names]
        if taken := [old for old in namesakes if old.distribution != IN_PROCESS]:
            raise SimsearchError(f"There is already the {taken[0]}. Choose another name.")
        self.offers = [old for old in self.offers if old not in namesakes] + offers

    def add_installed(self) -> None:
        for point in importlib.metadata.entry_points(group="simsearch"):
            distribution = point.dist.name if point.dist else point.module
            try:
                self.add(point.load(), distribution)
            except (Exception, SystemExit) as error:
                self.failures.append(Failure(point.name, distribution, f"{type(error).__name__}: {error}"))

    def names(self, kind: str) -> list[str]:
        return list(dict.fromkeys(offer.name for offer in self.offers if offer.kind == kind))

    def find(self, kind: str, name: str, distribution: str | None = None) -> Offer:
        """Look up an entry. A stored model gives its `distribution`, so that a later namesake cannot stand in."""
        found = [offer for offer in self.offers if (offer.kind, offer.name) == (kind, name)]
        if distribution not in (None, IN_PROCESS):
            found = [offer for offer in found if offer.distribution in (distribution, IN_PROCESS)]
            found = [offer for offer in found if offer.distribution == distribution] or found
        if len(found) == 1:
            return found[0]
        if found:
            owners = " and ".join(offer.distribution for offer in found)
            raise SimsearchError(f"The {kind} name {name!r} is taken twice, by {owners}. Uninstall or rename one.")
        broken = self._broken
        if distribution is None:
            raise SimsearchError(f"{unknown(kind, name, self.names(kind))}{broken}")
        fix = "Register it first" if distribution == IN_PROCESS else f"Install {distribution}"
        raise SimsearchError(f"This needs the {kind} {name!r} from {distribution}, which is missing. {fix}.{broken}")

    def named(self, name: str) -> list[Offer]:
        """The entries of every kind with this name: at least one."""
        if found := [offer for offer in self.offers if offer.name == name]:
            return found
        known = dict.fromkeys(offer.name for offer in self.offers)
        raise SimsearchError(f"{unknown('plugin', name, known)}{self._broken}")

    @property
    def _broken(self) -> str:
        return "".join(f" The plugin {bad.distribution} failed to load ({bad.error})." for bad in self.failures)

    def load(self, kind: str, name: str, distribution: str | None = None) -> Any:
        """The class behind a name."""
        offer = self.find(kind, name, distribution)
        loaded = offer.load()
        self._loaded[loaded] = offer
        return loaded

    def offer_of(self, plugin: object) -> Offer | None:
        """The entry that an instance's class is registered under."""
        cls = type(plugin)
        targets = (cls, f"{cls.__module__}:{cls.__qualname__}")
        return self._loaded.get(cls) or next((offer for offer in self.offers if offer.target in targets), None)


def _entries(hook: str, returned: object) -> list[hookspecs.Entry]:
    entries: list[Any] = list(returned) if isinstance(returned, Iterable) else [None]
    if not all(isinstance(entry, hookspecs.Entry) and isinstance(entry.name, str) and entry.name for entry in entries):
        raise SimsearchError(f'{hook} must return a list of simsearch.Entry("name", "module:Class").')
    return entries


@functools.cache
def registry() -> Registry:
    """This process's registry: the built-ins, then whatever is installed."""
    found = Registry()
    found.add(builtin, CORE)
    found.add_installed()
    return found


def register(plugin: object) -> None:
    """Register, for this process, a module or object whose hooks are marked with `@simsearch.hookimpl`.

    A single hook function will do too.
    """
    name = getattr(plugin, "__name__", "")
    holder = (
        type("Hooks", (), {name: staticmethod(plugin)})
        if callable(plugin) and name.startswith("simsearch_")
        else plugin
    )
    try:
        registry().add(holder, IN_PROCESS)
    except Exception as error:
        raise SimsearchError(f"{name or plugin!r} cannot be registered. {error}") from error


def name_of(plugin: object) -> str:
    offer = registry().offer_of(plugin)
    return offer.name if offer else type(plugin).__name__


def fault(plugin: object, problem: str) -> SimsearchError:
    """The error for a plugin that broke its protocol, naming the plugin and its distribution."""
    return SimsearchError(f"The {registry().offer_of(plugin) or type(plugin).__name__} {problem}.")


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
