"""Conditions on stored columns, and which rows of a shard meet them. They work on arrays, and never become SQL."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array, cached, factorize, not_none
from simsearch.storage.shard import Shard
from simsearch.tables import Table, parse_date, parse_number
from simsearch.tables.given import is_code
from simsearch.tables.output import AS_FLOATS, from_json
from simsearch.tables.values.cells import category_of, is_long, is_missing, shown, text_cell, text_of
from simsearch.tables.values.floats import equal_to_any, rows_equal_to_any
from simsearch.tables.values.ids import id_array

ID = "\0id"
LABEL = "\0label"
ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}


@dataclass(frozen=True)
class Condition:
    column: str
    operator: str
    """One of = != < <= > >= and contains. Or "given", for a label: an empty list of tags is one, and None is not."""
    values: tuple[Any, ...]
    """A cell equals any of them, or differs from all. None stands for an empty cell."""
    spellings: tuple[str, ...] = ()
    """In a column of numbers, dates or vectors, a cell that was given as one of these texts is equal too."""
    verbatim: bool = False
    """Whether 3.10 is not 3.1 in this column."""


@dataclass(frozen=True)
class AnyOf:
    options: tuple["Conditions", ...]


Conditions: TypeAlias = tuple[Condition | AnyOf, ...]
"""All must hold."""


def meets(shard: Shard, conditions: Conditions) -> Array:
    """A mask of the shard's rows, live or not."""
    mask = np.ones(shard.count, bool)
    for condition in conditions:
        if isinstance(condition, AnyOf):
            options = (meets(shard, option) for option in condition.options)
            mask &= functools.reduce(operator.or_, options, False)
        elif condition.operator == "!=":
            mask &= ~_holds(shard, condition)
        else:
            mask &= _holds(shard, condition)
    return mask


def _holds(shard: Shard, condition: Condition) -> Array:
    """As the condition says, but with != taken for =."""
    column = condition.column
    if condition.operator == "given":
        return np.asarray(not_none(shard.items.value.labels)[shard.items.value.codes])
    if column == ID and condition.operator != "contains":
        rows = shard.items.value.find(id_array(condition.values))
        mask = np.zeros(shard.count, bool)
        mask[rows[rows >= 0]] = True
        return mask
    if column not in (ID, LABEL) and _is_numeric(shard.rows.value, column):
        return _numbers_hold(shard, condition)
    words = words_of(shard, column)
    if condition.operator == "contains":
        return words.containing(condition.values[0])
    if condition.operator not in ORDERS:
        return words.equal_to(condition.values)
    bound = condition.values[0]
    if column == LABEL:
        _require_comparable(shard, words, bound)
    return words.rows_with(ORDERS[condition.operator](words.read_like(bound), bound))


def _require_comparable(shard: Shard, labels: "Words", bound: float | np.datetime64) -> None:
    unread = np.isnan(labels.read_like(bound)) & labels.is_text
    rows = labels.rows_with(unread)
    rows[shard.removed] = False
    if rows.any():
        items = shard.items.value
        label = items.labels[items.codes[rows.argmax()]]
        kind = "number" if isinstance(bound, float) else "date"
        raise SimsearchError(f"The label {shown(label)} is not a {kind}, so it cannot be compared by size.")


def _is_numeric(table: Table, column: str) -> bool:
    if column in table.others:
        return bool(table.others[column].dtype != object)
    return column in table.number_names


def _numbers_hold(shard: Shard, condition: Condition) -> Array:
    """For a column of numbers, dates or vectors."""
    table = shard.rows.value
    cells = table.others.get(condition.column)  # in its stored width
    if cells is None:
        cells = table.column(condition.column)
    wanted = [value for value in condition.values if value is not None]
    if cells.ndim == 2:
        bounds = np.array(wanted, np.float64).reshape(-1, cells.shape[1])
        equal = rows_equal_to_any(cells, bounds)
        cells = cells[:, 0]
    elif cells.dtype.kind == "M":
        bounds = np.array(wanted, cells.dtype)
        equal = np.isin(cells, bounds)
    else:
        bounds = np.array(wanted, np.float64)
        equal = equal_to_any(cells, bounds)
    if condition.operator in ORDERS:
        beyond = ORDERS[condition.operator](cells, bounds)
        return np.where(equal, condition.operator.endswith("="), beyond)
    empty = np.isnan(cells) if None in condition.values else False
    given = spellings_of(shard, condition.column)
    if given is None:
        return np.asarray(equal | empty)
    by_value = equal & ~given.code_rows(condition.verbatim)
    return np.asarray(by_value | (empty & ~given.filled_rows) | given.rows_spelled(condition.spellings))


def given_cell(text: str | None) -> object:
    if text is None or text == AS_FLOATS:
        return None
    return from_json(text)


class Spellings:
    """The cells of a number, date or vector column that were given as something other than their typed value."""

    def __init__(self, given: Array) -> None:
        distinct, self._codes = factorize(given)
        self._cells = list(map(given_cell, distinct))
        self._code_rows: dict[bool, Array] = {}

    @functools.cached_property
    def _words(self) -> "Words":
        return Words([(text_of(cell).strip(),) for cell in self._cells], self._codes)

    @functools.cached_property
    def filled_rows(self) -> Array:
        return np.array([not is_missing(cell) for cell in self._cells])[self._codes]

    def code_rows(self, verbatim: bool) -> Array:
        if verbatim not in self._code_rows:
            self._code_rows[verbatim] = np.array([is_code(cell, verbatim) for cell in self._cells])[self._codes]
        return self._code_rows[verbatim]

    def rows_spelled(self, texts: Iterable[str]) -> Array:
        return self._words.equal_to(texts)

    def among(self, rows: Array | slice) -> set[str]:
        """The texts of some rows."""
        return {text_of(self._cells[code]).strip() for code in np.unique(self._codes[rows]).tolist()}


class Words:
    """An index of a column by the keys of its distinct cells. A list has a key for each member, and one for itself."""

    def __init__(self, keys_of_cells: Sequence[Sequence[object]], codes: Array) -> None:
        self._codes = codes
        self._cell_count = len(keys_of_cells)
        self._owners = np.repeat(np.arange(len(keys_of_cells)), [len(keys) for keys in keys_of_cells])
        self._keys, self._key_codes = factorize(key for keys in keys_of_cells for key in keys)

    @functools.cached_property
    def _places(self) -> dict[object, int]:
        return {key: place for place, key in enumerate(self._keys)}

    def __contains__(self, key: object) -> bool:
        return key in self._places

    @functools.cached_property
    def _texts(self) -> list[str]:
        return [key.casefold() if isinstance(key, str) else "" for key in self._keys]

    @functools.cached_property
    def is_text(self) -> Array:
        return np.array(list(map(bool, self._texts)), bool)

    @functools.cached_property
    def _numbers(self) -> Array:
        return np.array([parse_number(key) if isinstance(key, str) else None for key in self._keys], np.float64)

    @functools.cached_property
    def _dates(self) -> Array:
        return np.array(list(map(parse_date, self._texts)), "datetime64[ms]")

    def read_like(self, bound: float | np.datetime64) -> Array:
        """Each key as a number or a date, whichever the bound is, with NaN or NaT where it is none."""
        if isinstance(bound, float):
            return self._numbers
        return self._dates

    def rows_with(self, keys: Array) -> Array:
        """The rows whose cell has some key of a mask."""
        cells = np.zeros(self._cell_count, bool)
        cells[self._owners[keys[self._key_codes]]] = True
        return cells[self._codes]

    def equal_to(self, values: Iterable[object]) -> Array:
        keys = np.zeros(len(self._keys), bool)
        keys[[self._places[value] for value in values if value in self._places]] = True
        return self.rows_with(keys)

    def containing(self, part: str) -> Array:
        return self.rows_with(np.array([part in text for text in self._texts], bool) & self.is_text)


def spellings_of(shard: Shard, column: str) -> Spellings | None:
    given = shard.rows.value.given.get(column)
    if given is None:
        return None
    return cached(shard.rows.cache, ("spellings", column), lambda: Spellings(given))


def words_of(shard: Shard, column: str) -> Words:
    """The index of a column that is not of numbers or dates. It lasts as long as the rows do."""
    cache = shard.items.cache if column in (ID, LABEL) else shard.rows.cache
    return cached(cache, ("words", column), lambda: _index(shard, column))


def _index(shard: Shard, column: str) -> Words:
    if column == ID:
        return Words([(id,) for id in shard.items.value.ids.tolist()], np.arange(shard.count))
    if column == LABEL:  # labels are stored as they were written, and compared as categories
        items = shard.items.value
        return Words([_keys(_as_categories(label), label) for label in items.labels], items.codes)
    table = shard.rows.value
    if column not in table.others:  # it came with later rows, and has no type
        distinct, codes = factorize(table.given_column(column))
        cells = map(given_cell, distinct)
        return Words([_keys(category_of(cell), cell) for cell in cells], codes)
    if column not in table.given:
        distinct, codes = factorize(table.others[column])
        return Words([_keys(cell, None) for cell in distinct], codes)
    distinct, codes = factorize(zip(table.others[column], table.given[column], strict=True))
    return Words([_keys(cell, given_cell(text)) for cell, text in distinct], codes)


def _as_categories(label: object) -> str | tuple[str | None, ...] | None:
    if isinstance(label, tuple):
        return tuple(map(category_of, label))
    return category_of(label)


def _keys(cell: str | tuple[str | None, ...] | None, given: object) -> Sequence[object]:
    """What finds a cell: itself, its members if it is a list, and its value if it was given as a number."""
    if isinstance(cell, tuple):
        if cell:
            return (*cell, cell)
        return (None,)
    if isinstance(given, str):  # not `cell`, which for a picture is a path on this machine
        return category_of(given), text_cell(given), given  # `contains` sees the spaces at its ends
    if isinstance(given, list):
        if given:
            return (cell, *map(category_of, given))
        return (cell, None)
    if isinstance(given, int | float) and not isinstance(given, bool) and not is_long(given):
        return cell, float(given)
    return (cell,)
