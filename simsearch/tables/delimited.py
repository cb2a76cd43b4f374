"""CSV and TSV. Arrow reads the cells of a regular file; Python's reader finds the header and reads irregular ones."""

import contextlib
import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simsearch.errors import SimsearchError
from simsearch.tables.arrow import ArrowCells, to_numpy
from simsearch.tables.cells import MAX_CELL, Cells
from simsearch.tables.grid import HEAD, TOTAL, Row, decimal_mark, find_header, from_grid, named_columns
from simsearch.tables.sheet import Sheet, check_width


def read_delimited(data: bytes, path: Path) -> Sheet:
    """Read UTF-8 whose lines end in a line feed."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    if declared := re.match(rb'"?sep=([ -~\t])"?[,;\t]*(?=\n)', data, re.IGNORECASE):
        delimiter, data = declared[1].decode(), data[declared.end() :]
    else:
        delimiter = _delimiter(data, "\t,;|" if ".tsv" in path.name.lower() else ",;\t|")
    try:
        return _read(data, str(path), delimiter, quoted=True)
    except _QuoteError:
        if delimiter != "\t":
            raise
        return _read(data, str(path), delimiter, quoted=False)  # many TSV writers give quotes no meaning


class _QuoteError(SimsearchError):
    pass


def _read(data: bytes, path: str, delimiter: str, quoted: bool) -> Sheet:
    rows = _rows(data, path, delimiter, quoted)
    head = list(itertools.islice(rows, HEAD))
    check_width(max((len(cells) for _, cells in head), default=0), path)
    line, header = find_header(head, path)
    body = [row for row in head if row[0] > line]
    regular = len(head) == HEAD and body and _read_regular(data, body[0][0], header, delimiter, quoted)
    if not regular:
        return from_grid(header, line, itertools.chain(body, rows), path, "line", delimiter)
    columns, lines = regular
    named = named_columns(header, columns, f"{path}, line {line}")
    mark = decimal_mark((cells for _, cells in body), delimiter)
    return Sheet(named, len(lines), path, lambda row: f"line {lines[row]}", delimiter=delimiter, decimal=mark)


def _rows(data: bytes, path: str, delimiter: str, quoted: bool = True) -> Iterator[Row]:
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for text in map(bytes.decode, io.BytesIO(data)):
            taken.append(text)
            yield text
        taken.append("")  # a quote that is open at the end now shows as a row of several lines

    options: dict[str, Any] = {
        "delimiter": delimiter,
        "skipinitialspace": True,
        "quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    }
    line = 1
    try:
        for cells in csv.reader(lines(), **options):
            # A stray quote would swallow the rows after it, so a row of several lines must follow the rules.
            if len(taken) > 1 or (delimiter == "\t" and '"' in taken[0]):
                next(csv.reader(taken, strict=True, **options))
            if cells:
                yield line, [cell.strip() for cell in cells]
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        if "limit" in str(error):
            raise SimsearchError(
                f"{path}, line {line} has a cell of over {MAX_CELL:,} characters. Shorten it."
            ) from None
        raise _QuoteError(
            f'{path}, line {line} opens a quote that is not closed. Close it, and write a quote within a cell as "".'
        ) from None


def _delimiter(data: bytes, candidates: str) -> str:
    """The delimiter that cuts the most of the first rows into one number of cells."""

    def merit(delimiter: str) -> tuple[int, bool]:
        rows: list[list[str]] = []
        with contextlib.suppress(csv.Error):
            lines = map(bytes.decode, itertools.islice(io.BytesIO(data), 50))
            rows.extend(filter(any, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        width = max(statistics.multimode(map(len, rows)), default=0)
        if width < 2:
            return 0, False
        return sum(len(cells) == width for cells in rows), delimiter != ","  # commas also come within cells

    return max(candidates, key=merit)


def _read_regular(
    data: bytes, first: int, header: list[str], delimiter: str, quoted: bool
) -> tuple[list[Cells], Any] | None:
    """The columns from line `first` on and each row's line, or None if any row needs a closer look."""
    stream = io.BytesIO(data)
    start = sum(map(len, itertools.islice(stream, first - 1)))
    end = len(data)
    while data[end - 1] == ord("\n"):
        end -= 1
    if TOTAL.match(data[data.rfind(b"\n", 0, end) + 1 : end].decode()):
        return None
    has_quotes = quoted and data.find(b'"', start) >= 0
    if has_quotes and not _whole_quotes(pa.py_buffer(data)[start:end], delimiter):
        return None
    names = [str(place) for place in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data)[start:end],
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    heights = np.ones(len(table), np.int64)
    if data.count(b"\n", start, end) + 1 != len(table):
        for column in columns:
            heights += np.nan_to_num(to_numpy(pc.count_substring(column, "\n").cast(pa.float64()))).astype(np.int64)
    lines = first + np.cumsum(heights) - heights
    if not data.isascii() or b" " in data or (delimiter != "\t" and b"\t" in data):
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    # Rows that are blank or repeat the header. The first column or two rule out nearly all.
    suspects = None
    for name, column in zip(header, columns, strict=True):
        literal = "".join(f"\\x{{{ord(letter):x}}}" for letter in name[:200])
        idle = pc.or_kleene(
            column.is_null(), pc.match_substring_regex(column, f"^$|^{literal}{'$' * (len(name) <= 200)}")
        )
        suspects = idle if suspects is None else pc.and_(suspects, idle)
        if not pc.any(suspects).as_py():
            return [ArrowCells.of(column) for column in columns], lines
    return None


def _whole_quotes(buffer: Any, delimiter: str) -> bool:
    """Whether every quote that opens a cell also closes it. Arrow's reader lets the others pass."""
    mark = f"\\x{ord(delimiter):02x}"
    cell = f'(?:"(?:[^"]|"")*"| *(?:[^" {mark}\\n][^{mark}\\n]*)?)'
    offsets = pa.py_buffer(np.array([0, len(buffer)], np.int64))
    text = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, buffer])
    return bool(pc.match_substring_regex(text, f"^{cell}(?:[{mark}\\n]{cell})*$")[0].as_py())
