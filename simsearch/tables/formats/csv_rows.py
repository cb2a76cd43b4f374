"""Splits delimited text into rows of cells. Tables, cost matrices and judgements all come through here."""

import contextlib
import csv
import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simsearch.errors import SimsearchError
from simsearch.process import Borrowed
from simsearch.progress import note
from simsearch.tables.values.cells import MAX_CELL
from simsearch.tables.values.numerals import parse_number
from simsearch.tables.values.respelling import unescape_formula

Row = tuple[int, list[Any]]
"""The line that a row starts on, and its cells."""

DELIMITERS = ",;\t|"
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "none": "\uffff"}  # no text holds U+FFFF
_SAMPLE_LINES = 50  # enough to get past a title, and to outvote a few irregular rows
_DECLARATION = re.compile(r'"?sep=([ -~\t])"?[,;\t]*\n', re.IGNORECASE)  # Excel's first line
_ESCAPE = re.compile(r'\\(["\\\n])')


class QuoteError(SimsearchError):
    """A quote opens a cell and does not close it."""


@Borrowed
def _long_cells() -> Callable[[], object]:
    before = csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    return lambda: csv.field_size_limit(before)


@dataclass(frozen=True)
class DelimitedText:
    """A file's text, and its CSV dialect."""

    text: str
    path: Path
    delimiter: str
    quoting: Any = csv.QUOTE_MINIMAL

    def rows(self) -> Iterator[Row]:
        """Every row that is not an empty line, less the spaces around its cells and the escapes before formulas."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for text in split_lines(self.text):
                taken.append(text)
                yield text
            taken.append("")  # a quote that is open at the end now shows as a row of several lines

        reader = self._parse(lines())
        line = 1
        with _long_cells():
            while True:
                try:
                    cells = next(reader)
                except StopIteration:
                    return
                except csv.Error as error:
                    # An unmatched quote would swallow later rows, so a row of several lines must follow RFC 4180.
                    if len(taken) > 1 or self.delimiter == "\t":
                        raise self._explain(error, line) from None
                    cells = self._split_leniently(taken[0], line)
                if cells:
                    yield line, _stripped(cells, "".join(taken))
                line += len(taken)
                taken.clear()

    def _parse(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, quoting=self.quoting, strict=True)

    def _split_leniently(self, text: str, line: int) -> list[str]:
        """A cell that goes on after its closing quote, as "Weird Al" Yankovic does, is kept as it is written."""

        def requoted(cell: re.Match[str]) -> str:
            return quoted(cell[0].strip()) if cell["rest"].strip() else cell[0].rstrip()

        mark = re.escape(self.delimiter)
        repaired = re.sub(rf'(?<![^{mark}]) *"(?:[^"]|"")*+"(?P<rest>[^{mark}\n]*)', requoted, text)
        try:
            return next(self._parse([repaired]))
        except csv.Error as error:
            raise self._explain(error, line) from None

    def without_backslashes(self) -> "DelimitedText":
        """With "" for the \\" of Spark and MySQL, if the quotes follow their rules and not those of RFC 4180.

        The csv module's `escapechar` would also drop the backslashes of C:\\data and \\N.
        """
        if '\\"' not in self.text:
            return self
        mark = re.escape(self.delimiter)
        doubled = rf' *+"(?:[^"]++|"")*+"|[^"{mark}\n]*+'
        escaped = rf' *+"(?:[^"\\]++|\\.)*+"|(?:[^"\\{mark}\n]++|\\.)*+'
        if self._consists_of(doubled) or not self._consists_of(escaped):
            return self

        def unescaped(found: re.Match[str]) -> str:
            cell = found[0].strip()
            if cell.startswith('"'):
                cell = cell[1:-1]
            elif '\\"' not in cell:
                return found[0]
            return quoted(_ESCAPE.sub(r"\1", cell))

        note(f'In {self.path}, \\" was read as a quote mark.')
        return replace(self, text=re.sub(escaped, unescaped, self.text, flags=re.DOTALL))

    def _consists_of(self, cell: str) -> bool:
        """Whether every cell of the text matches a pattern."""
        cells = rf"(?:(?:{cell})(?:{re.escape(self.delimiter)}|\r?\n|\Z))*+"
        return re.fullmatch(cells, self.text, re.DOTALL) is not None

    def _explain(self, error: csv.Error, line: int) -> SimsearchError:
        where = f"{self.path}, line {line}"
        if "limit" in str(error):
            return SimsearchError(f"{where} has a cell of over {MAX_CELL:,} characters. Shorten it.")
        return QuoteError(f'{where} opens a quote that is not closed. Close it, and write a quote within a cell as "".')


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _stripped(cells: list[str], written: str) -> list[str]:
    """Spaces within a cell's quotes are its own."""
    stripped = list(map(str.strip, cells))
    if '"' in written and stripped != cells:
        stripped = [cell if quoted(cell) in written else bare for cell, bare in zip(cells, stripped, strict=True)]
    if "'" in written:
        stripped = [unescape_formula(cell) if cell.startswith("'") else cell for cell in stripped]
    return stripped


def split_lines(text: str) -> Iterator[str]:
    """With their line feeds. `str.splitlines` would also split at characters that a cell may hold."""
    return (found[0] for found in re.finditer(r".+\n?|\n", text))


@_long_cells()
def find_delimiter(text: str, path: Path, stated: str | None = None) -> DelimitedText:
    """Detect the delimiter from the first lines, unless the user or the file states it."""
    if declared := _DECLARATION.match(text):
        text = "\n" + text[declared.end() :]
    if stated is not None:
        delimiter = _NAMED_DELIMITERS.get(stated, stated)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise SimsearchError(f"The delimiter cannot be {stated!r}. Give one character, tab, space or none.")
        return DelimitedText(text, path, delimiter)
    if declared:
        return DelimitedText(text, path, declared[1])
    sample = list(itertools.islice(split_lines(text), _SAMPLE_LINES))
    if wrapped := _find_wrapping(sample):
        outer, inner = wrapped
        note(
            f"Each line of {path} is a whole row in one cell, as a spreadsheet saves a file that it "
            f"did not split. The rows were split at {inner!r}."
        )
        unwrapped = "\n".join(_unwrap(line, outer) for line in split_lines(text))
        return DelimitedText(unwrapped, path, inner)
    candidates = "\t" + DELIMITERS if ".tsv" in path.name.lower() else DELIMITERS
    found = DelimitedText(text, path, _best_delimiter(sample, candidates))
    if _is_aligned_with_spaces(sample, found.delimiter):
        note(f"The columns of {path} were split at spaces, since it has no other delimiter.")
        trimmed = "\n".join(line.strip() for line in split_lines(text))
        return replace(found, text=trimmed, delimiter=" ")
    return found


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    """The filled rows of a sample, as far as this delimiter can read it."""
    rows: list[list[str]] = []
    with contextlib.suppress(csv.Error):
        rows.extend(filter(any, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    return rows


def modal_width(widths: Iterable[int]) -> int:
    """The wider one where they tie."""
    return max(statistics.multimode(widths), default=0)


def _count_modal_rows(rows: list[list[str]]) -> int:
    """How many rows have the usual number of cells, if that is two or more."""
    width = modal_width(map(len, rows))
    return sum(len(cells) == width for cells in rows) if width > 1 else 0


def _best_delimiter(lines: list[str], candidates: str) -> str:
    def score(delimiter: str) -> tuple[bool, int, bool]:
        rows = _split(lines, delimiter)
        count = _count_modal_rows(rows)
        fits_all = count == len(rows) > 1  # a count alone would favour a mark that fills a cell of many lines
        return fits_all, count, count > 0 and delimiter != ","  # commas also come within cells

    return max(candidates, key=score)


def _find_wrapping(lines: list[str]) -> tuple[str, str] | None:
    """(the spreadsheet's delimiter, the table's own), if every row of the table lies in one cell.

    Such lines end in the spreadsheet's delimiter, or are quoted whole.
    """
    first = next((line.strip("\n") for line in lines if line.strip()), "")
    padded = first.endswith(tuple(DELIMITERS))
    if not padded and not re.fullmatch(r'"(?:[^"]|"")*"', first):
        return None
    outer = first[-1] if padded else ";"
    is_split = [any(cells[1:]) for cells in _split(lines, outer)]
    if not is_split or is_split[0] or sum(is_split) > len(is_split) / 2:
        return None
    unwrapped = [_unwrap(line, outer) + "\n" for line in lines]
    inner = _best_delimiter(unwrapped, DELIMITERS.replace(outer, ""))
    rows = _split(unwrapped, inner)
    is_table = _count_modal_rows(rows) > len(rows) / 2 and len(rows[0]) == modal_width(map(len, rows))
    is_phrase = not padded and f"{inner} " in first  # one column named "City, State"
    return (outer, inner) if is_table and not is_phrase else None


def _unwrap(line: str, outer: str) -> str:
    """A line as it was before a spreadsheet split it at `outer`, quoted it and padded it."""
    try:
        cells = next(csv.reader([line], delimiter=outer, strict=True))
    except csv.Error:  # the quotes are the table's own
        cells = [line.removesuffix("\n")]
    return outer.join(cells).rstrip(outer)


def _is_aligned_with_spaces(lines: list[str], delimiter: str) -> bool:
    """Whether no delimiter splits these lines, but spaces split them all alike, and mostly into numbers."""
    filled = [line for line in lines if line.strip() and not line.startswith("#")]
    if len(filled) < 2 or _count_modal_rows(_split(filled, delimiter)):
        return False
    rows = _split([line.strip() for line in filled], " ")
    if _count_modal_rows(rows) < len(filled):
        return False
    if all(parse_number(line) is not None for line in filled[1:]):  # such as 1 234
        return False
    return statistics.fmean(parse_number(cell) is not None for row in rows[1:] for cell in row) > 1 / 2
