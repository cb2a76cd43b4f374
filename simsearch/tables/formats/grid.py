"""A grid of cells, from a CSV file or a worksheet, as a sheet."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, warn
from simsearch.tables.cells import Cells, is_missing, shown, text_of
from simsearch.tables.formats.csv_rows import Row
from simsearch.tables.formats.header import extent, find_header
from simsearch.tables.numerals import number_readings
from simsearch.tables.sheet import Sheet, check_width, column_names

HEAD_ROWS = 200
"""The first rows, which settle the header and the decimal mark."""

_MOST_MARKED_CELLS = 1000  # enough to find the decimal mark
_TOTAL = re.compile(r"\W*(grand total|totals?|sum|summe|gesamt)\b", re.IGNORECASE)
_TOTAL_TOLERANCE = 1e-3  # the cells may be rounded, and the total taken before that
_FOOT_ROWS = 10  # the last rows, among which totals and footnotes are looked for
_SUMMARY = re.compile(r"\W*((grand |sub-?)?totals?|sum|summe|gesamt|average|mean)(\W*|\s*[(:].*)", re.IGNORECASE)
_FOOTNOTE = re.compile(r"[*†©#]+ |(sources?|notes?|quelle) ?:|\(\d+ rows?( affected)?\)$", re.IGNORECASE)


def read_grid(rows: Iterable[Row], path: str, header: bool | None, delimiter: str | None = None) -> Sheet:
    """`delimiter` is given for a CSV file, whose cells are all text, and not for a worksheet."""
    rows = iter(rows)
    head = list(itertools.islice(rows, HEAD_ROWS))
    check_width(max((len(cells) for _, cells in head), default=0), path)
    texts = [(line, list(map(text_of, cells))) for line, cells in head]
    (first_line, first_cells), has_header = find_header(texts, path, header)
    grid = _Grid(path, "line" if delimiter else "row", first_line, first_cells, has_header)
    body_start = first_line + 1 if has_header else first_line
    body = [row for row in head if row[0] >= body_start]
    checked = grid.checked(itertools.chain(body, rows))

    as_cells: Callable[[Any], Cells]
    if delimiter and len(head) == HEAD_ROWS:
        from simsearch.tables.arrow import ArrowCells
        from simsearch.tables.formats.text_columns import text_columns

        lines, columns = text_columns(checked, len(first_cells))
        as_cells = ArrowCells.of
    else:
        lines, columns = _python_columns(list(checked), len(first_cells))
        as_cells = Cells
    if lines and _ends_in_total(columns):
        warn(f"{grid.place(lines.pop())} is a total of the rows above it, and was left out.")
        columns = [column[:-1] for column in columns]
    if footer := _find_footer(columns):
        row, text = footer
        warn(
            f"{grid.place(lines[row])} looks like a total or a footnote ({shown(text)}), but was read as a row. "
            "If it is no item, delete it and any like it."
        )
    return Sheet(
        {name: as_cells(column) for name, column in grid.named(columns).items()},
        len(lines),
        path,
        _locator(grid.unit, lines),
        delimiter=delimiter,
        decimal=_decimal_mark(body, delimiter),
        numbered=not has_header,
    )


@dataclass(frozen=True)
class _Grid:
    """A table's first row, which the others must fit."""

    path: str
    unit: str
    """What a message calls a row."""
    first_line: int
    first_cells: list[str]
    has_header: bool

    def place(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"

    def checked(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows with one cell for each column, less those that are blank or repeat the header."""
        width = len(self.first_cells)
        needed = extent(self.first_cells)
        header = self.first_cells[:needed] if self.has_header else None
        # In a table of one column, an empty cell is a row, and the header's word may be a value.
        has_columns = needed > 1 if self.has_header else width > 1
        names = set(header or ()) - {""} if has_columns else set()
        for line, cells in rows:
            filled = extent(cells)
            if has_columns and (not filled or (filled == needed and cells[:filled] == header)):
                continue
            if filled > 1 and cells[0] in names and set(cells[:filled]) == names:
                warn(
                    f"{self.place(line)} looks like the header of another file, with its columns in another order, "
                    "but was read as a row. If it is one, give the files one at a time."
                )
                names = set()  # once is enough
            if len(cells) < needed or filled > width:
                raise self._misfit(line, len(cells))
            if len(cells) != width:
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells

    def _misfit(self, line: int, count: int) -> SimsearchError:
        first = "header" if self.has_header else "first row"
        return SimsearchError(
            f"{self.place(line)} does not have the {len(self.first_cells)} cells of the {first} on "
            f"{self.unit} {self.first_line}, but {count}. Give each row one cell per column, "
            "and put quotes around a cell that holds the delimiter."
        )

    def named(self, columns: list[Any]) -> dict[str, Any]:
        """Leaves out the columns that a header does not name and that hold nothing."""
        if not self.has_header:
            return {str(place): column for place, column in enumerate(columns)}
        names = column_names(self.first_cells, self.place(self.first_line))
        return {
            name: column
            for name, written, column in zip(names, self.first_cells, columns, strict=True)
            if written or any(value is not None for value in _values(column))
        }


def _python_columns(rows: list[Row], width: int) -> tuple[list[int], list[Any]]:
    """(each row's line, the columns as lists). An empty cell is None."""
    lines = [line for line, _ in rows]
    filled = [[None if cell == "" else cell for cell in cells] for _, cells in rows]
    return lines, [[cells[place] for cells in filled] for place in range(width)]


def _values(column: Any) -> list[Any]:
    """From a list or an Arrow array."""
    return column if isinstance(column, list) else list(column.to_pylist())


def _locator(unit: str, lines: list[int]) -> Callable[[int], str]:
    numbers = np.array(lines, np.int64)
    return lambda row: f"{unit} {numbers[row]}"


def _ends_in_total(columns: list[Any]) -> bool:
    """Whether the last row says that it is a total, and is one."""
    last_row = (text_of(_values(column[-1:])[0]) for column in columns)
    if not _TOTAL.match(next(filter(None, last_row), "")):
        return False
    return any(_ends_in_sum(_values(column)) for column in columns)


def _ends_in_sum(cells: Sequence[object]) -> bool:
    for mark in number_readings(text_of(cells[-1])):
        *numbers, total = (number_readings(text_of(cell)).get(mark, 0) for cell in cells)
        if total and len(numbers) > 1 and math.isclose(sum(numbers), total, rel_tol=_TOTAL_TOLERANCE):
            return True
    return False


def _find_footer(columns: list[Any]) -> tuple[int, str] | None:
    """(row, text) for one of the last rows that reads like a total or a footnote, as the first rows do not."""
    count = len(columns[0])
    if len(columns) < 2:
        return None
    start = max(count - _FOOT_ROWS, count // 2, 2)
    for row, text in enumerate(_footer_texts(columns, start, count), start):
        if text:
            return None if any(_footer_texts(columns, 0, min(start, HEAD_ROWS))) else (row, text)
    return None


def _footer_texts(columns: list[Any], start: int, stop: int) -> Iterator[str | None]:
    """For each of some rows, its first filled cell if that could be a footer's."""
    for cells in zip(*(_values(column[start:stop]) for column in columns), strict=True):
        text, *others = [text_of(cell) for cell in cells if cell is not None] or [""]
        # Of two columns, one alone is often a text that has no label.
        is_remark = _FOOTNOTE.match(text) or (len(columns) > 2 and " " in text)
        yield text if _SUMMARY.fullmatch(text) or (is_remark and not others) else None


def _decimal_mark(rows: Iterable[Row], delimiter: str | None) -> str | None:
    """The decimal mark that these rows prove, if they agree. 1,2 proves nothing in a column that also has 1,2,3."""
    cells = itertools.chain.from_iterable(enumerate(row) for _, row in rows)
    marked = ((place, cell) for place, cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
    found = [(place, text, number_readings(text)) for place, text in itertools.islice(marked, _MOST_MARKED_CELLS)]
    not_numbers = {place for place, text, each in found if not each and not is_missing(text)}
    readings = {text: each for place, text, each in found if place not in not_numbers}
    proven = {mark for each in readings.values() if len(each) == 1 for mark in each}
    if len(proven) == 1:
        return proven.pop()
    has_points = any(each and "." in text for text, each in readings.items())
    if not proven and delimiter == "," and has_points:
        return "."
    return None
