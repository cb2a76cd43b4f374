"""The header and the rows of a grid of cells: a CSV file or a worksheet."""

import itertools
import math
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from simsearch.arrays import Array
from simsearch.errors import SimsearchError, warn
from simsearch.progress import note
from simsearch.tables.cells import Cells, shown, text_of
from simsearch.tables.numerals import MISSING, number_readings, parse_number
from simsearch.tables.sheet import Sheet, column_names

Row = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

HEAD = 200
_TOTAL = re.compile(r"\W*(grand total|totals?|sum|summe|gesamt)\b", re.IGNORECASE)


def find_header(rows: Sequence[Row], path: str) -> Row:
    """The first row that is not a title or a comment."""
    rows = [row for row in rows if any(row[1])]
    if not rows:
        raise SimsearchError(f"{path} is empty. It needs a header with the column names, and then the rows.")
    usual = max(statistics.multimode(extent(cells) for _, cells in rows))
    first = next((place for place in range(len(rows) - 1) if not _is_title(rows[place:], usual)), len(rows) - 1)
    line, cells = rows[first]
    if _is_data(cells):
        raise SimsearchError(
            f"{path} seems to have no header: line {line} holds values ({shown(', '.join(cells[:8]))}). "
            "Add a first line that names the columns in words."
        )
    if line > rows[0][0]:
        note(f"The header of {path} is on line {line}; the lines above it were skipped.")
    return line, cells


def _is_title(rows: Sequence[Row], usual: int) -> bool:
    """Whether the first of these rows stands above a table that has `usual` columns."""
    (line, cells), (next_line, below) = rows[:2]
    filled, is_phrase = sum(map(bool, cells)), " " in "".join(cells)
    if extent(cells) != usual and cells[0].startswith("#"):
        return True
    if next_line > line + 1 and (extent(cells) < usual or (filled == 1 and is_phrase and extent(below) >= usual > 1)):
        return True  # a blank line sets it apart
    if extent(cells) < usual and filled <= max(1, usual // 3):
        return is_phrase or len(cells) > 1 or usual > 2  # else it heads one column, whose cells hold the delimiter
    # Headings of groups of columns: they leave gaps, and the row below has words over numbers.
    return (
        "" in cells[1:usual]
        and all(cell and not _holds_number([cell]) for cell in below[1:usual])
        and len(rows) > 2
        and all(_holds_number(later[1:usual]) for _, later in rows[2:10])
        and not MISSING.intersection(map(str.lower, below[1:usual]))
    )


def _holds_number(cells: Sequence[str]) -> bool:
    return any(parse_number(cell) is not None for cell in cells)


def _decimal_mark(rows: Iterable[Sequence[Any]], delimiter: str | None) -> str | None:
    """The decimal mark that these rows prove, if they agree."""
    marked = (cell for cells in rows for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
    readings = {cell: number_readings(cell) for cell in itertools.islice(marked, 1000)}
    marks = {next(iter(each)) for each in readings.values() if len(each) == 1}
    if not marks and delimiter == "," and any(each and "." in cell for cell, each in readings.items()):
        return "."
    return marks.pop() if len(marks) == 1 else None


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1] != ""), 0)


def _is_data(cells: list[str]) -> bool:
    """Numbers name columns only when they count them, are years, or step through a range as wavelengths do."""
    numbers = [number for number in map(parse_number, cells) if number is not None]
    if 4 * len(numbers) < sum(map(bool, cells)):
        return False
    counting = numbers == list(range(len(numbers))) or (
        len(numbers) > 2 and numbers == list(range(1, len(numbers) + 1))
    )
    ordered = sorted(set(numbers)) in (numbers, numbers[::-1])
    years = all(number in range(1900, 2100) for number in numbers)
    return not ((counting and (len(numbers) > 1 or extent(cells) == 1)) or (ordered and (years or len(numbers) >= 8)))


@dataclass(frozen=True)
class Grid:
    """A header, and how the rows under it are read."""

    line: int
    header: list[str]
    path: str
    unit: str
    """What a message calls a row."""
    delimiter: str | None = None

    def read(self, body: Iterable[tuple[int, list[Any]]]) -> Sheet:
        numbered = list(self.checked(body))
        lines, rows = [line for line, _ in numbered], [cells for _, cells in numbered]
        if rows and self.is_total(lines[-1], rows[-1], zip(*rows, strict=True)):
            del rows[-1], lines[-1]
        columns = [Cells([row[place] for row in rows]) for place in range(len(self.header))]
        return self.sheet(columns, lines, rows[:HEAD])

    def checked(self, body: Iterable[tuple[int, list[Any]]]) -> Iterator[tuple[int, list[Any]]]:
        """The rows with one cell for each column, less those that are blank or repeat the header."""
        header, width = self.header, extent(self.header)
        for line, cells in body:
            filled = extent(cells)
            if width > 1 and (not filled or cells[:filled] == header[:width]):
                continue
            if len(cells) < width or filled > len(header):
                raise SimsearchError(
                    f"{self.path}, {self.unit} {line} does not have the {len(header)} cells of the header on "
                    f"{self.unit} {self.line}, but {len(cells)}. "
                    "Give each row one cell per column, and put quotes around a cell that holds the delimiter."
                )
            yield line, cells[: len(header)] + [""] * (len(header) - len(cells))

    def is_total(self, line: int, last: Sequence[Any], columns: Iterable[Sequence[Any]]) -> bool:
        """Whether the last row says that it is a total, and is one. If so, the user is warned that it is left out."""
        if not _TOTAL.match(next(filter(None, map(text_of, last)), "")) or not any(map(_ends_in_sum, columns)):
            return False
        warn(f"{self.path}, {self.unit} {line} is a total of the rows above it, and was left out.")
        return True

    def sheet(self, columns: Sequence[Cells], lines: Sequence[int] | Array, head: Iterable[Sequence[Any]]) -> Sheet:
        """Leaves out the columns that have neither a name nor a value. `head` is the first rows."""
        names = column_names(self.header, f"{self.path}, {self.unit} {self.line}")
        named = {
            name: cells
            for name, written, cells in zip(names, self.header, columns, strict=True)
            if written or any(value not in ("", None) for value in cells.python()[0])
        }
        return Sheet(
            named,
            len(lines),
            self.path,
            lambda row: f"{self.unit} {lines[row]}",
            delimiter=self.delimiter,
            decimal=_decimal_mark(head, self.delimiter),
        )


def _ends_in_sum(cells: Sequence[Any]) -> bool:
    for mark in number_readings(text_of(cells[-1])):
        *numbers, total = (number_readings(text_of(cell)).get(mark, 0) for cell in cells)
        if total and len(numbers) > 1 and math.isclose(sum(numbers), total, rel_tol=1e-3):
            return True
    return False
