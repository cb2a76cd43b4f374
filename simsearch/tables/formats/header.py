"""Finds the header among the first rows of a CSV file or a worksheet, below any title."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from simsearch.errors import SimsearchError
from simsearch.progress import note
from simsearch.protocols.decoding import UnclearFileError, WayOut
from simsearch.tables.formats.csv_rows import Row, modal_width
from simsearch.tables.sheet import match
from simsearch.tables.values.cells import shown
from simsearch.tables.values.dates import date_parses
from simsearch.tables.values.numerals import MISSING, parse_number

TYPED_ROWS = 50
"""The rows under a header that `extra_header_rows` looks at."""

_COMPARED_ROWS = 20  # the rows under a header that show what its columns hold
_GROUP_ROWS = 10  # the rows that show whether a header has two lines
_NUMERIC_SHARE = 0.25  # a first row with this share of numbers is not names, unless they are in order
_MIN_ORDERED_NAMES = 8  # this many numbers are hardly ever in order by chance
_YEARS = range(1900, 2100)
_MAX_NAME_WORDS = 2  # a longer phrase above a table is a title
_MAX_EXTRA_ROWS = 3
_SHOWN_CELLS = 8
_SENTENCE = re.compile(r"\s*+(?:\S++\s++){5}\S")  # six words: few names of columns are this long
_URL_OR_EMAIL = re.compile(r"\w+://\S+|\S+@\S+\.\w+")


class NoHeaderError(UnclearFileError):
    """The first row holds values where names were expected."""


@dataclass(frozen=True)
class Layout:
    """Where a table lies among the rows, as far as the user has said. `File` describes these options."""

    header: bool | None = True
    """As in `protocols.Reader`."""
    skip: int | None = None
    header_rows: int | None = None
    footer_rows: int | None = None
    known_names: tuple[str, ...] = ()
    """The columns of an earlier table. A row that names one is a header."""


def find_header(rows: Sequence[Row], path: str, layout: Layout) -> tuple[Row, int]:
    """(the table's first row, the line that its items start from). The two are one line if there is no header."""
    rows = [row for row in rows if any(row[1])]
    if not rows:
        raise SimsearchError(f"{path} is empty. It needs a header with the column names, and then the rows.")
    start = _after_preamble(rows, _after_titles(rows)) if layout.skip is None else 0
    line, cells = rows[start]
    below = [later for _, later in rows[start + 1 :] if later != cells]
    header = layout.header
    if header is None:
        is_stated = bool(layout.header_rows) or _names_any(cells, layout.known_names)
        header = is_stated or _is_evidently_header(cells, below, f"Line {line} of {path}")
    elif header and not layout.header_rows:
        _check_depth(cells, below, f"{path}, line {line}")
        if not _names_any(cells, layout.known_names):
            _check_header(cells, below, f"{path} seems to have no header: line {line}", layout)
            if start == 1:
                _check_title(rows[0], rows[1], below, path)
    if not header:
        start = min(start, _first_full_row(rows))
    if start:
        note(f"The table in {path} starts on line {rows[start][0]}; the lines above were skipped.")
    if not header:
        return rows[start], rows[start][0]
    last_line, _ = rows[start : start + (layout.header_rows or 1)][-1]
    return rows[start], last_line + 1


def extent(cells: Sequence[object]) -> int:
    """The number of cells up to the last that is filled."""
    count = len(cells)
    while count and cells[count - 1] == "":
        count -= 1
    return count


def _first_full_row(rows: Sequence[Row]) -> int:
    """Without a header, a row with gaps is data. A title has too few cells, or a blank line under it."""
    usual = modal_width(len(cells) for _, cells in rows)
    for index, ((line, cells), (next_line, _)) in enumerate(itertools.pairwise(rows)):
        is_set_apart = extent(cells) == 1 and next_line > line + 1
        if len(cells) >= usual and not is_set_apart:
            return index
    return len(rows) - 1


def _after_titles(rows: Sequence[Row]) -> int:
    usual = modal_width(extent(cells) for _, cells in rows)
    width = modal_width(len(cells) for _, cells in rows)  # more than `usual` if the last column is mostly empty
    for index, (_, cells) in enumerate(rows[:-1]):
        is_comment = cells[0].startswith("#") and extent(cells) not in (usual, width)  # a column may be named #
        if not (is_comment or _is_title(rows[index], rows[index + 1], usual) or _is_group_header(rows[index:], usual)):
            return index
    return len(rows) - 1


def _after_preamble(rows: Sequence[Row], start: int) -> int:
    """Short rows, such as "Account:,123", are above the table if its first full row is clearly a header."""
    usual = modal_width(extent(cells) for _, cells in rows[len(rows) // 2 :])  # they may outnumber a short table's rows
    full = next((index for index in range(start, len(rows)) if extent(rows[index][1]) >= usual), start)
    cells, *below = (cells for _, cells in rows[full:])
    is_set_apart = full > start + 1 and rows[full][0] - rows[start][0] > full - start  # several rows, and a blank line
    is_header = all(map(_is_word, cells[:usual])) and (is_set_apart or _has_name_over_values(cells, below))
    return full if is_header else start


def _is_title(row: Row, next_row: Row, usual: int) -> bool:
    """Whether a row is a title above a table that has `usual` columns."""
    line, cells = row
    next_line, below = next_row
    filled = sum(map(bool, cells))
    is_short = extent(cells) < usual
    is_phrase = " " in "".join(cells)
    is_lone_phrase = filled == 1 and is_phrase and extent(below) >= usual > 1
    blank_line_follows = next_line > line + 1
    if blank_line_follows and (is_short or is_lone_phrase):
        return True
    if is_short and filled <= max(1, usual // 3):
        # A lone word over two columns is the header of one column, whose cells hold the delimiter.
        return is_phrase or len(cells) > 1 or usual > 2
    return False


def _is_group_header(rows: Sequence[Row], usual: int) -> bool:
    """Whether the first row names groups of columns: it has gaps, and the next has words over numbers."""
    first, second, *later = (cells[1:usual] for _, cells in rows[:_GROUP_ROWS])
    return (
        "" in first
        and all(map(_is_word, second))
        and bool(later)
        and all(any(map(_is_number, cells)) for cells in later)
    )


def _names_any(cells: list[str], known_names: Sequence[str]) -> bool:
    return cells[0].lower() == "id" or bool(match(known_names, cells))


def _check_header(cells: list[str], below: list[list[str]], opening: str, layout: Layout) -> None:
    """Refuse a header that may well be a row."""
    numbers = _numbers(cells)
    if len(numbers) >= _NUMERIC_SHARE * sum(map(bool, cells)):
        is_suspect = not _numbers_are_names(numbers, extent(cells))
    else:
        is_suspect = not _has_name_over_values(cells, below) and any(map(_resembles, cells, _columns(cells, below)))
    if not is_suspect:
        return
    ways = [WayOut("header_rows", 1, "take it for the names all the same")]
    if not layout.known_names:  # a later table must name its columns as the first did
        ways.insert(0, WayOut("header", False, "read it as a row"))
    values = shown(", ".join(cells[:_SHOWN_CELLS]))
    raise NoHeaderError(f"{opening} looks like a row ({values}). Add a first line that names the columns.", *ways)


def _check_depth(cells: list[str], below: list[list[str]], where: str) -> None:
    if extra := extra_header_rows(cells, below):
        raise UnclearFileError(
            f"{where}: the header seems to take {extra + 1} rows, since the row under it "
            f"({shown(', '.join(below[0][:_SHOWN_CELLS]))}) is unlike the others. Keep only the row of names.",
            WayOut("header_rows", extra + 1, "leave out the rest of the header"),
            WayOut("header_rows", 1, "read it as items"),
        )


def extra_header_rows(cells: Sequence[str], below: Sequence[Sequence[str]]) -> int:
    """The rows between a header and its columns of numbers or dates, such as a survey's questions, or units."""
    for extra in range(min(_MAX_EXTRA_ROWS, len(below) - 2), 0, -1):
        columns = _columns(cells, below[extra:TYPED_ROWS])
        typed = {index for index, column in enumerate(columns) if _holds_values(column)}
        if all(_continues_header(row, cells, typed) for row in below[:extra]):
            return extra
    return 0


def _continues_header(row: Sequence[str], header: Sequence[str], typed: set[int]) -> bool:
    """Whether a row has no value in any `typed` column, and more evidence than one invalid cell."""
    filled = {index: cell for index, cell in enumerate(row[: len(header)]) if cell.lower() not in MISSING}
    over_values = [cell for index, cell in filled.items() if index in typed]
    if not typed or not filled or not all(map(_is_name, over_values)):
        return False
    words = [cell for cell in over_values if not re.search(r"\d", cell)]
    is_only_units = len(words) == len(filled) and len(header) > 1
    fills_gaps = any(index and not header[index] for index in filled)
    return len(words) > 1 or is_only_units or fills_gaps


def _check_title(title: Row, header: Row, below: list[list[str]], path: str) -> None:
    """A brief title right above words could be the name of the only column, whose cells hold the delimiter."""
    title_line, (text, *padding) = title
    line, cells = header
    if padding or line > title_line + 1 or text.startswith("#") or len(text.split()) > _MAX_NAME_WORDS:
        return
    if not _has_name_over_values(cells, below):
        raise UnclearFileError(
            f"{path}, line {title_line}: {shown(text)} may be a title, or the name of the only column. "
            "Delete a title, or put quotes around each cell of one column.",
            WayOut("skip", title_line, "skip it"),
            WayOut("delimiter", "none", "read one column"),
        )


def _is_evidently_header(cells: list[str], below: list[list[str]], where: str) -> bool:
    """For a file that is expected to have no header."""
    if _has_name_over_values(cells, below) or cells[-1].lower() == "label":
        return True
    numbers = _numbers(cells)
    if not below or not numbers or not all(cell.isdecimal() or cell == "" for cell in cells):
        return False
    columns = zip(cells, _columns(cells, below), strict=True)
    if any(cell and column and all(map(_is_word, column)) for cell, column in columns):
        return True
    is_like_next_row = all(cell.isdecimal() for cell in below[0])
    if not _numbers_are_names(numbers, extent(cells)) or (numbers[0] != 0 and is_like_next_row):
        return False
    note(f"{where} was read as a header. If it is a row, put a line of column numbers above it.")
    return True


def _columns(cells: Sequence[str], below: Sequence[Sequence[str]]) -> list[list[str]]:
    """The filled cells under each of a row's cells."""
    columns = ([row[index] for row in below if index < len(row)] for index in range(len(cells)))
    return [[value for value in column if value.lower() not in MISSING] for column in columns]


def _has_name_over_values(cells: list[str], below: list[list[str]]) -> bool:
    """Whether the row has a word over a column of numbers or dates, which proves it a header."""
    columns = zip(cells, _columns(cells, below), strict=True)
    return any(_is_name(cell) and _holds_values(column) for cell, column in columns)


def _holds_values(column: list[str]) -> bool:
    return bool(column) and all(_is_number(value) or date_parses(value) for value in column[:_COMPARED_ROWS])


def _is_name(cell: str) -> bool:
    return _is_word(cell) and not date_parses(cell)


def _resembles(cell: str, column: list[str]) -> bool:
    """Whether a cell looks like one of the values under it, and not like their name."""
    some = column[:_COMPARED_ROWS]
    tests = [test for test in (_is_number, date_parses, _URL_OR_EMAIL.fullmatch, _SENTENCE.match) if test(cell)]
    return cell in column or any(2 * len(list(filter(test, some))) > len(some) for test in tests)


def _numbers_are_names(numbers: list[float], width: int) -> bool:
    """Numbers name columns when they count them, are years, or step through a range as wavelengths do."""
    count = len(numbers)
    if numbers == list(range(count)) and (count > 1 or width == 1):
        return True
    if numbers == list(range(1, count + 1)) and count > 2:
        return True
    is_ordered = sorted(set(numbers)) in (numbers, numbers[::-1])
    return is_ordered and (count >= _MIN_ORDERED_NAMES or all(number in _YEARS for number in numbers))


def _numbers(cells: list[str]) -> list[float]:
    return [number for number in map(parse_number, cells) if number is not None]


def _is_number(cell: str) -> bool:
    return parse_number(cell) is not None


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_number(cell)
