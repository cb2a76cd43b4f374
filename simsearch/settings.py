"""Routes `--set KEY=VALUE` to the dataclasses that have such a field, checked by type."""

import dataclasses
import math
import numbers
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from simsearch.errors import SimsearchError, unknown
from simsearch.registry import blaming

_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(
    default: Any, help: str, *, least: float | None = None, above: float | None = None, most: float | None = None
) -> Any:
    """Declare a dataclass field with its help and its range."""
    return dataclasses.field(default=default, metadata={"help": help, "least": least, "above": above, "most": most})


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
        words = {"least": "at least", "above": "above", "most": "at most"}
        bounds = [f"{word} {self.metadata[key]:g}" for key, word in words.items() if self.metadata.get(key) is not None]
        return ", ".join([_TYPE_NAMES[self.type], *bounds])

    def convert(self, given: object) -> Any:
        if self.optional and (given is None or (self.type is not str and str(given).lower() == "none")):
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
        if self.type is str:
            return str(given)
        if isinstance(given, bool) or not isinstance(given, str | numbers.Real):
            raise ValueError(given)
        number = float(given)
        if not math.isfinite(number) or (self.type is int and not number.is_integer()):
            raise ValueError(given)
        return self.type(number)

    def _allows(self, value: Any) -> bool:
        least, above, most = (self.metadata.get(key) for key in ("least", "above", "most"))
        return (
            (not self.choices or value in self.choices)
            and (least is None or value >= least)
            and (above is None or value > above)
            and (most is None or value <= most)
        )


def settings_of(cls: type) -> dict[str, Setting]:
    """A dataclass's settings: its public fields of a simple type. Other fields hold what it has fitted."""
    hints, found = typing.get_type_hints(cls), {}
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        options = typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)
        kind, *others = [option for option in options if option is not type(None)]
        choices = typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
        kind = type(choices[0]) if choices else kind
        if kind in _TYPE_NAMES and not others and field.init and not field.name.startswith("_"):
            found[field.name] = Setting(field.name, kind, choices, len(options) > 1, field.default, field.metadata)
    return found


def parse_assignments(assignments: Iterable[str], flag: str = "--set") -> dict[str, str]:
    """Read a repeated KEY=VALUE flag."""
    parsed = {}
    for assignment in assignments:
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
        owners = [owner for owner, settings in known.items() if name in settings and prefix in ("", owner)]
        if not owners:
            valid = [f"{owner}.{name}" if prefix else name for owner, settings in known.items() for name in settings]
            raise unknown("setting", key, dict.fromkeys(valid))
        if len(owners) > 1:
            spelt = " or ".join(f"{owner}.{name}" for owner in owners)
            raise SimsearchError(f"The setting {key!r} is ambiguous here. Write {spelt}.")
        values[owners[0]][name] = known[owners[0]][name].convert(value)
    return {prefix: _instantiate(cls, known[prefix], values[prefix]) for prefix, cls in classes.items()}


def _instantiate(cls: type, known: Mapping[str, Setting], values: Mapping[str, Any]) -> Any:
    for name, wanted in known.items():
        if wanted.default is dataclasses.MISSING and name not in values:
            raise SimsearchError(f"{cls.__name__} needs a setting: give --set {name}=VALUE ({wanted.expects}).")
    with blaming(object.__new__(cls)):
        return cls(**values)
