"""How a filter is written: as a dict, as JSON, or as COLUMN=VALUE. Nothing here knows a column's type."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from simsearch.errors import SimsearchError, unknown
from simsearch.tables.values.cells import shown

Where: TypeAlias = Mapping[str, Any] | str | Iterable[str | Mapping[str, Any]] | None
"""{"region": "north", "price": {"<": 20}}, or conditions as the command line spells them."""

SIGNS = ("==", "!=", "<=", ">=", "<", ">", "=")
WORDS = ("not in", "in", "contains", "on", "through")
MOST_CONDITIONS = 1000  # each is a pass over the rows; a list of values, however long, is one
MOST_SCANS = 50  # a `contains` reads every text, which costs as much as many other conditions
MOST_NESTING = 16

_SIGN = re.compile("|".join(SIGNS))
_WORD = re.compile(rf"\s({'|'.join(WORDS)})\s")
_QUOTED = r""""(?:[^"]|"")*+"|'(?:[^']|'')*+'"""
_MEMBER = re.compile(rf"""\s*+((?:{_QUOTED})\s*+|(?!")[^,]*+)(?=,|\Z)""")
_LONGEST_NAME = 1000
_SYNONYMS = {"==": "=", "in": "=", "not in": "!="}


@dataclass(frozen=True)
class Test:
    """One comparison, as it was written."""

    name: str
    operator: str
    value: Any
    from_text: bool = False
    """Whether it was written as on the command line, and not in quotes, so that it may hold more than a value."""

    @property
    def values(self) -> list[Any]:
        if is_single(self.value):
            return [self.value]
        return list(self.value)


@dataclass(frozen=True)
class Either:
    options: list[list["Test | Either"]]


class FilterReader:
    """Reads a filter into tests that must all hold."""

    def __init__(self, columns: Collection[str]) -> None:
        self._columns = columns
        self._folded: dict[str, list[str]] = {}
        self._conditions = 0
        self._scans = 0

    def read(self, where: object, depth: int = 0) -> list[Test | Either]:
        if depth > MOST_NESTING:
            raise SimsearchError(f"A filter can be nested {MOST_NESTING} deep at most. Flatten it.")
        if isinstance(where, Mapping):
            return [test for key, value in where.items() for test in self._entry(str(key), value, depth)]
        if isinstance(where, str):
            return self._text(where, depth)
        if is_single(where) or not isinstance(where, Iterable):
            raise _no_comparison(where)
        return [test for each in where for test in self.read(each, depth + 1)]

    def _entry(self, key: str, value: Any, depth: int) -> list[Test | Either]:
        if key in ("$and", "$or") and key not in self._columns:
            if is_single(value):
                raise SimsearchError(f'{key} takes a list of filters, as in {{"{key}": [{{"a": 1}}, {{"b": 2}}]}}.')
            self._count(key)
            options = [self.read(option, depth + 1) for option in value]
            if key == "$and":
                return [test for option in options for test in option]
            if not all(options):  # an option with no condition always holds
                return []
            return [Either(options)]
        comparisons = value if isinstance(value, Mapping) else {"=": value}
        return [self._test(key, operator, operand) for operator, operand in comparisons.items()]

    def _test(self, name: str, operator: Any, value: Any, from_text: bool = False) -> Test:
        column = self._column(name)
        if column is None:
            raise unknown("column to filter on named", name[:_LONGEST_NAME], self._columns)
        if operator not in SIGNS + WORDS:
            raise unknown("comparison", operator, SIGNS[1:] + WORDS)
        self._count(operator)
        if isinstance(value, Iterator):  # it is read more than once
            value = list(value)
        return Test(column, _SYNONYMS.get(operator, operator), value, from_text)

    def _count(self, operator: str) -> None:
        self._conditions += 1
        self._scans += operator == "contains"
        if self._conditions > MOST_CONDITIONS or self._scans > MOST_SCANS:
            raise SimsearchError(
                f"A filter has at most {MOST_CONDITIONS:,} conditions, {MOST_SCANS} of them with contains. "
                'Give many values of one column as a list: {"team": ["a", "b"]}.'
            )

    def _column(self, name: str) -> str | None:
        if name in self._columns:
            return name
        if not self._folded:
            for column in self._columns:
                self._folded.setdefault(column.casefold(), []).append(column)
        found = self._folded.get(name.casefold(), [])
        if len(found) == 1:
            return found[0]
        return None

    def _text(self, text: str, depth: int) -> list[Test | Either]:
        text = text.lstrip()
        head = text[:_LONGEST_NAME]
        signs = list(_SIGN.finditer(head))
        for sign in reversed(signs):  # a name may hold a sign itself, and the longest name wins
            name = text[: sign.start()].rstrip()
            if name in self._columns or (sign is signs[0] and self._column(name)):
                return [self._written(name, sign[0], text[sign.end() :])]
        for word in _WORD.finditer(head):
            name = text[: word.start()].rstrip()
            if self._column(name):
                return [self._written(name, word[1], text[word.end() :])]
        if text.startswith("{"):
            return self.read(_from_json(text), depth + 1)
        first = _SIGN.search(head) or _WORD.search(head)
        if first is None:
            raise _no_comparison(text)
        raise unknown("column to filter on named", text[: first.start()].rstrip(), self._columns)

    def _written(self, name: str, operator: str, operand: str) -> Test:
        value = operand.strip()
        if operator in ("in", "not in"):
            members = _listed(value)
            is_bare = not all(re.fullmatch(_QUOTED, member) for member in members)
            return self._test(name, operator, list(map(_unquoted, members)), from_text=is_bare)
        if re.fullmatch(_QUOTED, value):
            return self._test(name, operator, _unquoted(value))
        if operator == "contains" and value != operand:
            raise SimsearchError(
                f"It is not clear whether the spaces around {shown(value)} count. "
                f'Put the text in quotes, with them or without: {name} contains "{operand[:100]}"'
            )
        return self._test(name, operator, value, from_text=True)


def _no_comparison(condition: object) -> SimsearchError:
    return SimsearchError(
        f"The condition {shown(condition)} has no comparison. "
        "Write COLUMN=VALUE, or use one of: != < <= > >= in, not in, contains, on, through."
    )


def is_single(value: object) -> bool:
    return isinstance(value, str | bytes | Mapping) or not np.iterable(value)


def _listed(text: str) -> list[str]:
    """The members of a,b,"c, d", with or without brackets around them. They keep their quotes."""
    inner = text[1:-1] if text[:1] + text[-1:] in ("[]", "()") else text
    if text and not inner.strip():
        return []
    members = []
    start = 0
    while start <= len(inner):
        found = _MEMBER.match(inner, start)
        if found is None:
            raise SimsearchError(f'{shown(text)} is not a list of values. Write it like a,b,"c, d".')
        members.append(found[1].rstrip())
        start = found.end() + 1
    return members


def _unquoted(text: str) -> str:
    """Within quotes, two of them stand for one."""
    if not re.fullmatch(_QUOTED, text):
        return text
    return text[1:-1].replace(2 * text[0], text[0])


def _from_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", str(error)[:100])
        raise SimsearchError(
            f'The condition {shown(text)} is not valid JSON ({problem}). Write it like {{"team": ["a", "b"]}}.'
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would drop the first of two conditions on one column in silence."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key is repeated; join such conditions with $and")
    return found
