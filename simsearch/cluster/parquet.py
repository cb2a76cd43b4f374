"""Chosen rows of Parquet files, read without the others."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simsearch.arrays import Array
from simsearch.tables.arrow import ArrowCells, damaged_parquet, open_parquet
from simsearch.tables.cells import Cells
from simsearch.tables.sheet import Sheet

_BATCH_ROWS = 1 << 14


@dataclass(frozen=True)
class File:
    path: Path
    start: int
    stop: int
    cells: dict[str, str]
    """What its folders, such as "label=cat", say of all its rows."""


@dataclass(frozen=True)
class ParquetRows:
    """A position counts rows through the files in order of name."""

    path: Path
    files: tuple[File, ...]
    names: list[str]
    schema: Any

    @classmethod
    def open(cls, path: Path) -> "ParquetRows":
        path = path.absolute()  # a worker has its own working folder
        footers, names, schema, folders = open_parquet(path)
        plain = [f.with_type(pa.large_string()) if f.type == pa.string_view() else f for f in schema]  # for `take`
        files, start = [], 0
        for number, (part, footer) in enumerate(footers.items()):
            files.append(File(part, start, start + footer.num_rows, {name: folders[name][number] for name in folders}))
            start += footer.num_rows
        return cls(path, tuple(files), names, pa.schema(plain))

    def __len__(self) -> int:
        return self.files[-1].stop

    def around(self, span: range) -> "ParquetRows":
        """The same with only the files that hold those positions, to keep a task small."""
        return replace(self, files=tuple(f for f in self.files if f.start < span.stop and f.stop > span.start))

    def place(self, position: int) -> str:
        return f"{self.path}, {self._locate(position)}"

    def _locate(self, position: int) -> str:
        file = next(file for file in self.files if position < file.stop)
        return f"{file.path.relative_to(self.path)}, " * (file.path != self.path) + f"row {position - file.start}"

    def read(self, positions: Array) -> list[Any]:
        """The rows at ascending positions, as Arrow's record batches."""
        found = []
        for file in self.files:
            try:
                found += self._read_file(file, _within(positions, file.start, file.stop))
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise damaged_parquet(file.path, error) from None
        return found

    def _read_file(self, file: File, rows: Array) -> list[Any]:
        found = []
        with pq.ParquetFile(file.path, buffer_size=1 << 20, pre_buffer=False) as reader:
            starts = np.cumsum([0, *(reader.metadata.row_group(n).num_rows for n in range(reader.num_row_groups))])
            for group in np.flatnonzero(np.diff(np.searchsorted(rows, starts))).tolist():
                start = starts[group]
                for batch in reader.iter_batches(_BATCH_ROWS, [group], use_threads=False):
                    wanted, start = _within(rows, start, start + len(batch)), start + len(batch)
                    if len(wanted):
                        batch.validate(full=True)
                        batch = batch.select(self.schema.names).cast(self.schema)
                        found.append(batch if len(wanted) == len(batch) else batch.take(wanted))
                    if start > rows[-1]:
                        break
            if starts[-1] != file.stop - file.start or sum(map(len, found)) != len(rows):
                raise OSError("it does not have the rows that it had when the build began")
        return found

    def sheet(self, batches: list[Any], positions: Array) -> Sheet:
        """What was read at those positions."""
        table = pa.Table.from_batches(batches, self.schema)
        columns: dict[str, Cells] = dict(zip(self.names, map(ArrowCells.of, table.columns), strict=True))
        owners = np.searchsorted([file.stop for file in self.files], positions, "right")
        for name in self.files[0].cells:
            columns[name] = Cells(np.array([file.cells[name] for file in self.files], object)[owners].tolist())
        return Sheet(columns, len(positions), str(self.path), lambda row: self._locate(positions[row]))


def _within(positions: Array, start: int, stop: int) -> Array:
    """Those from `start` up to `stop`, counted from `start`."""
    return positions[np.searchsorted(positions, start) : np.searchsorted(positions, stop)] - start
