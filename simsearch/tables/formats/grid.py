"""A grid of cells, from a CSV file or a worksheet, as a sheet."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from simsearch.errors import SimsearchError
from simsearch.protocols.decoding import UnclearFileError, WayOut
from simsearch.tables.formats.csv_rows import Row
from simsearch.tables.formats.footer import EVERY_ROW, TAIL_ROWS, count_footer
from simsearch.tables.formats.header import Layout, extent, find_header
from simsearch.tables.sheet import Sheet, check_width, column_names, line_locator
from simsearch.tables.values.cells import RawColumn, is_missing, text_of
from simsearch.tables.values.numerals import number_parses

HEAD_ROWS = 200
"""The first rows, from which the header and the decimal mark are detected."""

_MAX_MARKED_CELLS = 1000  # enough to find the decimal mark


def read_grid(rows: Iterable[Row], path: str, layout: Layout, delimiter: str | None = None) -> Sheet:
    """`delimiter` is given for a CSV file, whose cells are all text, and not for a worksheet."""
    rows = _without_last(rows, layout.footer_rows) if layout.footer_rows else iter(rows)
    head = list(itertools.islice(rows, HEAD_ROWS))
    check_width(max((len(cells) for _, cells in head), default=0), path)
    texts = [(line, list(map(text_of, cells))) for line, cells in head]
    (first_line, first_cells), body_start = find_header(texts, path, layout)
    has_header = body_start > first_line
    grid = _Grid(path, "line" if delimiter else "row", first_line, first_cells, has_header, layout)
    body = [row for row in head if row[0] >= body_start]
    checked = grid.checked(itertools.chain(body, rows))

    as_cells: Callable[[Any], RawColumn]
    if delimiter and len(head) == HEAD_ROWS:
        from simsearch.tables.formats.arrow import ArrowCells, text_columns

        lines, columns = text_columns(checked, len(first_cells))
        as_cells = ArrowCells.of
    else:
        by_line = {line: [None if cell == "" else cell for cell in cells] for line, cells in checked}
        lines = list(by_line)
        columns = [[cells[index] for cells in by_line.values()] for index in range(len(first_cells))]
        as_cells = RawColumn
    if layout.footer_rows is None and (footer := _footer_rows(grid, lines, columns)):
        lines = lines[:-footer]
        columns = [column[:-footer] for column in columns]
    return Sheet(
        {name: as_cells(column) for name, column in grid.named(columns).items()},
        len(lines),
        path,
        line_locator(lines, grid.unit),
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
    layout: Layout

    def place(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"

    def checked(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows with one cell for each column, less blank ones and, unless `footer_rows` is 0, repeated headers."""
        width = len(self.first_cells)
        needed = extent(self.first_cells)
        header = self.first_cells[:needed] if self.has_header and self.layout.footer_rows != 0 else None
        # In a table of one column, an empty cell is a row, and the header's word may be a value.
        has_columns = needed > 1 if self.has_header else width > 1
        names = set(header or ()) - {""} if has_columns else set()
        for line, cells in rows:
            filled = extent(cells)
            if has_columns and (not filled or (filled == needed and cells[:filled] == header)):
                continue
            if filled > 1 and cells[0] in names and set(cells[:filled]) == names:
                raise UnclearFileError(
                    f"{self.place(line)} looks like the header of another file, with its columns in another order. "
                    "Give the files one at a time.",
                    EVERY_ROW,
                )
            # Unless the user said where the table starts, a short row may mean that the header is another line.
            if (len(cells) < needed and self.layout.skip is None) or filled > width:
                raise self._width_error(line, len(cells))
            if len(cells) != width:
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells

    def _width_error(self, line: int, count: int) -> SimsearchError:
        first = "header" if self.has_header else "first row"
        return UnclearFileError(
            f"{self.place(line)} does not have the {len(self.first_cells)} cells of the {first} on "
            f"{self.unit} {self.first_line}, but {count}. Give each row one cell per column, "
            "and put quotes around a cell that holds the delimiter.",
            WayOut("skip", None, "say how many lines stand above the table, and have short rows filled up"),
            WayOut("footer_rows", None, "say how many stand under it"),
            WayOut("delimiter", None, "split the rows at another character"),
        )

    def named(self, columns: list[Any]) -> dict[str, Any]:
        """Leaves out the columns that a header does not name and that hold nothing."""
        if not self.has_header:
            return {str(index): column for index, column in enumerate(columns)}
        names = column_names(self.first_cells, self.place(self.first_line))
        return {
            name: column
            for name, written, column in zip(names, self.first_cells, columns, strict=True)
            if written or any(value is not None for value in _values(column))
        }


def _values(column: Any) -> list[Any]:
    """From a list or an Arrow array."""
    return column if isinstance(column, list) else list(column.to_pylist())


def _without_last(rows: Iterable[Row], count: int) -> Iterator[Row]:
    """Empty rows do not count."""
    filled = (row for row in rows if extent(row[1]))
    rows, ahead = itertools.tee(filled)
    return (row for row, _ in zip(rows, itertools.islice(ahead, count, None), strict=False))


def _footer_rows(grid: _Grid, lines: list[int], columns: list[Any]) -> int:
    def texts(column: Any) -> list[str]:
        return list(map(text_of, _values(column)))

    def rows(part: slice) -> list[tuple[str, ...]]:
        return list(zip(*(texts(column[part]) for column in columns), strict=True))

    start = max(len(lines) - TAIL_ROWS, len(lines) // 2, 2)
    first = rows(slice(min(start, HEAD_ROWS)))
    last = rows(slice(start, None))
    return count_footer(first, last, lambda index: texts(columns[index]), lambda back: grid.place(lines[-back]))


def _decimal_mark(rows: Iterable[Row], delimiter: str | None) -> str | None:
    """The decimal mark that these rows show, if they agree. 1,2 is no evidence in a column that also has 1,2,3."""
    cells = itertools.chain.from_iterable(enumerate(row) for _, row in rows)
    marked = ((index, cell) for index, cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
    found = [(index, text, number_parses(text)) for index, text in itertools.islice(marked, _MAX_MARKED_CELLS)]
    not_numbers = {index for index, text, each in found if not each and not is_missing(text)}
    parses = {text: each for index, text, each in found if index not in not_numbers}
    proven = {mark for each in parses.values() if len(each) == 1 for mark in each}
    if len(proven) == 1:
        return proven.pop()
    has_points = any(each and "." in text for text, each in parses.items())
    if not proven and delimiter == "," and has_points:
        return "."
    return None
