"""Parquet files. PyArrow is imported only once one is read."""

from dataclasses import dataclass
from pathlib import Path

from simsearch.tables.formats.parquet_parts import SUFFIXES
from simsearch.tables.sheet import Sheet


@dataclass(frozen=True)
class Parquet:
    """A Parquet file, or a folder of them with the same columns."""

    suffixes = SUFFIXES
    signatures = (b"PAR1\x15",)

    def read(self, path: Path) -> Sheet:
        from simsearch.tables.formats.parquet_files import ParquetFiles

        return ParquetFiles.open(path).sheet()
