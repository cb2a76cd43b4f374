"""Turns whatever the user passes as data into a sheet."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.progress import note
from simsearch.tables.formats.image import is_picture
from simsearch.tables.formats.memory import from_memory
from simsearch.tables.sheet import Sheet
from simsearch.tables.table import Schema
from simsearch.tables.values.cells import RawColumn


def open_sheet(data: Any, *, header: bool = True, schema: Schema | None = None) -> Sheet:
    """With the `schema` of an earlier table, columns that the user did not name get the schema's names."""
    if isinstance(data, Sheet):
        return data
    if schema is None:
        return _open(data, header)
    names = _source_columns(schema)
    if all(name.isdecimal() for name in names):  # the first table was an array, or a file without a header
        sheet = _open(data, header=None)
        if sheet.numbered:
            return _by_position(sheet, schema)
    else:
        sheet = _open(data, header, names)
    if sheet.form == "texts" and schema.features_of("picture"):
        texts = sheet.columns["text"]
        if all(map(is_picture, texts.python()[0])):
            sheet = dataclasses.replace(sheet, columns={"image": texts}, form="table", types={"image": "picture"})
    return _as_content(sheet, schema) if sheet.types else sheet


def _open(data: Any, header: bool | None, known_names: Sequence[str] = ()) -> Sheet:
    if isinstance(data, str | os.PathLike):
        from simsearch.tables.formats.opening import read_file

        return read_file(data, header, tuple(known_names))
    sheet = from_memory(data)
    return dataclasses.replace(sheet, pandas_index=data.index) if hasattr(data, "iloc") else sheet


def _source_columns(schema: Schema) -> list[str]:
    """The first table's columns. A vector that was gathered from several counts as those."""
    roles = (schema.id_column, schema.label_column, schema.group_column)
    return _parts(schema, list(schema.types)) + [name for name in roles if name and name not in schema.types]


def _parts(schema: Schema, names: list[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        parts = schema.spellings.get(name)
        found += parts if isinstance(parts, tuple) else [name]
    return found


def _by_position(sheet: Sheet, schema: Schema) -> Sheet:
    """The file has the first table's columns in order, perhaps without its label, or only its features."""
    whole = sorted(set(_source_columns(schema)), key=int)
    layouts = [
        whole,
        [name for name in whole if name != schema.label_column],
        [name for name in whole if name not in (schema.label_column, schema.id_column)],
        sorted(_parts(schema, list(schema.features)), key=int),
    ]
    for names in layouts:
        if len(names) == len(sheet.columns):
            if names != whole and schema.id_column in names and schema.label_column:
                note(f"{sheet.name} has one column fewer than the first table, taken to be the label.")
            columns = dict(zip(names, sheet.columns.values(), strict=True))
            return dataclasses.replace(sheet, columns=columns, numbered=False)
    widths = " or ".join(dict.fromkeys(str(len(names)) for names in layouts))
    raise SimsearchError(
        f"{sheet.name} has no header and {len(sheet.columns)} columns, where {widths} are expected. "
        "Give the columns of the first table in their order, or a first line with their numbers."
    )


def _as_content(sheet: Sheet, schema: Schema) -> Sheet:
    """A folder's files fill the features of their type, and say nothing of the others."""
    ((content, kind),) = sheet.types.items()
    targets = schema.features_of(kind)
    if not targets:
        return sheet
    if content in targets:
        targets = [content]
    columns = {name: cells for name, cells in sheet.columns.items() if name != content}
    if "label" in columns and schema.label_column:
        columns[schema.label_column] = columns.pop("label")
    columns |= dict.fromkeys(targets, sheet.columns[content])
    others = [name for name in schema.features if name not in columns]
    columns |= dict.fromkeys(others, RawColumn([None] * sheet.rows))
    absent = dict.fromkeys(others, np.ones(sheet.rows, bool))
    return dataclasses.replace(sheet, columns=columns, absent=absent, types={}, label=None)
