"""A stored column as values to group by, count and sort. Two cells are one value where a filter finds them equal."""

import functools
from collections import ChainMap, Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.answers.labels import tags_in
from simsearch.errors import SimsearchError, unknown
from simsearch.filters import filtered
from simsearch.filters.conditions import ID, LABEL, Conditions, given_cell
from simsearch.numeric.arrays import Array, cached, factorize, objects
from simsearch.storage.shard import Shard
from simsearch.storage.state import State
from simsearch.tables import Schema, parse_date, parse_number
from simsearch.tables.given import is_code
from simsearch.tables.output import shown_values
from simsearch.tables.sheet import match
from simsearch.tables.values.cells import category_of, is_missing, shown

_MEASURED = ("number", "date")
_WITHOUT_VALUES = ("vector", "sparse", "picture")


def stored_names(schema: Schema) -> dict[str, str]:
    """From each name that a user may give to the column's own, or to ID or LABEL."""
    names = {"id": ID, "label": LABEL} | {name: name for name in (*schema.types, *schema.added)}
    if schema.id_column:
        names[schema.id_column] = ID
    if schema.label_column:
        names[schema.label_column] = LABEL
    return names


@dataclass(frozen=True, eq=False)
class _Cells:
    """One shard's column, by its distinct cells."""

    values: Array
    """A tuple for each: of its one value, of a list's members, or of nothing where it is empty."""
    codes: Array
    """Each row's place among them."""
    as_given: dict[Hashable, Any]
    """The values that are compared as text, and were given as numbers or booleans."""

    @functools.cached_property
    def numbers(self) -> Array:
        """Each as a number or a date's milliseconds, or NaN."""
        return np.array([_as_number(own[0]) if len(own) == 1 else None for own in self.values], np.float64)


@dataclass(frozen=True, eq=False)
class Column:
    state: State
    stored_name: str

    @classmethod
    def named(cls, state: State, name: object, purpose: str) -> "Column":
        """`purpose` is such as "to sort by"."""
        schema = state.ranker.schema
        names = stored_names(schema)
        found = match([str(name)], names)
        if not found:
            raise unknown(f"column {purpose} named", name, names)
        column = cls(state, names[found[str(name)]])
        if column.kind in _WITHOUT_VALUES:
            raise SimsearchError(f"{shown(name)} is a {column.kind} column, which has no values {purpose}.")
        return column

    @property
    def kind(self) -> str | None:
        """Its type. The id, the label and a column that was added later have none."""
        return self.state.ranker.schema.types.get(self.stored_name)

    def values(self, positions: Array) -> Array:
        """A tuple for each item, as in `_Cells.values`."""
        return self.state.gather(positions, lambda number, rows: self._take(number, rows, "values"), object)

    def numbers(self, positions: Array) -> Array:
        """A number or a date's milliseconds for each item, or NaN."""

        def take(number: int, rows: Array) -> Array:
            if self.kind not in _MEASURED:
                return self._take(number, rows, "numbers")
            cells = self.state.shards[number].rows.value.column(self.stored_name)[rows]
            return np.where(np.isnan(cells), np.nan, cells.astype(np.float64))

        return self.state.gather(positions, take, np.float64)

    def has_numbers(self) -> bool:
        """Whether it is of numbers or dates or, without a type, holds any."""
        if self.kind is not None:
            return self.kind in _MEASURED
        return any(np.isfinite(self._cells(shard).numbers).any() for shard in self.state.shards)

    def ranks(self, positions: Array) -> Array:
        """Numbers that rise as the items' cells do, or NaN for an empty one."""
        if self.kind in _MEASURED:
            return self.numbers(positions)
        cells, codes = factorize(self.values(positions))
        keys = [tuple(map(_sort_key, own)) for own in cells]
        places = {key: place for place, key in enumerate(sorted(set(keys)))}
        return np.asarray(np.array([places[key] if key else np.nan for key in keys], np.float64)[codes])

    def sizes(self, conditions: Conditions) -> Counter[Any]:
        """How many of the items that pass have each value, with None for an empty cell."""
        sizes: Counter[Any] = Counter()
        for shard in self.state.shards:
            cells = self._cells(shard)
            among = filtered.select(shard, conditions)
            by_cell = np.bincount(cells.codes if among is None else cells.codes[among.rows])
            for code in np.flatnonzero(by_cell).tolist():
                for value in cells.values[code] or (None,):
                    sizes[value] += by_cell.item(code)
        return sizes

    def counts(self, conditions: Conditions) -> Counter[Any]:
        """The same for showing: each value as it was given, in an order that settles ties."""
        sizes = self.sizes(conditions)
        as_given = ChainMap(*(self._cells(shard).as_given for shard in self.state.shards))
        counts: Counter[Any] = Counter()
        for value in sorted(sizes, key=_sort_key):
            counts[as_given.get(value, value)] += sizes[value]
        return counts

    def _take(self, number: int, rows: Array, attribute: str) -> Array:
        cells = self._cells(self.state.shards[number])
        return np.asarray(getattr(cells, attribute)[cells.codes[rows]])

    def _cells(self, shard: Shard) -> _Cells:
        name = self.stored_name
        cache = shard.items.cache if name in (ID, LABEL) else shard.rows.cache
        return cached(cache, ("cells", name), lambda: _read(shard, self.state.ranker.schema, name))


def _read(shard: Shard, schema: Schema, name: str) -> _Cells:
    if name == ID:
        return _Cells(objects(zip(shard.items.value.ids.tolist())), np.arange(shard.count), {})
    if name == LABEL:
        return _untyped(shard.items.value.labels, shard.items.value.codes)
    table = shard.rows.value
    texts, given_codes = factorize(table.given_column(name))
    given = objects(map(given_cell, texts))
    kind = schema.types.get(name)
    if kind is None:
        return _untyped(given, given_codes)
    if kind not in _MEASURED:
        cells, codes = factorize(table.column(name))
        return _Cells(objects(map(tags_in, cells)), codes, _not_texts(given))

    typed = table.column(name)
    typed_codes = np.unique(typed, return_inverse=True)[1]
    _, firsts, codes = np.unique(typed_codes * len(given) + given_codes, return_index=True, return_inverse=True)
    pairs = zip(shown_values(typed[firsts], kind), given[given_codes[firsts]], strict=True)
    return _Cells(objects(_measured(*pair, name in schema.verbatim) for pair in pairs), codes, _not_texts(given))


def _measured(typed: object, given: object, verbatim: bool) -> tuple[Hashable, ...]:
    """A code such as 02134, and a stray such as "on request", stay what they were."""
    if not is_missing(given) and (typed is None or is_code(given, verbatim)):
        return (category_of(given),)
    return tags_in(typed)


def _untyped(cells: Array, codes: Array) -> _Cells:
    members = [list(cell) if isinstance(cell, list | tuple) else [cell] for cell in cells]
    values = objects(tags_in(list(filter(None, map(category_of, own)))) for own in members)
    return _Cells(values, codes, _not_texts(member for own in members for member in own))


def _not_texts(cells: Iterable[object]) -> dict[Hashable, Any]:
    return {category_of(cell): cell for cell in cells if isinstance(cell, int | float)}


def _as_number(value: Any) -> float | None:
    if not isinstance(value, str):
        return float(value)
    number = parse_number(value)
    if number is None and (date := parse_date(value)) is not None:
        return float(date.astype("datetime64[ms]").astype(np.int64))
    return number


def _sort_key(value: Any) -> tuple[int, Any]:
    """Numbers and dates by size, then texts whatever their case, and then nothing."""
    if value is None:
        return 2, 0
    is_word = isinstance(value, str) and value[:1].isalpha()  # which spares most texts the parsing
    number = None if is_word else _as_number(value)
    if number is None:
        return 1, value.casefold()
    return 0, number
