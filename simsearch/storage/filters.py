"""Conditions on stored columns. They are evaluated on arrays, and never become SQL."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from simsearch.arrays import Array, factorize, objects
from simsearch.errors import SimsearchError, unknown
from simsearch.index.searcher import Selection
from simsearch.storage.shard import Shard
from simsearch.tables import Schema, parse_date, parse_number
from simsearch.tables.cells import is_long, plain, shown, text_of
from simsearch.tables.conversion import category_of, is_missing, text_cell

Where: TypeAlias = Mapping[str, Any] | Iterable[str] | None
"""{"region": "north", "price": {"<": 20}}, or conditions as the command line spells them."""

ID, LABEL = "\0id", "\0label"
_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_OPERATORS = ("!=", *_ORDERS, "=")
_CACHED_FILTERS = 16


@dataclass(frozen=True)
class Condition:
    column: str
    operator: str
    values: tuple[Any, ...]
    """A cell equals any of them, or differs from all. None stands for an empty cell."""


LABELLED = Condition(LABEL, "!=", (None,))


def parse_where(where: Where, schema: Schema) -> tuple[Condition, ...]:
    if where is None:
        return ()
    columns = {"id": ID, "label": LABEL} | {name: name for name in schema.types}
    columns |= {name: role for name, role in ((schema.id_column, ID), (schema.label_column, LABEL)) if name}
    if isinstance(where, Mapping):
        tests = [(name, test if isinstance(test, Mapping) else {"=": test}) for name, test in where.items()]
        given = [(str(name), sign, value) for name, test in tests for sign, value in test.items()]
    else:
        given = [_split(text, columns) for text in ([where] if _is_single(where) else where)]
    conditions = []
    for name, sign, value in given:
        matches = [name] if name in columns else [known for known in columns if known.casefold() == name.casefold()]
        if len(matches) != 1:
            raise unknown("column to filter on named", name, columns)
        if sign not in (*_OPERATORS, "=="):
            raise unknown("comparison", sign, _OPERATORS)
        column = columns[matches[0]]
        kind = "id" if column == ID else schema.types.get(column, "number" if sign in _ORDERS else "category")
        several = sign not in _ORDERS and not _is_single(value)
        values = tuple(_typed(each, kind, name, sign) for each in (value if several else [value]))
        conditions.append(Condition(column, "=" if sign == "==" else sign, values))
    return tuple(conditions)


def _is_single(value: Any) -> bool:
    return isinstance(value, str | bytes | Mapping) or not np.iterable(value)


def _split(text: object, columns: Iterable[str]) -> tuple[str, str, str]:
    signs = "|".join(("==", *_OPERATORS))
    odd_names = "".join(
        f"{re.escape(name)}|" for name in sorted(columns, key=len, reverse=True) if re.search(signs, name)
    )
    found = re.fullmatch(rf"\s*({odd_names}.*?)\s*({signs})\s*(.*?)\s*", str(text), re.DOTALL)
    if not found:
        raise SimsearchError(f"The condition {text!r} has no comparison. Write COLUMN=VALUE, or use != < <= > >=.")
    return found[1], found[2], found[3]


def _typed(value: Any, kind: str, name: str, sign: str) -> Any:
    """The value as a cell of that kind would hold it."""
    if kind == "vector" or (sign in _ORDERS and kind not in ("number", "date")):
        raise SimsearchError(f"The column {name!r} is read as {kind}, which {sign} cannot compare.")
    try:
        value = plain(value)
    except ValueError as error:
        raise SimsearchError(f"In the condition on {name!r}, {error}") from None
    if isinstance(value, dict | list):
        raise SimsearchError(f"The column {name!r} cannot be compared with {shown(value)}. Give a single value.")
    if kind == "id":
        return text_of(value)
    if kind not in ("number", "date"):
        return text_cell(value) if kind == "text" else category_of(value)
    if sign not in _ORDERS and is_missing(value):
        return None
    if kind == "number" and (isinstance(value, float) or (isinstance(value, int) and not is_long(value))):
        return float(value)
    typed = parse_date(text_of(value)) if kind == "date" else parse_number(text_of(value))
    if typed is None:
        example = "2024-12-31" if kind == "date" else "1234.5"
        raise SimsearchError(
            f"The column {name!r} is compared as a {kind}, and {shown(value)} cannot be read as one. "
            f"Write it like {example}."
        )
    return typed


def select(shard: Shard, conditions: tuple[Condition, ...]) -> Selection | None:
    """The shard's live rows that meet every condition, or None if that is all of them."""
    if not conditions:
        return shard.alive
    cache = shard.cache.setdefault("filters", {})
    selection: Selection | None = cache.get(conditions)
    if selection is None:
        masks = [_test(shard, condition) for condition in conditions] + ([shard.alive.mask] if shard.alive else [])
        if len(cache) >= _CACHED_FILTERS:
            cache.clear()
        selection = cache[conditions] = Selection(np.logical_and.reduce(masks))
    return None if selection.count == shard.count else selection


def _test(shard: Shard, condition: Condition) -> Array:
    sign, values = condition.operator, condition.values
    if condition.column == LABEL:
        items, cache = shard.items.value, shard.items.cache
        if LABEL not in cache:  # labels are stored as they were written, and compared as categories
            cache[LABEL] = objects(tuple(map(category_of, _members(label))) for label in items.labels)
        return np.asarray(_test_objects(cache[LABEL], condition)[items.codes])
    if condition.column == ID:
        rows = shard.items.value.find(np.array([id for id in values if "\0" not in id], str))
        return np.asarray((np.bincount(rows[rows >= 0], minlength=shard.count) > 0) != (sign == "!="))
    cells = shard.rows.value.column(condition.column)
    if cells.dtype == object:
        if condition.column not in shard.rows.cache:
            shard.rows.cache[condition.column] = factorize(cells)
        distinct, codes = shard.rows.cache[condition.column]
        return np.asarray(_test_objects(distinct, condition)[codes])
    with np.errstate(over="ignore"):
        wanted = np.array([value for value in values if value is not None], cells.dtype)
    if sign in _ORDERS:
        return np.asarray(_ORDERS[sign](cells, wanted[0]))
    equal = np.isin(cells, wanted) | (np.isnan(cells) & (None in values))
    return np.asarray(equal != (sign == "!="))


def _members(cell: Any) -> tuple[Any, ...]:
    return (cell or (None,)) if isinstance(cell, tuple) else (cell,)


def _test_objects(cells: Array, condition: Condition) -> Array:
    """A list of tokens or labels equals a value that it contains."""
    wanted = set(condition.values)

    def holds(cell: Any) -> bool:
        members = _members(cell)
        if condition.operator not in _ORDERS:
            return wanted.isdisjoint(members) == (condition.operator == "!=")
        found = [parse_number(member) for member in members if member is not None]
        if None in found:
            raise SimsearchError(
                f"The label {members[0]!r} is not a number, so {condition.operator} cannot compare it."
            )
        return any(_ORDERS[condition.operator](number, condition.values[0]) for number in found)

    return np.fromiter(map(holds, cells), bool, len(cells))
