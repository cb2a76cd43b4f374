"""Converts the cells of a sheet to the types that a table holds."""

import datetime as dt
import math
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, in_shell, listed, option, warn
from simsearch.numeric.arrays import Array, blocks, objects
from simsearch.progress import note
from simsearch.tables import vector_columns
from simsearch.tables.formats.image import picture_column, written_paths
from simsearch.tables.given import given_cells
from simsearch.tables.schema.ambiguity import Parses, Precedents, decimal_marks
from simsearch.tables.schema.digits import DIGITS, string_reader, written_value
from simsearch.tables.sheet import Sheet, printable
from simsearch.tables.table import Table
from simsearch.tables.values import lists
from simsearch.tables.values.cells import CellError, ColumnType, RawColumn, WrittenCells, shown, text_of
from simsearch.tables.values.dates import DAY_FIRST, MONTH_FIRST, date_parses, has_short_year, seem_year_first
from simsearch.tables.values.floats import narrowed
from simsearch.tables.values.numerals import COMMA, LARGEST, POINT, number_parses

_MAX_PROBLEMS = 10  # shown in one error
# Columns are copied into the matrix in tiles of whole cache lines: one column at a time is far slower.
_TILE_COLUMNS = 16
_TILE_ROWS = 8192


class Problems(AbstractContextManager["Problems"]):
    """Collects errors into one, so that a file is not fixed one run at a time.

    Each `with problems:` block may fail. Nothing that one has made may be used before `report`.
    """

    def __init__(self) -> None:
        self.messages: list[str] = []

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if type(error) is not SimsearchError:
            return False
        self.messages.append(str(error))
        return True

    def report(self) -> None:
        lines = self.messages[:_MAX_PROBLEMS]
        if len(self.messages) > _MAX_PROBLEMS:
            lines.append(f"{len(self.messages) - _MAX_PROBLEMS:,} more columns have problems.")
        if lines:
            raise SimsearchError("\n".join(lines))


@dataclass
class Converter:
    """Reads the columns of one sheet. What it learns of their spellings and widths joins what it was given."""

    sheet: Sheet
    spellings: dict[str, Any] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)
    settled: bool = False
    """Whether the types come from an existing schema, so that no error may advise changing them."""
    storing: bool = False
    """Whether the cells are to come back as given."""
    lenient: Collection[str] = ()
    """The columns that take any value: one that does not fit the type is empty there, and stored as given."""
    tolerant: Collection[str] = ()
    """The columns that take invalid cells in the same way, as long as most rows have none."""
    verbatim: Collection[str] = ()
    all_list_forms: bool = True
    precedents: Precedents | None = None
    given: dict[str, Array] = field(default_factory=dict, init=False)
    invalid: dict[str, str] = field(default_factory=dict, init=False)
    """For each column with cells that do not fit, what a message says of them."""

    def table(self, types: Mapping[str, ColumnType], number_names: tuple[str, ...]) -> Table:
        """One error names all the columns that cannot be read, and one warning all that have invalid cells."""
        problems = Problems()
        in_matrix = set(number_names)
        others = {}
        for name, kind in types.items():
            if name not in in_matrix:
                with problems:
                    others[name] = self.column(name, kind)
        numbers = self._matrix(number_names, problems)
        problems.report()
        if self.invalid:
            is_harmless = self.settled and all(name in self.lenient for name in self.invalid)
            (note if is_harmless else warn)(
                f"Some cells of {self.sheet.name} {'are stored as given, but ' if self.storing else ''}"
                f"have no value as a number or a date: {listed(self.invalid.values())}."
            )
        return Table(numbers, number_names, others, self.given)

    def _matrix(self, names: tuple[str, ...], problems: Problems) -> Array:
        sheet = self.sheet
        if sheet.matrix is not None and names == tuple(sheet.columns)[: sheet.matrix.shape[1]]:
            for index, name in enumerate(names):
                if self.storing and not sheet.columns[name].is_native_exact():
                    self._store_given(name, "number", sheet.matrix[:, index])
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
        typed: Array
        if kind == "picture":
            typed = picture_column(self.sheet, name)
            self.given[name] = written_paths(self.sheet, name)  # also of a query, which feedback may store and list
            return typed
        with self.sheet.reading(name) as cells:
            if kind == "vector":
                return self._vectors(cells, name)
            if kind == "sparse":
                typed = vector_columns.sparse_vectors(cells, self.widths.get(name))
                self.widths[name] = typed.shape[1]
                return typed  # type: ignore[no-any-return]
            if kind == "number":
                typed = self._numbers(cells, name)
            elif kind == "date":
                typed = self._dates(cells, name)
            elif kind == "tokens":
                typed = self._tokens(cells, name)
            else:
                typed = cells.apply(string_reader(kind, self.spellings.get(name)))
            if self.storing:
                self._store_given(name, kind, typed)
            return typed

    def _is_written(self, cells: RawColumn) -> bool:
        return self.sheet.delimiter is not None or isinstance(cells, WrittenCells)

    def _store_given(self, name: str, kind: ColumnType, typed: Array) -> None:
        cells = self.sheet.columns[name]
        written = self._is_written(cells)
        if written and kind == "tokens" and self.spellings.get(name) in (None, lists.ANY_SEPARATOR):
            return  # inference gives neither spelling, so these are stated to be lists, and come back as lists
        if written and self.spellings.get(name) == DIGITS:
            cells = RawColumn(cells.apply(written_value).tolist())
        given = given_cells(cells, typed, kind, written=written, verbatim=name in self.verbatim)
        if given is not None:
            self.given[name] = given

    def _advice(self, name: str) -> str:
        if self.settled:
            return "Correct it or leave the cell empty."
        other_type = option("--type", {name: "category"})
        return f"Correct it or leave the cell empty, or read the column another way with {other_type}."

    def _numbers(self, cells: RawColumn, name: str) -> Array:
        mark = self.sheet.decimal or self.spellings.get(name)
        points_are_ambiguous = COMMA in (mark, self.spellings.get(name)) or (not mark and self.sheet.delimiter == ";")
        invalid = np.zeros(self.sheet.rows, bool)
        numbers: Array
        if cells.kind == "number" and not (points_are_ambiguous and cells.any_match(r"\.")):
            numbers = cells.native()
        else:
            numbers, invalid = self._parsed_numbers(cells, name)
        large = np.isinf(numbers) if name in self.lenient else np.abs(numbers) > LARGEST
        if large.any():
            if name not in self.lenient and not (self._is_written(cells) and name in self.tolerant):
                raise CellError(int(large.argmax()), f"{numbers[large][0]} {vector_columns.TOO_LARGE}")
            numbers = np.where(large, np.nan, numbers)
        self._check_invalid(cells, name, invalid | large, f"is not a number. {self._advice(name)}")
        return numbers

    def _parsed_numbers(self, cells: RawColumn, name: str) -> tuple[Array, Array]:
        column = Parses(cells, list(map(_number, cells.coded[0])), self.spellings.get(name))
        marks = {}
        if column.ambiguous:
            marks = decimal_marks(column, self.sheet, self.precedents(name) if self.precedents else {})
        way = "--decimal" if in_shell.get() else "simsearch.File(path, decimal=...)"
        problem = f"could have a mark for decimals or for thousands. Write 1234.5 or 1234, or name the mark with {way}."
        self._disambiguate(column, name, marks, problem)
        return column.resolved(marks, np.float64("nan"))

    def _dates(self, cells: RawColumn, name: str) -> Array:
        if cells.kind == "date":
            return np.asarray(cells.native())
        values, codes = cells.coded
        if not self.settled and name not in self.lenient and seem_year_first(list(map(text_of, values))):
            example = next(position for position, value in enumerate(values) if has_short_year(text_of(value)))
            raise cells.fault(example, "could have the year first or last. Write the dates as YYYY-MM-DD.")
        column = Parses(cells, list(map(_date, values)), self.spellings.get(name))
        orders = dict.fromkeys(column.ambiguous, column.proven if column.evidence else column.known)
        problem = "could have the day or the month first. Write the dates as YYYY-MM-DD."
        self._disambiguate(column, name, orders, problem)
        timestamps, invalid = column.resolved(orders, np.datetime64("NaT", "ms"))
        if self.storing and not self.settled:
            row = int(timestamps.view(np.int64).argmax())  # the latest best shows a wrong century; NaT is the least
            if has_short_year(text := text_of(values[codes[row]])):
                note(
                    f"{self.sheet.place(row)}, column {shown(name)}: {shown(text)} was read as "
                    f"{np.datetime_as_string(timestamps[row], 'D')}. If that is wrong, write the dates as YYYY-MM-DD."
                )
        self._check_invalid(cells, name, invalid, f"is not a date. {self._advice(name)}")
        return timestamps

    def _disambiguate(self, column: Parses, name: str, chosen: Mapping[int, str | None], problem: str) -> None:
        """Keep the column's spelling for later rows, and refuse a value that is still ambiguous."""
        if spelling := next(filter(None, chosen.values()), column.proven):
            self.spellings[name] = spelling
        unresolved = [position for position, spelling in chosen.items() if spelling is None]
        if not unresolved or name in self.lenient:
            return
        cells = column.cells
        if len(column.evidence) > 1:
            first, second = (positions[0] for positions in column.evidence.values())
            other = f"{shown(cells.coded[0][first])} on {self.sheet.locate(cells.first_row(first))}"
            raise cells.fault(second, f"is spelled another way than {other}. Write them alike.")
        raise cells.fault(unresolved[0], problem)

    def _check_invalid(self, cells: RawColumn, name: str, invalid: Array, problem: str) -> None:
        """Raise for the rows whose cells do not fit, unless the column may have such."""
        count = int(np.count_nonzero(invalid))
        if not count:
            return
        row = int(invalid.argmax())
        values, codes = cells.coded
        cell = shown(values[codes[row]])
        if name not in self.lenient and not (name in self.tolerant and 2 * count <= len(invalid)):
            raise CellError(row, f"{cell} {problem}")
        more = f", and {count - 1:,} more" if count > 1 else ""
        self.invalid[name] = f"{printable(name)} ({cell} on {self.sheet.locate(row)}{more})"

    def _tokens(self, cells: RawColumn, name: str) -> Array:
        """Text is split at spaces only if the column has never shown a separator, or a token that holds a space."""
        values, codes = cells.coded
        sequences = [lists.as_sequence(value, self.all_list_forms) for value in values]
        if name not in self.spellings and any(map(lists.needs_separators, values, sequences)):
            self.spellings[name] = lists.ANY_SEPARATOR
        return objects(map(lists.tokens_of, values, sequences, repeat(self.spellings.get(name))))[codes]

    def _vectors(self, cells: RawColumn, name: str) -> Array:
        lenient = name in self.lenient
        matrix, is_parsed = vector_columns.dense_vectors(cells, self.widths.get(name), lenient, self._advice(name))
        self.widths[name] = matrix.shape[1]
        if not self.storing:
            return narrowed(matrix)
        matrix, given = vector_columns.narrowest(matrix)
        if is_parsed:
            given = vector_columns.given_vectors(cells, matrix, given, self._is_written(cells))
        if given is not None:
            self.given[name] = given
        return matrix


def _number(value: object) -> dict[str, float]:
    if isinstance(value, str):
        return number_parses(value)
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
        timestamp = np.datetime64(value.replace(tzinfo=None), "ms") - offset
        return {DAY_FIRST: timestamp, MONTH_FIRST: timestamp}
    if isinstance(value, dt.date):
        value = value.isoformat()
    if isinstance(value, str):
        return date_parses(value)
    return {}


def read_floats(sheet: Sheet, name: str) -> Array:
    """A column that must hold numbers, as float64 with NaN where empty."""
    return Converter(sheet, settled=True).column(name, "number").astype(np.float64)
