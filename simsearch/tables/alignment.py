"""Finds a schema's columns in later data, by name or by position."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from simsearch.errors import SimsearchError, listed
from simsearch.tables.cells import ArrayCells, Cells, shown
from simsearch.tables.conversion import Converter
from simsearch.tables.sheet import Sheet, match, printable
from simsearch.tables.sources import is_vector
from simsearch.tables.table import Schema, Table

VECTOR = "vector"
"""The column that the numbers of a row become when they are read as one vector."""


def conform(sheet: Sheet, schema: Schema, stored: bool, taken: Collection[str] = ()) -> tuple[Table, list[str]]:
    """The schema's columns (or only its features) as a table, and the names of the other columns not `taken`."""
    spare = [name for name in sheet.columns if name not in taken or (name in schema.types and sheet.form == "table")]
    columns, used = _find(sheet, schema, spare)
    types = schema.types if stored else {name: schema.types[name] for name in schema.features}
    absent = Cells([None] * sheet.rows if types.keys() - columns.keys() else [])
    aligned = {name: columns.get(name, absent) for name in types}
    unchanged = list(aligned.values()) == list(sheet.columns.values())
    sheet = dataclasses.replace(sheet, columns=aligned, matrix=sheet.matrix if unchanged else None)
    numbers = tuple(name for name, kind in types.items() if kind == "number") if stored else schema.number_features
    table = Converter(sheet, dict(schema.spellings), dict(schema.widths), settled=True).table(types, numbers)
    return table, [name for name in spare if name not in used]


def _find(sheet: Sheet, schema: Schema, spare: list[str]) -> tuple[dict[str, Cells], set[str]]:
    """The cells for each of the schema's columns that the sheet has, and the sheet's names for them."""
    if sheet.form == "texts":
        return dict.fromkeys(text_features(schema), sheet.columns["text"]), set(spare)
    if sheet.form == "array" and sheet.rows:
        return _by_position(sheet, schema, spare), set(spare)
    found = match(schema.types, dict.fromkeys(spare))
    columns, used = {name: sheet.columns[source] for name, source in found.items()}, set(found.values())
    if not sheet.rows:
        return columns, set(spare)
    parts = schema.spellings.get(VECTOR)
    if isinstance(parts, tuple) and VECTOR not in found:  # the vector was gathered from columns with these names
        sources = match(parts, dict.fromkeys(spare))
        _require(sheet, [name for name in parts if name not in sources])
        columns[VECTOR] = gather(sheet, [sources[name] for name in parts])
        used.update(sources.values())
    elif list(schema.types) == [VECTOR] or all(name.isdecimal() for name in schema.types):  # it came from an array
        numbers = [name for name in spare if name.lower() not in ("id", "label", "unnamed: 0")]
        other_width = len(numbers) != len(found) and all(name.isdecimal() for name in numbers)
        if (other_width or not found) and numbers and all(_holds_numbers(sheet, name) for name in numbers):
            return _by_position(sheet, schema, numbers), set(numbers)
    _require(sheet, [name for name in schema.features if name not in columns])
    return columns, used


def _by_position(sheet: Sheet, schema: Schema, sources: list[str]) -> dict[str, Cells]:
    """The sources are the features in order, or all the stored columns."""
    names = tuple(schema.types) if len(sources) == len(schema.types) else schema.features
    # An array of objects can hold any type of cell.
    mixed = sheet.form == "array" and sheet.matrix is None and len(sources) == len(names) and not schema.widths
    whole = len(names) > len(schema.features) and len(schema.number_features) == len(schema.features)
    if not (mixed or whole) and check_positional(schema, len(sources), sheet.name):
        return {schema.features[0]: gather(sheet, sources)}
    return {name: sheet.columns[source] for name, source in zip(names, sources, strict=True)}


def _holds_numbers(sheet: Sheet, name: str) -> bool:
    try:
        Converter(sheet).column(name, "number")
    except SimsearchError:
        return False
    return True


def _require(sheet: Sheet, lacking: list[str]) -> None:
    if lacking:
        raise SimsearchError(
            f"There is no column {listed(map(shown, lacking))} in {sheet.name}, which has: "
            f"{listed(map(printable, sheet.columns)) or '(none)'}. Add every feature column; its cells may be empty."
        )


def gather(sheet: Sheet, names: list[str]) -> Cells:
    """Number columns as one vector column."""
    return ArrayCells(Converter(sheet).table(dict.fromkeys(names, "number"), tuple(names)).numbers)


def check_positional(schema: Schema, width: int, where: str) -> bool:
    """Check that rows of `width` numbers can be the features. Returns whether they are one vector column."""
    features = schema.features
    as_vector = len(features) == 1 and features[0] in schema.widths
    if not as_vector and len(schema.number_features) < len(features):
        raise SimsearchError(
            f"Rows of bare numbers do not fit, since not every feature is a number. "
            f"Give dicts or a table with the columns {listed(map(printable, features))}."
        )
    expected = schema.widths[features[0]] if as_vector else len(features)
    if width != expected:
        raise SimsearchError(
            f"There are {width} numbers per row in {where}, but {expected} are expected. "
            "Give the same features, in the same order, as in the data that this was built from."
        )
    return as_vector


def text_features(schema: Schema) -> list[str]:
    """The features that a bare string fills."""
    texts = [name for name in schema.features if schema.types[name] == "text"]
    words = [name for name in schema.features if schema.types[name] in ("category", "tokens")]
    if not texts and len(words) != 1:
        raise SimsearchError(
            "A bare text does not fit, since no feature is a text column. "
            f"Give a row (a dict, or --row JSON) with the columns {listed(map(printable, schema.features))}."
        )
    return texts or words


def as_dicts(rows: Any, schema: Schema) -> Any:
    """A list that holds dicts, or mixes texts and vectors, as dicts that all spell their keys as the schema does."""
    if not isinstance(rows, list | tuple):
        return rows
    if not any(isinstance(row, Mapping) for row in rows) and len(set(map(is_vector, rows))) < 2:
        return rows
    renamings: dict[tuple[Any, ...], dict[str, str]] = {}
    dicts = []
    for number, row in enumerate(rows):
        if isinstance(row, Mapping):
            if (keys := tuple(row)) not in renamings:
                renamings[keys] = {key: name for name, key in match(schema.types, row).items() if key != name}
            names = renamings[keys]
            dicts.append({names.get(key, key): value for key, value in row.items()} if names else row)
        elif isinstance(row, str):
            dicts.append(dict.fromkeys(schema.features) | dict.fromkeys(text_features(schema), row))
        elif not is_vector(row):
            raise SimsearchError(f"Row {number} is {shown(row)}. Give a dict, a string or a list of numbers.")
        else:
            values = [row] if check_positional(schema, len(row), f"row {number}") else row
            dicts.append(dict(zip(schema.features, values, strict=True)))
    return dicts
