from __future__ import annotations

from dataclasses import dataclass, field, make_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pytest

from simsearch import SimsearchError
from simsearch.protocols import setting
from simsearch.registry.settings import configure, parse_assignments, settings_of

if TYPE_CHECKING:
    from numpy import ndarray


@dataclass(frozen=True)
class Plugin:
    accepts: str = "text"
    shared: ClassVar[int] = 1
    bare = 2.5
    fitted: ndarray | None = None
    _private: int = 0
    size: int = setting(3, "help", least=1)
    rate: float | None = setting(None, "help", above=0, most=1)
    loss: Literal["hinge", "logistic"] = "hinge"
    on_top: bool = False
    word: str = field(default_factory=str)
    loose: Any = 0.5
    either: int | float = 1


def test_settings_are_the_public_fields_of_a_simple_type():
    found = {name: each.type for name, each in settings_of(Plugin).items()}
    assert found == {
        "size": int,
        "rate": float,
        "loss": str,
        "on_top": bool,
        "word": str,
        "loose": float,
        "either": float,
    }


@pytest.mark.parametrize(
    ("key", "given", "value"),
    [
        ("size", "1e3", 1000),
        ("size", str(2**53 + 1), 2**53 + 1),
        ("rate", "1", 1.0),
        ("rate", "None", None),
        ("on-top", "Yes", True),
        ("word", "none", "none"),
        ("a.loss", "logistic", "logistic"),
    ],
)
def test_values_are_converted(key, given, value):
    found = getattr(configure({"a": Plugin}, {key: given})["a"], key.removeprefix("a.").replace("-", "_"))
    assert found == value and type(found) is type(value)


@pytest.mark.parametrize(
    ("key", "given", "message"),
    [
        *(("size", given, "a whole number, at least 1") for given in ("1.5", "0", True, None, "many", [1])),
        *(("rate", given, "above 0, at most 1") for given in ("0", "1.1", "nan")),
        ("loss", "square", "hinge or logistic"),
        ("on_top", "maybe", "true or false"),
        ("word", None, "text"),
        ("sise", "1", "Did you mean 'size'.*rate, loss"),
        ("b.size", "1", "a.size"),
        ("bare", "1", "annotate it in Plugin: `bare: float = 2.5`"),
    ],
)
def test_a_bad_setting_says_what_is_taken(key, given, message):
    with pytest.raises(SimsearchError, match=message):
        configure({"a": Plugin}, {key: given})


def test_a_shared_key_needs_its_prefix():
    with pytest.raises(SimsearchError, match=r"a\.size or b\.size"):
        configure({"a": Plugin, "b": Plugin}, {"size": 5})
    assert configure({"a": Plugin, "b": Plugin}, {"b.size": 5}) == {"a": Plugin(), "b": Plugin(size=5)}


def test_a_setting_without_a_default_is_asked_for():
    with pytest.raises(SimsearchError, match="'path': 'VALUE'"):
        configure({"a": make_dataclass("Needy", [("path", str)])}, {})


def test_assignments_split_at_the_first_equals_sign():
    assert parse_assignments([" a = b=c", "d="]) == {"a": "b=c", "d": ""}
    with pytest.raises(SimsearchError, match="NAME=VALUE"):
        parse_assignments(["a"])
