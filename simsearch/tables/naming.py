"""Names the columns of later data that came without names: a file with no header, a folder, a picture."""

import dataclasses

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.progress import note
from simsearch.tables.pictures import is_picture
from simsearch.tables.sheet import Sheet
from simsearch.tables.table import Schema
from simsearch.tables.values.cells import Cells


def has_numbered_columns(schema: Schema) -> bool:
    """Whether the first table had no names: it was an array, or a file without a header."""
    return all(name.isdecimal() for name in source_columns(schema))


def named_for(sheet: Sheet, schema: Schema) -> Sheet:
    """The sheet, with the schema's names for the columns that the user did not name."""
    if sheet.numbered and has_numbered_columns(schema):
        return _by_position(sheet, schema)
    if sheet.form == "texts" and schema.features_of("picture"):
        texts = sheet.columns["text"]
        if all(map(is_picture, texts.python()[0])):
            sheet = dataclasses.replace(sheet, columns={"image": texts}, form="table", types={"image": "picture"})
    if sheet.types:
        return _as_content(sheet, schema)
    return sheet


def source_columns(schema: Schema) -> list[str]:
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
    whole = sorted(set(source_columns(schema)), key=int)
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
    columns |= dict.fromkeys(others, Cells([None] * sheet.rows))
    absent = dict.fromkeys(others, np.ones(sheet.rows, bool))
    return dataclasses.replace(sheet, columns=columns, absent=absent, types={}, label=None)
