"""Converts the cells of a sheet to the types that a table holds."""

import datetime as dt
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from simsearch.errors import option, warn
from simsearch.numeric.arrays import Array, Features, blocks, objects
from simsearch.progress import note
from simsearch.tables import digits, lists, vector_columns
from simsearch.tables.cells import CellError, Cells, WrittenCells, category_of, is_missing, shown, text_cell, text_of
from simsearch.tables.dates import DAY_FIRST, MONTH_FIRST, date_readings, has_short_year
from simsearch.tables.floats import narrowed
from simsearch.tables.given import given_cells
from simsearch.tables.numerals import COMMA, LARGEST, POINT, number_readings
from simsearch.tables.pictures import picture_column, written_paths
from simsearch.tables.sheet import Sheet
from simsearch.tables.table import ColumnType, Table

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
    verbatim: Collection[str] = ()
    all_list_forms: bool = True
    given: dict[str, Array] = field(default_factory=dict, init=False)

    def table(self, types: Mapping[str, ColumnType], number_names: tuple[str, ...]) -> Table:
        in_matrix = set(number_names)
        others = {name: self.column(name, kind) for name, kind in types.items() if name not in in_matrix}
        return Table(self._matrix(number_names), number_names, others, self.given)

    def _matrix(self, names: tuple[str, ...]) -> Array:
        sheet = self.sheet
        if sheet.matrix is not None and names == tuple(sheet.columns)[: sheet.matrix.shape[1]]:
            for place, name in enumerate(names):
                if self.storing and not sheet.columns[name].is_native_exact():
                    self._store_given(name, "number", sheet.matrix[:, place])
            return sheet.matrix
        dtype = np.result_type(np.float32, *{sheet.columns[name].dtype for name in names})
        numbers = np.empty((sheet.rows, len(names)), dtype)
        for group in blocks(len(names), _TILE_COLUMNS):
            columns = [self.column(name, "number") for name in names[group]]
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
        points_are_doubtful = mark == COMMA or (mark is None and self.sheet.delimiter == ";")
        numbers: Array
        if cells.kind == "number" and not (points_are_doubtful and cells.any_match(r"\.")):
            numbers = cells.native()
        else:
            numbers = self._parsed_numbers(cells, name, mark)
        if name in self.lenient:
            return np.where(np.isinf(numbers), np.nan, numbers)
        large = np.abs(numbers) > LARGEST
        if large.any():
            raise CellError(int(large.argmax()), f"{numbers[large][0]} {vector_columns.TOO_LARGE}")
        return numbers

    def _parsed_numbers(self, cells: Cells, name: str, hint: str | None) -> Array:
        readings = self._readings(cells, name, "number", _number)
        mark, open_case = self._settle(cells, name, readings, hint)
        if mark is None and open_case is not None:
            mark = self._guess_mark(cells, name, open_case, readings[open_case])
        numbers = [_chosen(each, mark or POINT, np.nan) for each in readings]
        return np.array(numbers, np.float64)[cells.coded[1]]

    def _guess_mark(self, cells: Cells, name: str, position: int, readings: dict[str, float]) -> str:
        """For a value such as 1,234 that nothing settles. A point is the decimal mark, unless there are semicolons."""
        has_comma = COMMA in cells.coded[0][position]
        has_semicolons = self.sheet.delimiter == ";"
        mark = COMMA if has_comma and has_semicolons else POINT
        if has_comma or has_semicolons:
            guess = cells.fault(position, f"was read as {text_of(readings[mark])}")
            warn(
                f"{self._place(guess, name)}: {guess.problem}, though its mark could "
                "be for decimals or for thousands. If that is wrong, write plain numbers, as in 1234.5."
            )
        return mark

    def _dates(self, cells: Cells, name: str) -> Array:
        if cells.kind == "date":
            return np.asarray(cells.native())
        readings = self._readings(cells, name, "date", _date)
        order, open_case = self._settle(cells, name, readings, self.spellings.get(name))
        if order is None and open_case is not None:
            problem = "could have the day or the month first."
            self._refuse(name, cells.fault(open_case, problem), "Write the dates as YYYY-MM-DD.")
        moments = np.array([_chosen(each, order, np.datetime64("NaT", "ms")) for each in readings], "datetime64[ms]")
        if self.storing and not self.settled:
            self._note_short_years(cells, name, moments)
        return moments[cells.coded[1]]

    def _note_short_years(self, cells: Cells, name: str, moments: Array) -> None:
        """The latest date is the likeliest to show a wrong guess, as a birth in 2065 does."""
        latest = int(moments.view(np.int64).argmax())  # NaT is the least integer
        if has_short_year(text_of(cells.coded[0][latest])):
            guess = cells.fault(latest, f"was read as {np.datetime_as_string(moments[latest], 'D')}")
            note(f"{self._place(guess, name)}: {guess.problem}. If that is wrong, write the dates as YYYY-MM-DD.")

    def _place(self, error: CellError, name: str) -> str:
        return f"{self.sheet.place(error.row)}, column {shown(name)}"

    def _refuse(self, name: str, error: CellError, advice: str) -> None:
        """Raise for a cell that does not fit, unless its column takes any value."""
        if name not in self.lenient:
            raise CellError(error.row, f"{error.problem} {advice}")
        place = self._place(error, name)
        note(f"{place}: {error.problem} It is stored as given, and a filter with < or > passes it over.")

    def _readings(
        self, cells: Cells, name: str, kind: str, read: Callable[[Any], dict[str, _Value]]
    ) -> list[dict[str, _Value]]:
        """Each distinct value under every spelling that can read it; none for a missing one."""
        values = cells.coded[0]
        readings = list(map(read, values))
        for position, value in enumerate(values):
            if not readings[position] and not is_missing(value):
                self._refuse(name, cells.fault(position, f"is not a {kind}."), self._advice(name))
                break
        return readings

    def _settle(
        self, cells: Cells, name: str, readings: list[dict[str, _Value]], hint: str | None
    ) -> tuple[str | None, int | None]:
        """The spelling that the column proves, else the hint; and the first value whose reading depends on it."""
        proofs: dict[str, int] = {}
        for position, each in enumerate(readings):
            if len(each) == 1:
                proofs.setdefault(next(iter(each)), position)
        if len(proofs) > 1 and name in self.lenient:
            proofs.clear()
        if len(proofs) > 1:
            first, second = proofs.values()
            other = f"{shown(cells.coded[0][first])} on {self.sheet.locate(cells.first_row(first))}"
            raise cells.fault(second, f"is spelled another way than {other}. Write them alike.")
        spelling = next(iter(proofs), hint)
        open_cases = (position for position, each in enumerate(readings) if len(set(each.values())) > 1)
        open_case = next(open_cases, None)
        if spelling and (proofs or open_case is not None):
            self.spellings[name] = spelling
        return spelling, open_case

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
        if self.storing:
            self.given[name] = written_paths(self.sheet, name)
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
