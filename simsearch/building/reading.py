"""Reads the rows that `build` and `dedupe` are given."""

from typing import Any

from simsearch.tables import Dataset, read_dataset
from simsearch.tables.sources import open_sheet


def read_items(data: Any, reading: dict[str, Any]) -> Dataset:
    """`reading` holds the options of `read_dataset`. A folder's files are compared by their content alone."""
    sheet = open_sheet(data, header=reading["header"] is not False)
    if reading["columns"] is None and sheet.types:
        reading = reading | {"columns": list(sheet.types)}
    return read_dataset(sheet, **reading)
