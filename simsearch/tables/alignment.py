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
    """The schema's columns (or only its features) as a table, and the names of the sheet's other columns."""
    found = match(schema.types, [name for name in sheet.columns if name not in taken or name in schema.types])
    spare = [name for name in sheet.columns if name not in taken]
    if sheet.form == "texts":
        columns, used = dict.fromkeys(text_features(schema), sheet.columns["text"]), spare
    elif not sheet.rows or all(name in found for name in schema.features):
        columns, used = {name: sheet.columns[source] for name, source in found.items()}, list(found.values())
    else:
        columns, used = _by_position(sheet, schema, spare, found)
    types = schema.types if stored else {name: schema.types[name] for name in schema.features}
    absent = Cells([None] * sheet.rows if any(name not in columns for name in types) else [])
    whole = (
        sheet.matrix is not None
        and list(columns.values()) == list(sheet.columns.values())
        and list(columns) == list(types)
    )
    aligned = dataclasses.replace(
        sheet, columns={name: columns.get(name, absent) for name in types}, matrix=sheet.matrix if whole else None
    )
    numbers = tuple(name for name, kind in types.items() if kind == "number") if stored else schema.number_features
    table = Converter(aligned, dict(schema.spellings), dict(schema.widths), settled=True).table(types, numbers)
    return table, sorted(set(spare) - set(used), key=spare.index)


def _by_position(
    sheet: Sheet, schema: Schema, spare: list[str], found: Mapping[str, str]
) -> tuple[dict[str, Cells], list[str]]:
    parts = schema.spellings.get(VECTOR)
    if isinstance(parts, tuple) and sheet.form != "array":  # the vector was gathered from columns with these names
        sources = match(parts, spare)
        _require(sheet, [name for name in parts if name not in sources])
        spare = [sources[name] for name in parts]
    elif sheet.form != "array":
        unnamed = list(schema.types) == [VECTOR] or all(name.isdecimal() for name in schema.types)
        spare = [name for name in spare if name.lower() not in ("id", "label", "unnamed: 0")]
        if found or not unnamed or not all(_holds_numbers(sheet, name) for name in spare):
            _require(sheet, [name for name in schema.features if name not in found])
    if len(spare) == len(schema.types) > len(schema.features) and set(schema.types.values()) == {"number"}:
        names = tuple(schema.types)
    elif sheet.matrix is None and sheet.form == "array" and len(spare) == len(schema.features) and not schema.widths:
        names = schema.features
    elif check_positional(schema, len(spare), sheet.name):
        return {schema.features[0]: gather(sheet, spare)}, spare
    else:
        names = schema.features
    return {name: sheet.columns[source] for name, source in zip(names, spare, strict=True)}, spare


def _holds_numbers(sheet: Sheet, name: str) -> bool:
    try:
        Converter(sheet).column(name, "number")
    except SimsearchError:
        return False
    return True


def _require(sheet: Sheet, lacking: list[str]) -> None:
    if lacking:
        raise SimsearchError(
            f"The column{'s' * (len(lacking) > 1)} {listed(map(shown, lacking))} {'are' if len(lacking) > 1 else 'is'} missing from {sheet.name}, which has: "
            f"{listed(map(printable, sheet.columns)) or '(none)'}. Every feature column is needed, though its cells may be empty."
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
