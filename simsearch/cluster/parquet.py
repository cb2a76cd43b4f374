"""Chosen rows of Parquet files, read without the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simsearch.numeric.arrays import Array
from simsearch.tables.formats.parquet_files import ParquetFiles, ParquetPart, cells_of
from simsearch.tables.sheet import Sheet

_BATCH_ROWS = 1 << 14


@dataclass(frozen=True)
class ParquetRows:
    """A position counts rows through the files in order of name."""

    path: Path
    parts: dict[range, ParquetPart]
    """Each file that has rows, by their positions."""
    names: list[str]
    schema: Any

    @classmethod
    def open(cls, path: Path) -> "ParquetRows":
        files = ParquetFiles.open(path.absolute())  # a worker has its own working folder
        parts = {}
        start = 0
        for part in files.parts:
            if part.rows:
                parts[range(start, start + part.rows)] = part
            start += part.rows
        return cls(files.path, parts, files.names, files.schema)

    def __len__(self) -> int:
        return max((span.stop for span in self.parts), default=0)

    def around(self, span: range) -> "ParquetRows":
        """The same with only the files that hold those positions, to keep a task small."""
        parts = {own: part for own, part in self.parts.items() if own.start < span.stop and own.stop > span.start}
        return replace(self, parts=parts)

    def place(self, position: int) -> str:
        return f"{self.path}, {self._locate(position)}"

    def _locate(self, position: int) -> str:
        span = next(span for span in self.parts if position < span.stop)
        row = f"row {position - span.start}"
        file = self.parts[span].path
        if file == self.path:
            return row
        return f"{file.relative_to(self.path)}, {row}"

    def read(self, positions: Array) -> list[Any]:
        """The rows at ascending positions, as Arrow's record batches."""
        found: list[Any] = []
        for span, part in self.parts.items():
            start = span.start
            for group, count in enumerate(part.group_rows):
                rows = _within(positions, start, start + count)
                if len(rows):
                    found += self._read_group(part, group, rows)
                start += count
        return found

    def _read_group(self, part: ParquetPart, group: int, rows: Array) -> Iterator[Any]:
        start = 0
        for batch in part.batches([group], self.schema, _BATCH_ROWS):
            wanted = _within(rows, start, start + len(batch))
            if len(wanted) == len(batch):
                yield batch
            elif len(wanted):
                yield batch.take(wanted)
            start += len(batch)
            if start > rows[-1]:
                return

    def sheet(self, batches: list[Any], positions: Array) -> Sheet:
        """What was read at those positions."""
        table = pa.Table.from_batches(batches, self.schema)
        columns = {
            name: cells_of(field, column.iterchunks, len(table))
            for name, field, column in zip(self.names, self.schema, table.columns, strict=True)
        }
        return Sheet(columns, len(positions), str(self.path), lambda row: self._locate(positions[row]))


def _within(positions: Array, start: int, stop: int) -> Array:
    """Those from `start` up to `stop`, counted from `start`."""
    first, last = np.searchsorted(positions, [start, stop])
    return positions[first:last] - start
