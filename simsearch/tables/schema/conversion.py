"""Converts the cells of a sheet to the types that a table holds."""

import datetime as dt
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from simsearch.errors import in_shell, listed, option, warn
from simsearch.numeric.arrays import Array, Features, blocks, objects
from simsearch.progress import note
from simsearch.tables import marks, vector_columns
from simsearch.tables.given import given_cells
from simsearch.tables.pictures import picture_column, written_paths
from simsearch.tables.problems import Problems
from simsearch.tables.schema import digits
from simsearch.tables.sheet import Sheet, printable
from simsearch.tables.table import Table
from simsearch.tables.values import lists
from simsearch.tables.values.cells import (
    CellError,
    Cells,
    ColumnType,
    WrittenCells,
    category_of,
    is_missing,
    shown,
    text_cell,
    text_of,
)
from simsearch.tables.values.dates import DAY_FIRST, MONTH_FIRST, date_readings, has_short_year, seem_year_first
from simsearch.tables.values.floats import narrowed
from simsearch.tables.values.numerals import COMMA, LARGEST, POINT, number_readings

_Value = TypeVar("_Value")

# Columns are copied into the matrix in tiles of whole cache lines: one column at a time is far slower.
_TILE_COLUMNS = 16
_TILE_ROWS = 8192


@dataclass
class Converter:
    """Reads the columns of one sheet. What it learns of their spellings and widths joins what it was given."""

    sheet: Sheet
    spellings: dict[str, Any] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)
    settled: bool = False
    """Whether the types are a schema's, and can no longer be changed."""
    storing: bool = False
    """Whether the cells are to come back as given."""
    lenient: Collection[str] = ()
    """The columns that take any value: one that does not fit the type is empty there, and stored as given."""
    tolerant: Collection[str] = ()
    """The columns that take stray cells in the same way, as long as most rows have none."""
    verbatim: Collection[str] = ()
    all_list_forms: bool = True
    precedents: marks.Precedents = marks.no_precedents
    given: dict[str, Array] = field(default_factory=dict, init=False)
    strays: dict[str, str] = field(default_factory=dict, init=False)
    """For each column with cells that do not fit, what a message says of them."""

    def table(self, types: Mapping[str, ColumnType], number_names: tuple[str, ...]) -> Table:
        """One error names all the columns that cannot be read, and one warning all that have stray cells."""
        problems = Problems()
        in_matrix = set(number_names)
        others = {}
        for name, kind in types.items():
            if name not in in_matrix:
                with problems:
                    others[name] = self.column(name, kind)
        numbers = self._matrix(number_names, problems)
        problems.report()
        if self.strays:
            is_harmless = self.settled and all(name in self.lenient for name in self.strays)
            (note if is_harmless else warn)(
                f"Some cells of {self.sheet.name} {'are stored as given, but ' if self.storing else ''}"
                f"have no value as a number or a date: {listed(self.strays.values())}."
            )
        return Table(numbers, number_names, others, self.given)

    def _matrix(self, names: tuple[str, ...], problems: Problems) -> Array:
        sheet = self.sheet
        if sheet.matrix is not None and names == tuple(sheet.columns)[: sheet.matrix.shape[1]]:
            for place, name in enumerate(names):
                if self.storing and not sheet.columns[name].is_native_exact():
                    self._store_given(name, "number", sheet.matrix[:, place])
            return sheet.matrix
        dtype = np.result_type(np.float32, *{sheet.columns[name].dtype for name in names})
        numbers = np.empty((sheet.rows, len(names)), dtype)
        for group in blocks(len(names), _TILE_COLUMNS):
            columns = []
            for name in names[group]:
                with problems:
                    columns.append(self.column(name, "number"))
            if problems.messages:
                continue
            for rows in blocks(sheet.rows, _TILE_ROWS):
                numbers[rows, group] = np.array([column[rows] for column in columns]).T
        return numbers

    def column(self, name: str, kind: ColumnType) -> Array:
        if kind == "picture":
            return self._pictures(name)
        with self.sheet.reading(name) as cells:
            if kind == "vector":
                return self._vectors(cells, name)
            if kind == "sparse":
                return self._sparse(cells, name)  # type: ignore[no-any-return]
            typed = self._scalars(cells, name, kind)
            if self.storing:
                self._store_given(name, kind, typed)
            return typed

    def _scalars(self, cells: Cells, name: str, kind: ColumnType) -> Array:
        if kind == "number":
            return self._numbers(cells, name)
        if kind == "date":
            return self._dates(cells, name)
        values, codes = cells.coded
        if kind == "tokens":
            return objects(self._tokens(values, name))[codes]
        return objects(map(string_reader(kind, self.spellings.get(name)), values))[codes]

    def _is_written(self, cells: Cells) -> bool:
        return self.sheet.delimiter is not None or isinstance(cells, WrittenCells)

    def _store_given(self, name: str, kind: ColumnType, typed: Array) -> None:
        cells = self.sheet.columns[name]
        written = self._is_written(cells)
        if written and kind == "tokens" and not lists.is_inferred(self.spellings.get(name)):
            return  # the user said that these are lists, so they come back as lists
        if written and self.spellings.get(name) == digits.DIGITS:
            values, codes = cells.coded
            cells = Cells(objects(map(digits.written_value, values))[codes].tolist())
        given = given_cells(cells, typed, kind, written=written, verbatim=name in self.verbatim)
        if given is not None:
            self.given[name] = given

    def _advice(self, name: str) -> str:
        if self.settled:
            return "Correct it or leave the cell empty."
        other_type = option("--type", {name: "category"})
        return f"Correct it or leave the cell empty, or read the column another way with {other_type}."

    def _numbers(self, cells: Cells, name: str) -> Array:
        mark = self.sheet.decimal or self.spellings.get(name)
        points_are_doubtful = COMMA in (mark, self.spellings.get(name)) or (not mark and self.sheet.delimiter == ";")
        unread = np.zeros(self.sheet.rows, bool)
        numbers: Array
        if cells.kind == "number" and not (points_are_doubtful and cells.any_match(r"\.")):
            numbers = cells.native()
        else:
            numbers, unread = self._parsed_numbers(cells, name)
        large = np.isinf(numbers) if name in self.lenient else np.abs(numbers) > LARGEST
        if large.any():
            if name not in self.lenient and not (self._is_written(cells) and name in self.tolerant):
                raise CellError(int(large.argmax()), f"{numbers[large][0]} {vector_columns.TOO_LARGE}")
            numbers = np.where(large, np.nan, numbers)
        self._pass_over(cells, name, unread | large, f"is not a number. {self._advice(name)}")
        return numbers

    def _parsed_numbers(self, cells: Cells, name: str) -> tuple[Array, Array]:
        """(the numbers, a mask of the rows whose cells are none)."""
        readings = list(map(_number, cells.coded[0]))
        column = marks.Column(cells, readings, self.spellings.get(name))
        chosen = marks.decimal_marks(column, self.sheet, lambda: self.precedents(name))
        way = "--decimal" if in_shell.get() else "simsearch.File(path, decimal=...)"
        problem = f"could have a mark for decimals or for thousands. Write 1234.5 or 1234, or name the mark with {way}."
        self._settle(column, name, chosen, problem)
        numbers = [_chosen(each, chosen.get(position), np.nan) for position, each in enumerate(readings)]
        return _by_row(cells, np.array(numbers, np.float64))

    def _dates(self, cells: Cells, name: str) -> Array:
        if cells.kind == "date":
            return np.asarray(cells.native())
        readings = list(map(_date, cells.coded[0]))
        if not self.settled and name not in self.lenient and seem_year_first(list(map(text_of, cells.coded[0]))):
            example = next(position for position, value in enumerate(cells.coded[0]) if has_short_year(text_of(value)))
            raise cells.fault(example, "could have the year first or last. Write the dates as YYYY-MM-DD.")
        column = marks.Column(cells, readings, self.spellings.get(name))
        order = column.proven if column.proofs else column.known
        chosen = dict.fromkeys(column.open_cases, order)
        self._settle(column, name, chosen, "could have the day or the month first. Write the dates as YYYY-MM-DD.")
        moments = np.array([_chosen(each, order, np.datetime64("NaT", "ms")) for each in readings], "datetime64[ms]")
        if self.storing and not self.settled:
            self._note_short_years(cells, name, moments)
        moments, unread = _by_row(cells, moments)
        self._pass_over(cells, name, unread, f"is not a date. {self._advice(name)}")
        return moments

    def _note_short_years(self, cells: Cells, name: str, moments: Array) -> None:
        """The latest date is the likeliest to show a wrong guess, as a birth in 2065 does."""
        latest = int(moments.view(np.int64).argmax())  # NaT is the least integer
        if has_short_year(text_of(cells.coded[0][latest])):
            guess = cells.fault(latest, f"was read as {np.datetime_as_string(moments[latest], 'D')}")
            note(f"{self._place(guess, name)}: {guess.problem}. If that is wrong, write the dates as YYYY-MM-DD.")

    def _place(self, error: CellError, name: str) -> str:
        return f"{self.sheet.place(error.row)}, column {shown(name)}"

    def _settle(self, column: marks.Column, name: str, chosen: Mapping[int, str | None], problem: str) -> None:
        """Keep the column's spelling for later rows, and refuse a value whose reading is still open."""
        if spelling := next(filter(None, chosen.values()), column.proven):
            self.spellings[name] = spelling
        unsettled = [position for position, spelling in chosen.items() if spelling is None]
        if not unsettled or name in self.lenient:
            return
        cells = column.cells
        if len(column.proofs) > 1:
            first, second = (positions[0] for positions in column.proofs.values())
            other = f"{shown(cells.coded[0][first])} on {self.sheet.locate(cells.first_row(first))}"
            raise cells.fault(second, f"is spelled another way than {other}. Write them alike.")
        raise cells.fault(unsettled[0], problem)

    def _pass_over(self, cells: Cells, name: str, unread: Array, problem: str) -> None:
        """Raise for the rows whose cells do not fit, unless the column may have such."""
        count = int(np.count_nonzero(unread))
        if not count:
            return
        row = int(unread.argmax())
        values, codes = cells.coded
        cell = shown(values[codes[row]])
        if name not in self.lenient and not (name in self.tolerant and 2 * count <= len(unread)):
            raise CellError(row, f"{cell} {problem}")
        more = f", and {count - 1:,} more" if count > 1 else ""
        self.strays[name] = f"{printable(name)} ({cell} on {self.sheet.locate(row)}{more})"

    def _tokens(self, values: list[Any], name: str) -> list[tuple[str, ...]]:
        """Text is cut at spaces only if the column has never shown a separator, or a token that holds a space."""
        sequences = [lists.as_sequence(value, self.all_list_forms) for value in values]
        if name not in self.spellings and any(map(lists.needs_separators, values, sequences)):
            self.spellings[name] = lists.ANY_SEPARATOR
        spelling = self.spellings.get(name)
        return [lists.tokens_of(value, items, spelling) for value, items in zip(values, sequences, strict=True)]

    def _vectors(self, cells: Cells, name: str) -> Array:
        width = self.widths.get(name)
        lenient = name in self.lenient
        matrix = vector_columns.whole_vectors(cells, width, lenient)
        is_parsed = matrix is None
        if matrix is None:
            matrix = vector_columns.parsed_vectors(cells, width, lenient, self._advice(name))
        self.widths[name] = matrix.shape[1]
        if not self.storing:
            return narrowed(matrix)
        matrix, given = vector_columns.narrowest(matrix)
        if is_parsed:
            given = vector_columns.given_vectors(cells, matrix, given, self._is_written(cells))
        if given is not None:
            self.given[name] = given
        return matrix

    def _pictures(self, name: str) -> Array:
        sources = picture_column(self.sheet, name)
        self.given[name] = written_paths(self.sheet, name)  # also of a query, which feedback may store and list
        return sources

    def _sparse(self, cells: Cells, name: str) -> Features:
        matrix = vector_columns.sparse_vectors(cells, self.widths.get(name))
        self.widths[name] = matrix.shape[1]
        return matrix


def string_reader(kind: ColumnType, spelling: object) -> Callable[[object], str | None]:
    """The function from a plain value to what a category or a text column compares."""
    if spelling == digits.DIGITS:
        return digits.digits_category
    return category_of if kind == "category" else text_cell


def _by_row(cells: Cells, typed: Array) -> tuple[Array, Array]:
    """From the distinct values' readings: (each row's, a mask of the rows that are filled and have none)."""
    values, codes = cells.coded
    unread = np.isnan(typed)
    unread[unread] = [not is_missing(values[position]) for position in np.flatnonzero(unread)]
    return typed[codes], unread[codes]


def _chosen(readings: dict[str, _Value], spelling: str | None, empty: _Value) -> _Value:
    """The reading under this spelling, or else the only one that there is."""
    if spelling in readings:
        return readings[spelling]
    distinct = set(readings.values())
    if len(distinct) == 1:
        return distinct.pop()
    return empty


def _number(value: object) -> dict[str, float]:
    if isinstance(value, str):
        return number_readings(value)
    if not isinstance(value, int | float):
        return {}
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    return {POINT: number, COMMA: number}


def _date(value: object) -> dict[str, np.datetime64]:
    if isinstance(value, dt.datetime):
        offset = np.timedelta64(value.utcoffset() or 0, "ms")
        moment = np.datetime64(value.replace(tzinfo=None), "ms") - offset
        return {DAY_FIRST: moment, MONTH_FIRST: moment}
    if isinstance(value, dt.date):
        value = value.isoformat()
    if isinstance(value, str):
        return date_readings(value)
    return {}
