"""The header and the rows of a grid of cells: a CSV file or a worksheet."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from simsearch.errors import SimsearchError
from simsearch.progress import note
from simsearch.tables.cells import Cells, shown
from simsearch.tables.numerals import parse_number
from simsearch.tables.sheet import Sheet, column_names

Row = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

HEAD = 200


def find_header(rows: Sequence[Row], path: str) -> Row:
    """The first row that is not a title or a comment."""
    rows = [row for row in rows if any(row[1])]
    if not rows:
        raise SimsearchError(f"{path} is empty. It needs a header with the column names, and then the rows.")
    usual = max(statistics.multimode(extent(cells) for _, cells in rows))
    for (line, cells), (next_line, _) in zip(rows, [*rows[1:], rows[-1]], strict=True):
        filled = sum(map(bool, cells))
        set_apart = next_line > line + 1 and (extent(cells) < usual or (filled == 1 and " " in "".join(cells)))
        short = extent(cells) < usual and filled <= max(1, usual // 3)
        if next_line == line or not (set_apart or short or (cells[0].startswith("#") and extent(cells) != usual)):
            break
    if _is_data(cells):
        raise SimsearchError(
            f"{path} seems to have no header: line {line} holds values ({shown(', '.join(cells[:8]))}). "
            "Add a first line that names the columns in words."
        )
    if line > rows[0][0]:
        note(f"The header of {path} is on line {line}; the lines above it were skipped.")
    return line, cells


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


def from_grid(
    header: list[str], line: int, body: Iterable[tuple[int, list[Any]]], path: str, unit: str, **known: Any
) -> Sheet:
    """A sheet of the rows under a header, less those that are blank or repeat it."""
    width, lines, rows = extent(header), [], []
    for number, cells in body:
        filled = extent(cells)
        if width > 1 and (not filled or cells[:filled] == header[:width]):
            continue
        if len(cells) < width or filled > len(header):
            raise SimsearchError(
                f"{path}, {unit} {number} has {len(cells)} cells, but the header on {unit} {line} has {len(header)}. "
                "Give each row one cell per column, and put quotes around a cell that holds the delimiter."
            )
        lines.append(number)
        rows.append(cells + [""] * (len(header) - len(cells)))
    columns = [Cells([row[place] for row in rows]) for place in range(len(header))]
    named = named_columns(header, columns, f"{path}, {unit} {line}")
    return Sheet(named, len(rows), path, lambda row: f"{unit} {lines[row]}", **known)


def named_columns(header: list[str], columns: Sequence[Cells], where: str) -> dict[str, Cells]:
    """Leave out the columns that have neither a name nor a value."""
    return {
        name: cells
        for name, written, cells in zip(column_names(header, where), header, columns, strict=True)
        if written or any(value not in ("", None) for value in cells.python()[0])
    }
