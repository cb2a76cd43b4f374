"""The cells of a long CSV file as Arrow arrays, which take a fifth of the memory of Python's strings."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from simsearch.tables.formats.csv_rows import Row

_BATCH_CELLS = 1 << 16  # so that a batch is still in the processor's cache when it is turned into columns
_FEWEST_BATCH_ROWS = 256  # each array has a fixed cost, which a wide table would pay too often


def text_columns(rows: Iterator[Row], width: int) -> tuple[list[int], list[Any]]:
    """(each row's line, a chunked array of strings for each column). An empty cell is null."""
    lines = []
    chunks: list[list[Any]] = [[] for _ in range(width)]
    batch_rows = max(_FEWEST_BATCH_ROWS, _BATCH_CELLS // width)
    while True:
        batch: list[str] = []
        for line, cells in islice(rows, batch_rows):
            lines.append(line)
            batch += cells
        if not batch:
            return lines, [pa.chunked_array(column, pa.large_string()) for column in chunks]
        for place, column in enumerate(chunks):
            column.append(_strings(batch[place::width]))


def _strings(cells: list[str]) -> Any:
    """Made from buffers, since `pyarrow.array` is slower and imports pandas."""
    joined = "\0".join(["", *cells, ""]).encode()
    separators = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
    if len(separators) > len(cells) + 1:  # a cell holds a NUL itself
        return pa.array([cell or None for cell in cells], pa.large_string())
    offsets = separators - np.arange(len(separators))
    is_filled = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
    buffers = [is_filled, offsets.astype(np.int64), joined.replace(b"\0", b"")]
    return pa.Array.from_buffers(pa.large_string(), len(cells), list(map(pa.py_buffer, buffers)))
