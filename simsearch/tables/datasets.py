"""Reads the first table, which settles the schema."""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from simsearch.errors import SimsearchError, option, unknown
from simsearch.numeric.arrays import Array
from simsearch.progress import note
from simsearch.tables.pictures import holds_pictures
from simsearch.tables.problems import Problems
from simsearch.tables.schema import digits, inference, roles
from simsearch.tables.schema.alignment import VECTOR, gather
from simsearch.tables.schema.conversion import Converter
from simsearch.tables.schema.features import default_features, suggest_id
from simsearch.tables.sheet import Sheet
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import Dataset, Schema
from simsearch.tables.values.cells import ColumnType, shown

_OTHERS = "*"
_NARROWEST_EMBEDDING = 32  # fewer columns whose squares sum to 1 are more likely shares or directions
_UNIT_TOLERANCE = 4e-3  # float16 rounds this much
_TRIAL_ROWS = 100  # these spare most arrays the whole pass


class _RoleColumns(NamedTuple):
    id: str | None
    label: str | None
    group: str | None
    time: str | None


def read_dataset(
    data: Any,
    *,
    label: Any = None,
    ids: Any = None,
    group: Any = None,
    time: Any = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    header: bool | None = None,
    task: str | None = None,
    numeric_label: bool = False,
    also_in: Any = None,
) -> Dataset:
    """Read a table and settle its schema.

    `label`, `ids`, `group` and `time` are column names or sequences. `columns` picks the features; without it they are
    the columns that `also_in`, a table of queries, has too. `types` overrides inference, with "*" for all other
    columns. `task` says what the labels are; with `numeric_label`, every row must have a number.
    """
    has_header = header is not False
    sheet = roles.with_index_of(data, open_sheet(data, header=has_header))
    if not sheet.rows:
        raise SimsearchError(f"There are no rows in {sheet.name}. Give at least one.")
    stated = _stated_types(sheet, types or {})
    label = sheet.label if label is None else roles.resolve(sheet, label)
    ids = roles.resolve(sheet, ids)
    sheet, group = roles.as_column(sheet, roles.resolve(sheet, group), "group")
    sheet, time = roles.as_column(sheet, roles.resolve(sheet, time), "time")
    if ids is None:
        ids = roles.find_column(sheet, "id", but=roles.column_names(label, group, time))
    role = _RoleColumns(roles.column_name(ids), roles.column_name(label), group, time)

    candidates = [name for name in sheet.columns if name not in role]
    if not candidates:
        raise SimsearchError(f"There is no column in {sheet.name} to compare rows by, besides ids and labels. Add one.")
    stated |= _picture_types(sheet, candidates, stated)
    if columns is None:
        queries = None if also_in is None else open_sheet(also_in, header=has_header)
        content = {*sheet.types, *(name for name, kind in stated.items() if kind == "picture")}
        features = default_features(sheet, candidates, content, queries)
    else:
        features = _chosen(sheet, columns, role)
    if ids is None and sheet.form == "table":
        suggest_id(sheet, candidates)

    label_spelling = _label_spelling(sheet, label, "regress" if numeric_label else task, stated)
    schema = Schema({}, (), label_column=role.label, numeric_label=task == "regress")
    if label_spelling:
        schema = dataclasses.replace(schema, spellings={role.label or "": label_spelling})
    problems = Problems()
    with problems:
        id_texts = roles.read_ids(sheet, ids)
    with problems:
        labels = roles.read_labels_for(schema, sheet, label, numeric_label)
    with problems:
        typed = _typed(sheet, features, stated, role)
    problems.report()
    schema = dataclasses.replace(
        typed.schema,
        spellings={**typed.schema.spellings, **schema.spellings},
        numeric_label=schema.numeric_label,
        has_given_ids=ids is not None and role.id is None,
    )
    return Dataset(typed.table, schema, id_texts, labels, roles.read_groups(sheet, group), sheet.place)


def _typed(sheet: Sheet, features: list[str], stated: dict[str, ColumnType], role: _RoleColumns) -> Dataset:
    """The table and its schema: every column but the id and the label, unless that is the group or time too."""
    apart = {role.id, role.label} - {role.group, role.time}
    names = [name for name in sheet.columns if name not in apart]
    spellings: dict[str, Any] = {}
    if parts := _vector_parts(sheet, features, stated):
        if sheet.form == "table":
            spellings[VECTOR] = tuple(parts)
        names = _with_vector(names, parts)
        features = _with_vector(features, parts)
        if VECTOR in names[1:]:
            raise SimsearchError(f"The numbers are to become a column {VECTOR!r}, but {sheet.name} has one. Rename it.")
        sheet = dataclasses.replace(sheet, columns={**sheet.columns, VECTOR: gather(sheet, parts)}, matrix=None)
        stated = {name: kind for name, kind in stated.items() if name != _OTHERS}

    compared = set(features)
    types: dict[str, ColumnType] = {}
    for name in names:
        kind = _stated_type(sheet, name, stated, role)
        types[name] = kind or _inferred_type(sheet, name, spellings, must_fit=name in compared or name == role.time)
    # A table of numbers may later be given as an array, which cannot hold a category.
    if _OTHERS not in stated and any(types[name] != "number" for name in features):
        types |= _digit_code_types(sheet, [name for name in features if name not in stated], types, spellings)
    if role.time is not None and types[role.time] not in ("number", "date"):
        raise SimsearchError(
            f"The time column {shown(role.time)} holds neither dates nor numbers. "
            "Write its cells as whole dates, such as 2024-01-31, or name another."
        )

    verbatim, codes = _verbatim_numbers(sheet, types, compared)
    lenient = {name for name in names if name not in compared and name != role.time and sheet.columns[name].kind}
    converter = Converter(
        sheet, spellings, storing=True, lenient=lenient - stated.keys(), tolerant=types, verbatim=set(verbatim)
    )
    schema = Schema(
        types,
        tuple(features),
        converter.widths,  # the converter fills these two in
        spellings=converter.spellings,
        id_column=role.id,
        label_column=role.label,
        group_column=role.group,
        time_column=role.time,
        verbatim=verbatim,
        codes=codes,
        all_list_forms=True,
    )
    table = converter.table(types, schema.matrix_columns)
    return Dataset(table, dataclasses.replace(schema, with_strays=tuple(converter.strays)))


def _stated_types(sheet: Sheet, types: Mapping[str, Any]) -> dict[str, ColumnType]:
    for kind in types.values():
        if kind not in get_args(ColumnType):
            raise unknown("column type", kind, get_args(ColumnType))
    by_user = {name if name == _OTHERS else sheet.find(name): kind for name, kind in types.items()}
    return {**sheet.types, **by_user}


def _picture_types(sheet: Sheet, names: list[str], stated: Mapping[str, ColumnType]) -> dict[str, ColumnType]:
    if _OTHERS in stated or sheet.form == "array":
        return {}
    types: dict[str, ColumnType] = {}
    for name in names:
        with contextlib.suppress(ValueError):  # a cell past a limit is reported later, with its place
            if name not in stated and holds_pictures(sheet, name):
                types[name] = "picture"
    return types


def _stated_type(sheet: Sheet, name: str, stated: Mapping[str, ColumnType], role: _RoleColumns) -> ColumnType | None:
    if name in stated:
        return stated[name]
    if name in (role.group, role.time):
        return None
    if sheet.form == "texts":
        return stated.get(_OTHERS, "text")
    return stated.get(_OTHERS)


def _inferred_type(sheet: Sheet, name: str, spellings: dict[str, Any], must_fit: bool) -> ColumnType:
    """Adds to `spellings` how the column is cut, if its cells turn out to be lists with no brackets."""
    with sheet.reading(name) as cells:
        kind = inference.infer(cells, name)
        if kind == "tokens" and (spelling := inference.separated_spelling(cells, name)):
            note(
                f"Column {shown(name)} is read as lists, cut at {spelling[-1]!r}. "
                f"To compare its cells whole, give {option('--type', {name: 'category'})}"
            )
            spellings[name] = spelling
    if must_fit or cells.kind or kind not in ("number", "date", "vector"):
        return kind
    try:
        Converter(sheet, tolerant=[name]).column(name, kind)
    except SimsearchError as error:  # doubt in a column that is only stored is no reason to refuse the file
        note(f"{error} Since it is not a feature, the column is stored as text.")
        return "text"
    return kind


def _digit_code_types(
    sheet: Sheet, names: list[str], types: Mapping[str, ColumnType], spellings: dict[str, Any]
) -> dict[str, ColumnType]:
    """The number columns that hold codes such as postcodes, as categories. Adds their spelling to `spellings`."""
    named = [name for name in names if types[name] == "number" and digits.is_named_so(name)]
    reader = Converter(sheet, lenient=named)
    found = [name for name in named if digits.could_be_codes(reader.column(name, "number"))]
    for name in found:
        as_number = option("--type", {name: "number"})
        note(f"Column {shown(name)} is compared as codes, which are equal or not. To compare sizes, give {as_number}")
        spellings[name] = digits.DIGITS
    return dict.fromkeys(found, "category")


def _verbatim_numbers(
    sheet: Sheet, types: Mapping[str, ColumnType], features: Collection[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The schema's `verbatim` and `codes`. A feature is taken for a measurement unless it shows otherwise."""
    verbatim = []
    codes = []
    for name, kind in types.items():
        if kind != "number":
            continue
        cells = sheet.columns[name]
        if inference.holds_codes(cells, name):
            codes.append(name)
            verbatim.append(name)
        elif name not in features and not inference.has_fixed_decimals(cells):
            verbatim.append(name)
    return tuple(verbatim), tuple(codes)


def _label_spelling(sheet: Sheet, label: Any, task: str | None, stated: Mapping[str, ColumnType]) -> str | None:
    """How the text of a label is cut into several, if it is."""
    stated_type = stated.get(label) if isinstance(label, str) else None
    are_tags = task == "tags" or stated_type == "tokens"
    return roles.label_spelling(sheet, label, are_tags=are_tags, infer=not task and not stated_type)


def _chosen(sheet: Sheet, columns: Sequence[str], role: _RoleColumns) -> list[str]:
    """The named columns, in file order."""
    if isinstance(columns, str):
        columns = [columns]
    chosen = {sheet.find(name) for name in columns}
    if clash := chosen.intersection(role):
        raise SimsearchError(
            f"{shown(min(clash))} is the id, label, group or time, not a feature. Remove it from {option('--columns')}"
        )
    if not chosen:
        raise SimsearchError(f"No columns were chosen. Name at least one, or leave out {option('--columns')}")
    return [name for name in sheet.columns if name in chosen]


def _vector_parts(sheet: Sheet, features: list[str], stated: Mapping[str, ColumnType]) -> list[str]:
    """The number columns that are to be read as one vector, if any."""
    if stated.get(_OTHERS) == "vector":
        parts = [name for name in features if name not in stated]
        if not parts:
            return []
        with sheet.reading(parts[0]) as cells:
            if inference.infer(cells, parts[0]) == "number":
                return parts
            return []
    matrix = sheet.matrix
    if matrix is None or stated or len(features) != matrix.shape[1] or not _is_embedding(matrix):
        return []
    as_columns = option("--type", {_OTHERS: "number"})
    note(f"The rows have length 1, so the array is read as one embedding. {as_columns} reads it as columns.")
    return features


def _is_embedding(matrix: Array) -> bool:
    """Whether the rows have length 1. Some may be all zeros, which is what many encoders make of an empty text."""
    if matrix.shape[1] < _NARROWEST_EMBEDDING:
        return False
    for rows in (matrix[:_TRIAL_ROWS], matrix):
        with np.errstate(over="ignore"):
            squares = np.einsum("ij,ij->i", rows, rows)
        if not np.allclose(squares[squares > 0], 1, atol=_UNIT_TOLERANCE):
            return False
    return 2 * int(np.count_nonzero(squares)) > len(matrix)


def _with_vector(names: list[str], parts: list[str]) -> list[str]:
    merged = set(parts)
    return [VECTOR, *(name for name in names if name not in merged)]
