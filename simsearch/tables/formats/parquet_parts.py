"""Which files of a folder make up a Parquet table."""

import os
from collections.abc import Iterator
from pathlib import Path

from simsearch.errors import SimsearchError

SUFFIXES = (".parquet", ".pq")

# Such a table's folder also holds files that were overwritten or deleted. Only its log says which.
_LOGS = {
    "_delta_log": ("a Delta Lake table", "deltalake.DeltaTable(path).to_pyarrow_table()"),
    ".hoodie": ("a Hudi table", "a table that Hudi has read"),
    "metadata/*.metadata.json": ("an Iceberg table", "table.scan().to_arrow()"),
}


def find_parts(path: Path) -> Iterator[Path]:
    """The file itself, or the Parquet files in a folder. Names that begin with _ or . are not data."""
    if not path.is_dir():
        yield path
        return
    table = path.absolute()
    while "=" in table.name:  # one partition has no log of its own
        table = table.parent
        _refuse_logged_table(table)
    for folder, subfolders, names in os.walk(path):
        if "metadata" in subfolders or not _LOGS.keys().isdisjoint(subfolders):
            _refuse_logged_table(Path(folder))
        subfolders[:] = [name for name in subfolders if not name.startswith(("_", "."))]
        files = (Path(folder, name) for name in names if not name.startswith(("_", ".")))
        yield from filter(_is_part, files)


def _is_part(file: Path) -> bool:
    if file.suffix.lower() in SUFFIXES:
        return True
    if file.suffix[1:].isalpha() and file.suffix != ".snappy":  # Hive, Athena and Trino write no suffix
        return False
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


def _refuse_logged_table(folder: Path) -> None:
    for pattern, (name, live_rows) in _LOGS.items():
        if any(folder.glob(pattern)):
            raise SimsearchError(
                f"{folder} is {name}, whose files may hold rows that were since replaced or deleted. "
                f"Export its current rows as plain Parquet, or in Python pass {live_rows}."
            )
