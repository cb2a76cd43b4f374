"""Turns a filter into conditions on a collection's typed columns.

syntax.py reads how a filter is written, conditions.py tests the rows of a shard, and filtered.py gathers the result.
"""

import json
import math
import numbers
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, option
from simsearch.filters.columns import stored_names
from simsearch.filters.conditions import ID, LABEL, ORDERS, AnyOf, Condition, Conditions, spellings_of, words_of
from simsearch.filters.filtered import count_in
from simsearch.filters.syntax import Either, FilterReader, Test, Where, is_single
from simsearch.numeric.arrays import cached
from simsearch.storage.shard import Shard
from simsearch.storage.state import State
from simsearch.tables import parse_date, parse_number
from simsearch.tables.given import is_code
from simsearch.tables.schema.digits import DIGITS
from simsearch.tables.schema.roles import MAX_ID, label_parts
from simsearch.tables.values import lists
from simsearch.tables.values.cells import category_of, is_long, is_missing, plain, shown, text_cell, text_of
from simsearch.tables.values.dates import zone_of
from simsearch.tables.values.numerals import EXACT, LOOKS_LIKE_CODE, loses_digits
from simsearch.tables.vector_columns import parse_vector

LABELLED = Condition(LABEL, "given", ())

_EXAMPLES = {"number": "1234.5", "date": "2024-12-31"}
_JOINED = re.compile(r"(\s(and|or)\s|[;&|]).*([=<>]|\s(in|contains|on|through)\s)", re.IGNORECASE)  # a=1 and b>2
_SEPARATOR = re.compile(r"\s*[,;|]\s*|\s+or\s+", re.IGNORECASE)
_ONE_BY_ONE = 'Put one value in quotes, or give each condition alone. For either: {"$or": [{"a": 1}, {"b": 2}]}.'
_HINTED_CHARACTERS = 200
_DAY = np.timedelta64(1, "D")


def parse_where(where: Where, state: State, *, removing: bool = False) -> Conditions:
    """The conditions of a filter; none if it sets none. When `removing`, likely slips are refused too."""
    if where is None:
        return ()
    parser = _Parser(state, removing)
    return parser.conditions(FilterReader(parser.columns).read(where))


class _Parser:
    """Gives each value of a filter the form in which its column holds it."""

    def __init__(self, state: State, removing: bool) -> None:
        schema = state.ranker.schema
        self._removing = removing
        self.schema = schema
        self.shards = state.shards
        self.columns = stored_names(schema)

    def conditions(self, tests: Iterable[Test | Either]) -> Conditions:
        found: list[Condition | AnyOf] = []
        for test in tests:
            if isinstance(test, Either):
                found.append(AnyOf(tuple(map(self.conditions, test.options))))
            else:
                found += self._conditions(test)
        return tuple(found)

    def _kind(self, name: str) -> str:
        """The column's type, or "id", "label" or "untyped"."""
        column = self.columns[name]
        return {ID: "id", LABEL: "label"}.get(column) or self.schema.types.get(column, "untyped")

    def _conditions(self, test: Test) -> Conditions:
        if self._removing and any(isinstance(value, str) and not value for value in test.values):
            raise _empty_value(test)
        kind = self._kind(test.name)
        is_equality = test.operator in ("=", "!=")
        if kind == "sparse" or (kind == "vector" and not is_equality):
            raise _cannot_compare(test, kind)
        if kind == "vector":
            return (self._vector_equality(test),)
        if is_equality:
            return (self._equality(test, kind),)
        value = _single(test.value, test.name)
        if test.operator == "contains":
            return (self._contains(test, kind, value),)
        bound = self._bound(test, kind, value)
        column = self.columns[test.name]
        if test.operator in ORDERS:
            return (Condition(column, test.operator, (bound,)),)
        if not isinstance(bound, np.datetime64):
            raise SimsearchError(f"{test.operator!r} compares a date with a day, such as {_EXAMPLES['date']}.")
        zone = zone_of(text_of(value))
        day = (bound + zone).astype("datetime64[D]").astype(bound.dtype) - zone
        before_next_day = Condition(column, "<", (day + _DAY,))
        if test.operator == "through":
            return (before_next_day,)
        return Condition(column, ">=", (day,)), before_next_day

    def _contains(self, test: Test, kind: str, value: object) -> Condition:
        column = self.columns[test.name]
        if kind in _EXAMPLES:
            raise _cannot_compare(test, kind)
        if self._removing and value is None:
            raise _empty_value(test)
        if kind == "tokens":
            condition = Condition(column, "=", (category_of(value),))
        else:
            condition = Condition(column, "contains", (_with_its_spaces(text_of(value)).casefold(),))
        if _is_joined(test) and not self._is_met(condition):
            raise SimsearchError(f"No cell of {shown(test.name)} contains {shown(value)}. {_ONE_BY_ONE}")
        return condition

    def _bound(self, test: Test, kind: str, value: object) -> float | np.datetime64:
        """What the cells are compared with by size."""
        if kind in _EXAMPLES:
            bound = _scalar(value, kind)
            if bound is None:
                raise _unreadable(test.name, kind, value)
            return bound
        bound = _scalar(value, "number")
        if bound is None:
            bound = _scalar(value, "date")
        if bound is None and kind == "label":
            raise _unreadable(test.name, "number", value)
        if bound is None or kind == "id" or (kind != "label" and self._has_only_words(test.name, bound)):
            raise _cannot_compare(test, kind)
        return bound

    def _has_only_words(self, name: str, bound: float | np.datetime64) -> bool:
        """Whether the column has text, and none of it is a number, or a date if the bound is one."""
        has_text = False
        for shard in self.shards:
            words = words_of(shard, name)
            if not np.isnan(words.read_like(bound)).all():
                return False
            has_text = has_text or bool(words.is_text.any())
        return has_text

    def _equality(self, test: Test, kind: str) -> Condition:
        if test.from_text and not is_single(test.value):
            self._question_members(test, kind)
        values = [_single(value, test.name) for value in test.values]
        column = self.columns[test.name]
        if kind == "id":
            ids = [text for text in map(text_of, values) if len(text) <= MAX_ID and "\0" not in text]
            condition = Condition(column, test.operator, tuple(ids))
        elif kind in _EXAMPLES:
            condition = self._scalar_equality(test, kind, values)
        else:
            keys = [key for value in values for key in self._keys(value, test.name, kind)]
            condition = Condition(column, test.operator, tuple(keys))
        spares = self._removing and test.operator == "!=" and bool(values)
        hint = self._other_reading(test, kind)
        if (hint or spares) and not self._is_held(condition):
            absent = f"No cell of {shown(test.name)} is {shown(test.value)}"
            if spares:
                advice = hint or "Check the spelling, or leave that condition out."
                raise SimsearchError(f"{absent}, so that condition would spare no item. Nothing was removed. {advice}")
            raise SimsearchError(f"{absent}. {hint}")
        return condition

    def _other_reading(self, test: Test, kind: str) -> str:
        """Advice, if a bare value reads as several conditions, or as a list of values that cells do have."""
        if _is_joined(test):
            return _ONE_BY_ONE
        hint = _list_hint(test)
        if hint and kind not in _EXAMPLES:
            members = Test(test.name, "=", list(filter(None, _SEPARATOR.split(test.value[:_HINTED_CHARACTERS]))))
            if not self._is_held(self._equality(members, kind)):
                return ""
        return hint

    def _question_members(self, test: Test, kind: str) -> None:
        """In `team in a,b and n>1`, the other members would hide that no cell is "b and n>1"."""
        for member in (replace(test, value=value) for value in test.values):
            if _is_joined(member):
                self._equality(member, kind)
                return

    def _is_held(self, condition: Condition) -> bool:
        return self._is_met(replace(condition, operator="="))

    def _is_met(self, condition: Condition) -> bool:
        return any(count_in(shard, (condition,)) for shard in self.shards)

    def _keys(self, value: object, name: str, kind: str) -> list[object]:
        """The keys of the cells that equal a value, in a column of words."""
        key = text_cell(value) if kind == "text" else category_of(value)
        if key is None or (self.schema.spellings.get(name) == DIGITS and is_missing(value)):
            return [None]
        keys: list[object] = [key]
        if kind == "tokens":
            items = lists.as_sequence(value, self.schema.all_list_forms)
            keys.append(lists.tokens_of(value, items, self.schema.spellings.get(name)) or None)
        elif kind == "label" and (spelling := self.schema.spellings.get(self.schema.label_column or "")):
            keys.append(tuple(dict.fromkeys(filter(None, map(category_of, label_parts(key, spelling))))))
        elif (number := self._number_meant(key, name)) is not None:
            keys.append(number)
        return keys

    def _number_meant(self, text: str, name: str) -> float | None:
        """19.90 finds the cells that were given as the number 19.9, unless some cell is that very text."""
        number = parse_number(text)
        if number is None or text == text_of(number) or is_code(text, verbatim=False):
            return None
        if any(text in words_of(shard, self.columns[name]) for shard in self.shards):
            return None
        return number

    def _vector_equality(self, test: Test) -> Condition:
        """The value is one vector or a list of them, each as numbers or as a file writes it."""
        given = test.values
        if given and all(isinstance(value, numbers.Real) for value in given):
            given = [given]
        vectors: list[tuple[float, ...] | None] = []
        spellings = []
        for value in given:
            value = _plain(value, test.name)
            spellings.append(text_of(value).strip())
            try:
                vector = parse_vector(value, self.schema.widths[test.name], advice="")
            except ValueError:
                if not self._is_spelled(test.name, spellings[-1]):
                    raise _cannot_compare(test, "vector") from None
            else:
                vectors.append(None if vector is None else tuple(vector.tolist()))
        return Condition(test.name, test.operator, tuple(vectors), tuple(filter(None, spellings)))

    def _scalar_equality(self, test: Test, kind: str, values: list[object]) -> Condition:
        """A value that some cell was given as finds those cells. Any other is read as a number or a date."""
        name = test.name
        typed: list[object] = []
        spellings = []
        for value in values:
            text = text_of(value).strip()
            if not text:
                typed.append(None)
                continue
            spellings.append(text)
            scalar = _scalar(value, kind)
            if _is_usual(text, scalar) or not self._is_spelled(name, text):
                typed += self._by_value(test, kind, value, scalar)
        condition = Condition(name, test.operator, tuple(typed), tuple(spellings), name in self.schema.verbatim)
        has_fraction = any(isinstance(value, float) and not value.is_integer() for value in typed)
        if has_fraction and condition.verbatim and name not in self.schema.codes and not self._is_held(condition):
            return replace(condition, verbatim=False)  # with no 3.1 in the column, its 3.10 is taken for that
        return condition

    def _by_value(self, test: Test, kind: str, value: object, scalar: float | np.datetime64 | None) -> list[object]:
        name = test.name
        if is_missing(value):
            return [None]
        if scalar is None:
            raise _unreadable(name, kind, value, _list_hint(test))
        if not is_code(value, name in self.schema.verbatim) or isinstance(value, bool):
            return [scalar]
        if is_long(value) or (isinstance(value, str) and loses_digits(value) and abs(float(scalar)) >= EXACT):
            if scalar == int(text_of(value)):
                return [scalar]
            return []
        if name in self.schema.codes:
            return []
        if not re.match(LOOKS_LIKE_CODE, text_of(value).strip()):  # 3.50 is a padded 3.5
            return [scalar]
        if self._is_held(Condition(name, "=", (scalar,))):
            raise SimsearchError(
                f"No cell of {shown(name)} is written {shown(value)}, which may be a code, but some are the number "
                f"{text_of(scalar)}. To find those, write {text_of(scalar)}."
            )
        return []

    def _is_spelled(self, name: str, text: str) -> bool:
        return any(text in _live_spellings(shard, name) for shard in self.shards)


def _live_spellings(shard: Shard, column: str) -> set[str]:
    given = spellings_of(shard, column)
    rows = slice(None) if shard.alive is None else shard.alive.rows
    return set() if given is None else cached(shard.cache, ("spellings", column), lambda: given.among(rows))


def _plain(value: object, name: str) -> object:
    try:
        return plain(value)
    except ValueError as error:
        raise SimsearchError(f"In the condition on {shown(name)}, {error}") from None


def _single(value: object, name: str) -> object:
    value = _plain(value, name)
    if isinstance(value, list):
        raise SimsearchError(f"The column {shown(name)} cannot be compared with {shown(value)}. Give a single value.")
    return value


def _scalar(value: Any, kind: str) -> float | np.datetime64 | None:
    """A value as a number or a date, or None if it is none."""
    if kind == "date":
        return parse_date(text_of(value))
    if isinstance(value, int | float) and not is_long(value):
        return float(value)
    return parse_number(text_of(value))


def _is_usual(text: str, scalar: float | np.datetime64 | None) -> bool:
    """Whether the text says no more than the typed value does."""
    if isinstance(scalar, np.datetime64):
        return re.search(r":\d\d[.,]\d{3}0*[1-9]", text) is None  # a column holds milliseconds
    return scalar is not None and math.isfinite(scalar) and text == text_of(scalar)


def _cannot_compare(test: Test, kind: str) -> SimsearchError:
    held = "holds words" if kind == "untyped" else f"is read as {kind}"
    return SimsearchError(
        f"The column {shown(test.name)} {held}, which {test.operator} cannot compare with {shown(test.value)}."
    )


def _unreadable(name: str, kind: str, value: object, hint: str = "") -> SimsearchError:
    return SimsearchError(
        f"The column {shown(name)} is compared as a {kind}, and {shown(value)} cannot be read as one. "
        f"Write it like {_EXAMPLES[kind]}. {hint}".rstrip()
    )


def _empty_value(test: Test) -> SimsearchError:
    return SimsearchError(
        f"The condition on {shown(test.name)} has an empty value, as from a variable that is not set. Nothing was "
        f"removed. If empty cells are meant, write the filter as JSON: {json.dumps({test.name: None})}"
    )


def _with_its_spaces(text: str) -> str:
    """As `text_cell` gives it, which would strip it but for the bars."""
    return (text_cell(f"|{text}|") or "")[1:-1]


def _list_hint(test: Test) -> str:
    """How to write COLUMN=a,b if it is meant as a list."""
    if not test.from_text or not is_single(test.value) or not _SEPARATOR.search(test.value[:_HINTED_CHARACTERS]):
        return ""
    words = "in" if test.operator == "=" else "not in"
    values = _SEPARATOR.sub(",", test.value[:100])
    return f"Put one value in quotes. For a list, write {option('--where', f'{test.name} {words} {values}')}"


def _is_joined(test: Test) -> bool:
    """Whether a bare value seems to go on with another condition, as in SQL."""
    return test.from_text and is_single(test.value) and bool(_JOINED.search(test.value[:_HINTED_CHARACTERS]))
