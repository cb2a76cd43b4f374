"""CSV and TSV, a block at a time. Arrow reads a regular block; Python's reader finds the header and reads the rest."""

import contextlib
import csv
import itertools
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simsearch.arrays import Array
from simsearch.errors import SimsearchError
from simsearch.tables.arrow import ArrowCells, to_numpy
from simsearch.tables.cells import MAX_CELL
from simsearch.tables.decoding import Block, TextFile, split_lines
from simsearch.tables.grid import HEAD, Grid, Row, find_header
from simsearch.tables.sheet import Sheet, check_width


def read_delimited(file: TextFile) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    lines = list(itertools.islice(file.lines(), 50))
    declared = re.match(r'"?sep=([ -~\t])"?[,;\t]*\n', lines[0], re.IGNORECASE)
    candidates = "\t,;|" if ".tsv" in file.path.name.lower() else ",;\t|"
    reader = _Reader(file, declared[1], first_line=2) if declared else _Reader(file, _delimiter(lines, candidates))
    try:
        return reader.read()
    except _QuoteError:
        if reader.delimiter != "\t":
            raise
        return replace(reader, quoted=False).read()  # many TSV writers give quotes no meaning


def _delimiter(lines: list[str], candidates: str) -> str:
    """The delimiter that cuts the most of these lines into one number of cells."""

    def merit(delimiter: str) -> tuple[int, bool]:
        rows: list[list[str]] = []
        with contextlib.suppress(csv.Error):
            rows.extend(filter(any, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        width = max(statistics.multimode(map(len, rows)), default=0)
        if width < 2:
            return 0, False
        return sum(len(cells) == width for cells in rows), delimiter != ","  # commas also come within cells

    return max(candidates, key=merit)


class _QuoteError(SimsearchError):
    pass


@dataclass(frozen=True)
class _Reader:
    file: TextFile
    delimiter: str
    first_line: int = 1
    quoted: bool = True

    def read(self) -> Sheet:
        path, top = str(self.file.path), self.file.blocks(self.first_line)
        rows = (row for block in top for row in self._rows(block, top))
        head = list(itertools.islice(rows, HEAD))
        check_width(max((len(cells) for _, cells in head), default=0), path)
        grid = Grid(*find_header(head, path), path, "line", self.delimiter)
        body = [row for row in head if row[0] > grid.line]
        if len(head) < HEAD or not body:
            return grid.read(itertools.chain(body, rows))
        blocks = self.file.blocks(body[0][0])
        batches = [self._regular(block, grid.header) or self._irregular(block, blocks, grid) for block in blocks]
        columns = [pa.chunked_array(chunks) for chunks in zip(*(columns for columns, _ in batches), strict=True)]
        lines = np.concatenate([lines for _, lines in batches])
        last = [column[-1].as_py() for column in columns] if len(lines) else []
        if last and grid.is_total(lines[-1], last, (column.to_pylist() for column in columns)):
            columns, lines = [column[:-1] for column in columns], lines[:-1]
        return grid.sheet([ArrowCells.of(column) for column in columns], lines, [cells for _, cells in body])

    def _rows(self, block: Block, later: Iterator[Block]) -> Iterator[Row]:
        """The rows of a block, and of the later ones that a quoted cell runs on into."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for each in itertools.chain([block], later):
                for text in split_lines(each.text):
                    taken.append(text)
                    yield text
                if not taken:
                    return
            taken.append("")  # a quote that is open at the end now shows as a row of several lines

        options: dict[str, Any] = {
            "delimiter": self.delimiter,
            "skipinitialspace": True,
            "quoting": csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
        }
        line = block.line
        try:
            for cells in csv.reader(lines(), **options):
                # A stray quote would swallow the rows after it, so a row of several lines must follow the rules.
                if len(taken) > 1 or (self.delimiter == "\t" and '"' in taken[0]):
                    next(csv.reader(taken, strict=True, **options))
                if cells:
                    yield line, [cell.strip() for cell in cells]
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            where = f"{self.file.path}, line {line}"
            if "limit" in str(error):
                raise SimsearchError(f"{where} has a cell of over {MAX_CELL:,} characters. Shorten it.") from None
            raise _QuoteError(
                f'{where} opens a quote that is not closed. Close it, and write a quote within a cell as "".'
            ) from None

    def _irregular(self, block: Block, later: Iterator[Block], grid: Grid) -> tuple[list[Any], Array]:
        """(a block's columns, each row's line)."""
        rows, lines = grid.checked(self._rows(block, later)), []
        chunks: list[list[Any]] = [[pa.nulls(0, pa.string())] for _ in grid.header]
        while some := list(itertools.islice(rows, max(1, 500_000 // len(chunks)))):
            lines += [line for line, _ in some]
            for column, cells in zip(chunks, zip(*(cells for _, cells in some), strict=True), strict=True):
                column.append(pa.array([cell or None for cell in cells], pa.string()))
        return [pa.concat_arrays(column) for column in chunks], np.array(lines, np.int64)

    def _regular(self, block: Block, header: list[str]) -> tuple[list[Any], Array] | None:
        """The same, far sooner, or None if any row needs a closer look."""
        data = block.text.rstrip("\n").encode()
        has_quotes = self.quoted and b'"' in data
        # Arrow would drop a leading byte-order mark, which is a part of the cell here.
        if block.text.startswith("\ufeff") or (has_quotes and not _whole_quotes(data, self.delimiter)):
            return None
        names = [str(place) for place in range(len(header))]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    quote_char='"' if self.quoted else False,
                    newlines_in_values=has_quotes,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        heights = np.ones(len(table), np.int64)
        if has_quotes and data.count(b"\n") + 1 != len(table):
            for column in columns:
                heights += np.nan_to_num(to_numpy(pc.count_substring(column, "\n").cast(pa.float64()))).astype(np.int64)
        if not block.text.isascii() or b" " in data or (self.delimiter != "\t" and b"\t" in data):
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
        return None if _has_idle_rows(columns, header) else (columns, block.line + np.cumsum(heights) - heights)


def _has_idle_rows(columns: list[Any], header: list[str]) -> bool:
    """Whether some row may be blank or repeat the header. The first column or two rule out nearly all."""
    suspects = None
    for name, column in zip(header, columns, strict=True):
        literal = "".join(f"\\x{{{ord(letter):x}}}" for letter in name[:200])
        idle = pc.or_kleene(
            column.is_null(), pc.match_substring_regex(column, f"^$|^{literal}{'$' * (len(name) <= 200)}")
        )
        suspects = idle if suspects is None else pc.and_(suspects, idle)
        if not pc.any(suspects).as_py():
            return False
    return True


def _whole_quotes(data: bytes, delimiter: str) -> bool:
    """Whether every quote that opens a cell also closes it. Arrow's reader lets the others pass."""
    mark = f"\\x{ord(delimiter):02x}"
    cell = f'(?:"(?:[^"]|"")*"| *(?:[^" {mark}\\n][^{mark}\\n]*)?)'
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    text = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(text, f"^{cell}(?:[{mark}\\n]{cell})*$")[0].as_py())
