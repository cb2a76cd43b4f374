"""Reads rows with their ids, labels and groups: the first table, which settles the schema, and later ones."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from simsearch.errors import SimsearchError, listed, unknown, warn
from simsearch.progress import note
from simsearch.tables.alignment import VECTOR, as_dicts, conform, gather
from simsearch.tables.cells import shown
from simsearch.tables.conversion import Converter
from simsearch.tables.inference import infer, is_empty, is_id_like
from simsearch.tables.roles import read_ids, read_labels
from simsearch.tables.sheet import Sheet, match, printable
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import ColumnType, Dataset, Schema


def read_dataset(
    data: Any,
    *,
    label: Any = None,
    ids: Any = None,
    group: Any = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    numeric_label: bool = False,
    also_in: Any = None,
) -> Dataset:
    """Read a table and settle its schema.

    `label`, `ids` and `group` are column names or sequences. `columns` picks the features; without it they are the
    columns that `also_in`, a table of queries, has too. `types` overrides inference, with "*" for all other columns.
    """
    sheet = open_sheet(data)
    if not sheet.rows:
        raise SimsearchError(f"There are no rows in {sheet.name}. Give at least one.")
    label, ids, group = (_resolve(sheet, given) for given in (label, ids, group))
    if ids is None:
        ids = _present(sheet, "id", but=_names(label, group))
    roles = _names(ids, label, group)
    names = [name for name in sheet.columns if name not in roles]
    if not names:
        raise SimsearchError(f"There is no column in {sheet.name} to compare rows by, besides ids and labels. Add one.")
    stated = _stated_types(sheet, types or {})
    spellings: dict[str, Any] = {}
    split = isinstance(label, str) and stated.get(label) == "tokens"
    if split:
        spellings[label] = "|"

    features = _default_features(sheet, names, also_in) if columns is None else _chosen(sheet, columns, roles)
    body = sheet
    if parts := _vector_parts(sheet, features, stated):
        if sheet.form == "table":
            spellings[VECTOR] = tuple(parts)
        merged = set(parts)
        names, features = ([VECTOR, *(name for name in each if name not in merged)] for each in (names, features))
        if VECTOR in names[1:]:
            raise SimsearchError(f"The numbers are to become a column {VECTOR!r}, but {sheet.name} has one. Rename it.")
        body = dataclasses.replace(sheet, columns={**sheet.columns, VECTOR: gather(sheet, parts)}, matrix=None)
        stated = {name: kind for name, kind in stated.items() if name != "*"}

    kinds = _types(body, names, set(features), stated)
    converter = Converter(body, spellings)
    table = converter.table(kinds, tuple(name for name in names if kinds[name] == "number"))
    id_column, label_column, group_column = (given if isinstance(given, str) else None for given in (ids, label, group))
    return Dataset(
        table,
        Schema(kinds, tuple(features), converter.widths, id_column, label_column, group_column, spellings),
        read_ids(sheet, ids),
        read_labels(sheet, label, numeric=numeric_label, split=split),
        read_labels(sheet, group, role="groups"),
        sheet.place,
    )


def read_like(
    data: Any, schema: Schema, *, ids: Any = None, labels: Any = None, stored: bool = True, numeric_label: bool = False
) -> Dataset:
    """Read more rows for a schema: all its columns, or only the features if they will not be `stored`."""
    sheet = open_sheet(as_dicts([data] if isinstance(data, Mapping) else data, schema))
    ids, labels = _resolve(sheet, ids), _resolve(sheet, labels)
    kept = list(match(schema.types, sheet.columns).values())
    if sheet.form == "array" and len(sheet.columns) <= len(schema.types):
        kept = list(sheet.columns)  # it is too narrow to hold labels too, whichever column held them first
    groups = _present(sheet, schema.group_column, but=kept)
    if labels is None:
        labels = _present(sheet, schema.label_column or "label", but=kept)
    if ids is None:
        ids = _present(sheet, schema.id_column, but=kept) or _present(sheet, "id", but=kept + _names(labels, groups))
    table, extra = conform(sheet, schema, stored, _names(ids, labels, groups))
    if stored and extra:
        warn(f"These columns of {sheet.name} are new, and are not stored: {listed(map(shown, extra))}.")
    return Dataset(
        table,
        schema,
        read_ids(sheet, ids),
        read_labels(sheet, labels, numeric=numeric_label, split=schema.spellings.get(schema.label_column or "") == "|"),
        read_labels(sheet, groups, role="groups"),
        sheet.place,
    )


def _resolve(sheet: Sheet, given: Any) -> Any:
    return sheet.find(given) if isinstance(given, str | int) else given


def _names(*given: Any) -> list[str]:
    return [name for name in given if isinstance(name, str)]


def _present(sheet: Sheet, name: str | None, but: list[str]) -> str | None:
    return match([name], sheet.columns.keys() - set(but)).get(name) if name else None


def _stated_types(sheet: Sheet, types: Mapping[str, Any]) -> dict[str, ColumnType]:
    for kind in types.values():
        if kind not in get_args(ColumnType):
            raise unknown("column type", kind, get_args(ColumnType))
    return {name if name == "*" else sheet.find(name): kind for name, kind in types.items()}


def _chosen(sheet: Sheet, columns: Sequence[str], roles: list[str]) -> list[str]:
    """The named columns, in file order."""
    chosen = {sheet.find(name) for name in ([columns] if isinstance(columns, str) else columns)}
    if clash := chosen.intersection(roles):
        raise SimsearchError(f"{shown(min(clash))} is the id, label or group, not a feature. Remove it from --columns.")
    if not chosen:
        raise SimsearchError("No columns were chosen as features. Name at least one, or leave out --columns.")
    return [name for name in sheet.columns if name in chosen]


def _vector_parts(sheet: Sheet, features: list[str], stated: Mapping[str, ColumnType]) -> list[str]:
    """The number columns that are to be read as one vector, if any."""
    if stated.get("*") == "vector":
        parts = [name for name in features if name not in stated]
        for name in parts[:1]:
            with sheet.reading(name) as cells:
                return parts if infer(cells, name) == "number" else []
        return []
    matrix = sheet.matrix
    if matrix is None or stated or not len(features) == matrix.shape[1] >= 32:
        return []
    for rows in (matrix[:100], matrix):  # the first few spare most arrays the whole pass
        with np.errstate(over="ignore"):
            if not np.allclose(np.einsum("ij,ij->i", rows, rows), 1, atol=4e-3):  # float16 rounds this much
                return []
    note("Every row has length 1, so the array is read as one embedding. --type '*=number' keeps it as columns.")
    return features


def _default_features(sheet: Sheet, names: list[str], also_in: Any) -> list[str]:
    if also_in is not None and (other := open_sheet(also_in)).form == "table":
        shared = match(names, other.columns)
        if not shared:
            raise SimsearchError(
                f"The items ({listed(map(printable, names))}) and the queries "
                f"({listed(map(printable, other.columns))}) share no column to compare. "
                "Give the columns that correspond the same names."
            )
        names = _without(names, [name for name in names if name not in shared], "the queries lack")
    id_like, empty = [], []
    for name in names:
        with sheet.reading(name) as cells:
            if is_empty(cells):
                empty.append(name)
            elif is_id_like(cells, name):
                id_like.append(name)
    return _without(_without(names, empty, "are empty"), id_like, "look like ids")


def _without(names: list[str], dropped: list[str], reason: str) -> list[str]:
    dropped = dropped[:-1] if len(dropped) == len(names) else dropped  # the last feature always stays
    if dropped:
        note(f"Columns that {reason} are stored but are not features: {listed(map(printable, dropped))}.")
    gone = set(dropped)
    return [name for name in names if name not in gone]


def _types(
    sheet: Sheet, names: list[str], features: set[str], stated: Mapping[str, ColumnType]
) -> dict[str, ColumnType]:
    kinds: dict[str, ColumnType] = {}
    for name in names:
        if kind := stated.get(name, stated.get("*", "text" if sheet.form == "texts" else None)):
            kinds[name] = kind
            continue
        with sheet.reading(name) as cells:
            kinds[name] = infer(cells, name)
        if name not in features and cells.kind is None:
            try:  # a stray word in a column that is only stored is no reason to refuse the file
                Converter(sheet).column(name, kinds[name])
            except SimsearchError as error:
                warn(f"{error} Since it is not a feature, the column is stored as text.")
                kinds[name] = "text"
    return kinds
