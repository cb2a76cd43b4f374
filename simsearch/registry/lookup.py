"""Finds plugins by kind and name. A broken plugin stops only those who ask for it."""

import functools
import importlib.metadata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pluggy

from simsearch.errors import SimsearchError, unknown
from simsearch.registry import builtin
from simsearch.registry.offers import KINDS, Absent, Entry, Offer

CORE = "simsearch"
IN_PROCESS = "simsearch.register"
"""Stands for the distribution of a plugin that was registered and not installed."""

PICTURE_ADVICE = "Comparing pictures needs a plugin. In your clone of simsearch, run: pip install ./plugins/pictures"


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
        offers = _offers(plugin, distribution)
        if not offers:
            raise SimsearchError("It offers nothing: mark its hooks with @simsearch.hookimpl, and return entries.")
        if distribution == IN_PROCESS:
            self._replace_registered(offers)
        self.offers += offers

    def _replace_registered(self, offers: list[Offer]) -> None:
        """Running a notebook's cell again replaces what it registered.

        It cannot take an installed name, since nothing short of a restart would undo that clash.
        """
        same_name = [old for new in offers for old in self.offers_of(new.kind, new.name)]
        for old in same_name:
            if old.distribution != IN_PROCESS:
                raise SimsearchError(f"There is already the {old}. Choose another name.")
        self.offers = [old for old in self.offers if old not in same_name]

    def add_installed(self) -> None:
        for point in importlib.metadata.entry_points(group="simsearch"):
            distribution = point.dist.name if point.dist else point.module
            try:
                self.add(point.load(), distribution)
            except (Exception, SystemExit) as error:
                self.failures.append(Failure(point.name, distribution, f"{type(error).__name__}: {error}"))

    def offers_of(self, kind: str, name: str | None = None) -> list[Offer]:
        return [offer for offer in self.offers if offer.kind == kind and name in (None, offer.name)]

    def names(self, kind: str) -> list[str]:
        return list(dict.fromkeys(offer.name for offer in self.offers_of(kind)))

    def find(self, kind: str, name: str, distribution: str | None = None) -> Offer:
        """Look up an entry. A stored model gives its `distribution`, so that another's plugin is not used for it."""
        found = self.offers_of(kind, name)
        if distribution not in (None, IN_PROCESS):
            installed = [offer for offer in found if offer.distribution == distribution]
            found = installed or [offer for offer in found if offer.distribution == IN_PROCESS]
        if len(found) == 1:
            return found[0]
        if found:
            owners = " and ".join(offer.distribution for offer in found)
            raise SimsearchError(f"The {kind} name {name!r} is taken twice, by {owners}. Uninstall or rename one.")
        raise SimsearchError(self._missing(kind, name, distribution) + self._broken)

    def _missing(self, kind: str, name: str, distribution: str | None) -> str:
        if (kind, name) == ("encoder", "picture") and distribution != IN_PROCESS:
            return PICTURE_ADVICE
        if distribution is None:
            return str(unknown(kind, name, self.names(kind)))
        fix = "Register it first" if distribution == IN_PROCESS else f"Install {distribution}"
        return f"This needs the {kind} {name!r} from {distribution}, which is missing. {fix}."

    def default_encoder(self, column_type: str) -> Any:
        """The encoder that is named after a column type: the core's own, if it has one."""
        is_built_in = any(offer.distribution == CORE for offer in self.offers_of("encoder", column_type))
        return self.load("encoder", column_type, CORE if is_built_in else None)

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
        """The entry that an instance's class is registered under. A command is given as its entry."""
        if isinstance(plugin, Offer):
            return plugin
        cls = type(plugin)
        if cls in self._loaded:
            return self._loaded[cls]
        targets = (cls, f"{cls.__module__}:{cls.__qualname__}")
        return next((offer for offer in self.offers if offer.target in targets), None)


def _offers(plugin: object, distribution: str) -> list[Offer]:
    manager = pluggy.PluginManager("simsearch")
    hookspec = pluggy.HookspecMarker("simsearch")
    manager.add_hookspecs(type("Hooks", (), {kind.hook: hookspec(lambda: None) for kind in KINDS.values()}))
    manager.register(plugin)
    manager.check_pending()
    offers = []
    for name, kind in KINDS.items():
        for returned in getattr(manager.hook, kind.hook)():
            entries = _entries(kind.hook, returned)
            offers += [Offer(name, entry.name, distribution, entry.target) for entry in entries]
    return offers


def _entries(hook: str, returned: object) -> list[Entry]:
    if isinstance(returned, Iterable):
        entries = list(returned)
        if all(map(_is_entry, entries)):
            return entries
    raise SimsearchError(f'{hook} must return a list of simsearch.Entry("name", "module:Class").')


def _is_entry(entry: object) -> bool:
    return isinstance(entry, Entry) and isinstance(entry.name, str) and entry.name != ""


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
    hooks = plugin
    if callable(plugin) and name.startswith("simsearch_"):
        hooks = type("Hooks", (), {name: staticmethod(plugin)})
    try:
        registry().add(hooks, IN_PROCESS)
    except Exception as error:
        raise SimsearchError(f"{name or plugin!r} cannot be registered. {error}") from error


def name_of(plugin: object) -> str:
    if isinstance(plugin, Absent):
        return plugin.name
    offer = registry().offer_of(plugin)
    return offer.name if offer else type(plugin).__name__
