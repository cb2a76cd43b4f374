"""Turns whatever the user passes as data into a sheet."""

import os
from typing import Any

from simsearch.tables.formats.memory import from_memory
from simsearch.tables.naming import has_numbered_columns, named_for, source_columns
from simsearch.tables.sheet import Sheet
from simsearch.tables.table import Schema


def open_sheet(data: Any, *, header: bool = True, schema: Schema | None = None) -> Sheet:
    """With the `schema` of an earlier table, columns that have no names of the user's get the schema's."""
    if schema is None:
        return _open(data, header)
    if has_numbered_columns(schema):
        return named_for(_open(data, header=None), schema)
    return named_for(_open(data, header, schema), schema)


def _open(data: Any, header: bool | None, schema: Schema | None = None) -> Sheet:
    if isinstance(data, str | os.PathLike):
        from simsearch.tables.formats.opening import read_file

        return read_file(data, header, tuple(source_columns(schema)) if schema else ())
    return from_memory(data)
