"""Routes `--set KEY=VALUE` to the dataclasses that have such a field, checked by type."""

import dataclasses
import inspect
import math
import numbers
import sys
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from simsearch.errors import SimsearchError, option, unknown
from simsearch.registry.blame import blaming
from simsearch.registry.lookup import registry

_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_BOUND_WORDS = {"least": "at least", "above": "above", "most": "at most"}


def setting(
    default: Any, help: str, *, least: float | None = None, above: float | None = None, most: float | None = None
) -> Any:
    """Declare a dataclass field with its help and its range. `least` and `most` are allowed values; `above` is not."""
    metadata = {"help": help, "least": least, "above": above, "most": most}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Setting:
    name: str
    type: type
    choices: tuple[Any, ...]
    optional: bool
    default: Any
    metadata: Mapping[str, Any]

    @property
    def expects(self) -> str:
        if self.choices:
            return " or ".join(map(str, self.choices))
        parts = [_TYPE_NAMES[self.type]]
        for key, word in _BOUND_WORDS.items():
            if (bound := self.metadata.get(key)) is not None:
                parts.append(f"{word} {bound:g}")
        return ", ".join(parts)

    def convert(self, given: object) -> Any:
        says_none = self.type is not str and str(given).lower() == "none"
        if self.optional and (given is None or says_none):
            return None
        try:
            value = self._cast(given)
            if self._allows(value):
                return value
        except (ValueError, KeyError, OverflowError):
            pass
        raise SimsearchError(f"The setting {self.name} cannot be {given!r}: it takes {self.expects}.")

    def _cast(self, given: Any) -> Any:
        if self.type is bool:
            return _WORDS[str(given).strip().lower()]
        if self.type is str and given is not None:
            return str(given)
        if isinstance(given, bool) or not isinstance(given, str | numbers.Real):
            raise ValueError(given)
        number = float(given)
        if not math.isfinite(number) or (self.type is int and not number.is_integer()):
            raise ValueError(given)
        if self.type is int and str(given).isdecimal():
            return int(str(given))  # a float would round a whole number past 2⁵³
        return self.type(number)

    def _allows(self, value: Any) -> bool:
        least = self.metadata.get("least")
        above = self.metadata.get("above")
        most = self.metadata.get("most")
        return (
            (not self.choices or value in self.choices)
            and (least is None or value >= least)
            and (above is None or value > above)
            and (most is None or value <= most)
        )


def settings_of(cls: type) -> dict[str, Setting]:
    """A dataclass's settings: its public fields of a simple type. Other fields hold what it has fitted."""
    found = {}
    for field in dataclasses.fields(cls):
        if not field.init or field.name.startswith("_") or field.name == "accepts":
            continue
        if described := _describe(field, _annotation(cls, field)):
            found[field.name] = described
    return found


def _describe(field: "dataclasses.Field[Any]", hint: Any) -> Setting | None:
    default = field.default
    if field.default_factory is not dataclasses.MISSING:
        default = field.default_factory()
    if hint in (Any, object):
        hint = type(default)
    options = [hint]
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        options = list(typing.get_args(hint))
    optional = type(None) in options or default is None
    kinds = [each for each in options if each is not type(None)]
    if kinds in ([int, float], [float, int]):
        kinds = [float]
    if len(kinds) != 1:
        return None
    (kind,) = kinds
    choices: tuple[Any, ...] = ()
    if typing.get_origin(kind) is Literal:
        choices = typing.get_args(kind)
        kind = type(choices[0])
    if kind not in _TYPE_NAMES:
        return None
    return Setting(field.name, kind, choices, optional, default, field.metadata)


def _annotation(cls: type, field: "dataclasses.Field[Any]") -> Any:
    """One field's type, or Any. Each is resolved alone, since another may name what only a type checker imports."""
    owner = next((base for base in cls.__mro__ if field.name in inspect.get_annotations(base)), cls)
    alone = types.SimpleNamespace(__annotations__={"type": field.type})
    names = vars(typing) | vars(sys.modules.get(owner.__module__, typing))
    try:
        return typing.get_type_hints(alone, names)["type"]
    except Exception:
        return Any


def parse_assignments(assignments: Iterable[str] | None, flag: str = "--set") -> dict[str, str]:
    """Read a repeated KEY=VALUE flag."""
    parsed = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not (equals and key.strip()):
            raise SimsearchError(f"{flag} {assignment!r} is not of the form NAME=VALUE.")
        parsed[key.strip()] = value.strip()
    return parsed


def configure(classes: Mapping[str, type], given: Mapping[str, object] | None) -> dict[str, Any]:
    """Make one instance of each class. `classes` maps a prefix, such as "learner", to the class that it reaches."""
    known = {prefix: settings_of(cls) for prefix, cls in classes.items()}
    values: dict[str, dict[str, Any]] = {prefix: {} for prefix in classes}
    for key, value in (given or {}).items():
        prefix, _, name = str(key).rpartition(".")
        name = name.replace("-", "_")
        owners = owners_of(str(key), classes)
        if not owners:
            error = unknown("setting", key, _valid_keys(known, prefixed=bool(prefix)))
            raise SimsearchError(f"{error}{_unannotated(name, classes)}")
        if len(owners) > 1:
            spellings = " or ".join(f"{owner}.{name}" for owner in owners)
            raise SimsearchError(f"The setting {key!r} is ambiguous here. Write {spellings}.")
        (owner,) = owners
        values[owner][name] = known[owner][name].convert(value)
    return {prefix: _instantiate(cls, known[prefix], values[prefix]) for prefix, cls in classes.items()}


def owners_of(key: str, classes: Mapping[str, type]) -> list[str]:
    """The prefixes of the classes that have this setting, which may itself bear a prefix."""
    prefix, _, name = key.rpartition(".")
    name = name.replace("-", "_")
    return [owner for owner, cls in classes.items() if prefix in ("", owner) and name in settings_of(cls)]


def instance_of(kind: str, name: str, settings: Mapping[str, object] | None) -> Any:
    """The plugin with this name, for a job in which no other plugin shares the settings."""
    return configure({kind: registry().load(kind, name)}, settings)[kind]


def _valid_keys(known: Mapping[str, Mapping[str, Setting]], prefixed: bool) -> list[str]:
    if prefixed:
        return [f"{owner}.{name}" for owner, settings in known.items() for name in settings]
    return list(dict.fromkeys(name for settings in known.values() for name in settings))


def _unannotated(name: str, classes: Mapping[str, type]) -> str:
    """A hint for the author who wrote `scale = 10.0`, which a dataclass does not take as a field."""
    for cls in classes.values():
        value = getattr(cls, name, None)
        if type(value) in (int, float, str) and name != "accepts" and not name.startswith("_"):
            return f" To make it one, annotate it in {cls.__name__}: `{name}: {type(value).__name__} = {value!r}`."
    return ""


def _instantiate(cls: type, known: Mapping[str, Setting], values: Mapping[str, Any]) -> Any:
    for name, wanted in known.items():
        if wanted.default is dataclasses.MISSING and name not in values:
            advice = option("--set", {name: "VALUE"})
            raise SimsearchError(f"{cls.__name__} needs a setting: give {advice} ({wanted.expects}).")
    with blaming(object.__new__(cls)):
        return cls(**values)
