"""Reads the first table, and infers the schema from it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from simsearch.errors import SimsearchError, option, unknown
from simsearch.numeric.arrays import Array
from simsearch.progress import note
from simsearch.tables.formats.image import holds_pictures
from simsearch.tables.schema import inference, roles
from simsearch.tables.schema.alignment import VECTOR, gather
from simsearch.tables.schema.conversion import Converter, Problems
from simsearch.tables.schema.digits import DIGIT_CODE_NAMES, DIGITS, could_be_codes
from simsearch.tables.schema.features import default_features, suggest_id
from simsearch.tables.sheet import Sheet, from_dicts
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import Dataset, Schema, Table
from simsearch.tables.values.cells import ColumnType, shown

_OTHERS = "*"
_VECTOR_OF_LENGTH = re.compile(r"vector\(([1-9]\d{0,4})\)")
_NARROWEST_EMBEDDING = 32  # fewer columns whose squares sum to 1 are more likely shares or directions
_UNIT_TOLERANCE = 4e-3  # float16 rounds this much
_PROBE_ROWS = 100  # checked first, which rules out most arrays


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
    repeated_ids: bool = False,
    may_be_empty: bool = False,
) -> Dataset:
    """Read a table and infer its schema.

    `label`, `ids`, `group` and `time` are column names or sequences. `columns` picks the features; without it they are
    the columns that `also_in`, a table of queries, has too. `types` overrides inference, with "*" for all other
    columns. `task` says what the labels are; with `numeric_label`, every row must have a number.
    Only with `repeated_ids` may two rows have one id. If it `may_be_empty` and is, its columns are those in `types`.
    """
    has_header = header is not False
    sheet = open_sheet(data, header=has_header)
    if not sheet.rows and may_be_empty:
        return _declared(sheet.name, types or {}, columns, task, label=label, ids=ids, group=group, time=time)
    if not sheet.rows:
        raise SimsearchError(f"There are no rows in {sheet.name}. Give at least one.")
    stated, widths = _stated_types(sheet, types or {})
    label = sheet.label if label is None else roles.resolve(sheet, label)
    ids = roles.resolve(sheet, ids)
    sheet, group = roles.as_column(sheet, roles.resolve(sheet, group), "group")
    sheet, time = roles.as_column(sheet, roles.resolve(sheet, time), "time")
    if ids is None:
        ids = roles.find_column(sheet, "id", but=roles.column_names(label, group, time))
    taken = roles.column_names(ids, label, group, time)

    candidates = [name for name in sheet.columns if name not in taken]
    if not candidates:
        raise SimsearchError(f"There is no column in {sheet.name} to compare rows by, besides ids and labels. Add one.")
    if _OTHERS not in stated and sheet.form != "array":
        stated |= {name: "picture" for name in candidates if name not in stated and holds_pictures(sheet, name)}
    if columns is None and sheet.types:  # a folder's files are compared by their content alone
        columns = list(sheet.types)
    if columns is None:
        queries = None if also_in is None else open_sheet(also_in, header=has_header)
        pictures = [name for name, kind in stated.items() if kind == "picture"]
        features = default_features(sheet, candidates, pictures, queries)
    else:
        features = _chosen(sheet, columns, taken)
    if ids is None and sheet.form == "table":
        suggest_id(sheet, candidates)

    label_column = roles.column_name(label)
    label_type = stated.get(label) if label_column is not None else None
    spelling = roles.label_spelling(sheet, label, "regress" if numeric_label else task, label_type)
    schema = Schema(
        {},
        tuple(features),
        widths,
        id_column=roles.column_name(ids),
        label_column=label_column,
        group_column=group,
        time_column=time,
        spellings={label_column or "": spelling} if spelling else {},
        numeric_label=task == "regress",
        all_list_forms=True,
        has_given_ids=ids is not None and not isinstance(ids, str),
    )
    problems = Problems()
    with problems:
        id_texts = roles.read_ids(sheet, ids, repeated_ids)
    with problems:
        labels = roles.read_labels(schema, sheet, label, numeric_label)
    with problems:
        table, schema = _typed(sheet, schema, stated)
    problems.report()
    return Dataset(table, schema, id_texts, labels, roles.read_groups(sheet, group), sheet.place)


def _declared(
    source: str, types: Mapping[str, str], columns: Sequence[str] | None, task: str | None, **given: Any
) -> Dataset:
    """No rows, under the schema that a blank one gives. `given` has the columns for ids, labels, groups and times."""
    named = {role: name for role, name in given.items() if isinstance(name, str)}
    compared = [name for name in types if name not in (_OTHERS, "id", *named.values())]
    if not compared:
        raise SimsearchError(
            f"There are no rows in {source}. Give at least one or, to start empty, the type of each column: "
            f"{option('--type', {'title': 'text', 'price': 'number'})}"
        )
    for name, kind in types.items():
        if kind in ("vector", "sparse"):
            raise SimsearchError(
                f"With no rows, the length of {shown(name)} is unknown. Give a row or, for a dense vector, "
                f"its length: {option('--type', {name: 'vector(384)'})}"
            )
    blank: dict[str, object] = dict.fromkeys([*(name for name in types if name != _OTHERS), *named.values()])
    if (id_column := named.get("ids", "id")) in blank:
        blank[id_column] = "0"
    options: dict[str, Any] = named | {"types": types, "columns": columns or compared, "task": task}
    dataset = read_dataset(from_dicts([blank]), **options)
    return Dataset(dataset.table.take(slice(0)), dataset.schema)


def _typed(sheet: Sheet, schema: Schema, stated: dict[str, ColumnType]) -> tuple[Table, Schema]:
    """Add the types to a schema of roles and features. The id and the label get one only as the group or time."""
    features = list(schema.features)
    time = schema.time_column
    apart = {schema.id_column, schema.label_column} - {schema.group_column, time}
    names = [name for name in sheet.columns if name not in apart]
    spellings: dict[str, Any] = {}
    if parts := _vector_parts(sheet, features, stated):
        if sheet.form == "table":
            spellings[VECTOR] = tuple(parts)
        merged = set(parts)
        names = [VECTOR, *(name for name in names if name not in merged)]
        features = [VECTOR, *(name for name in features if name not in merged)]
        if VECTOR in names[1:]:
            raise SimsearchError(f"The numbers are to become a column {VECTOR!r}, but {sheet.name} has one. Rename it.")
        sheet = replace(sheet, columns={**sheet.columns, VECTOR: gather(sheet, parts)}, matrix=None)
        stated = {name: kind for name, kind in stated.items() if name != _OTHERS}

    compared = set(features)
    default = stated.get(_OTHERS, "text" if sheet.form == "texts" else None)
    types: dict[str, ColumnType] = {}
    for name in names:
        kind = stated.get(name, None if name in (schema.group_column, time) else default)
        types[name] = kind or _inferred_type(sheet, name, spellings, must_fit=name in compared or name == time)
    # A table of numbers may later be given as an array, which cannot hold a category.
    if _OTHERS not in stated and any(types[name] != "number" for name in features):
        types |= _digit_code_types(sheet, [name for name in features if name not in stated], types, spellings)
    if time is not None and types[time] not in ("number", "date"):
        raise SimsearchError(
            f"The time column {shown(time)} holds neither dates nor numbers. "
            "Write its cells as whole dates, such as 2024-01-31, or name another."
        )

    numbers = {name: sheet.columns[name] for name in names if types[name] == "number"}
    codes = tuple(name for name, cells in numbers.items() if inference.holds_codes(cells, name))
    # A feature is taken for a measurement unless it holds codes; another column only if its decimals are padded.
    measured = {name for name, cells in numbers.items() if name in compared or inference.has_fixed_decimals(cells)}
    verbatim = tuple(name for name in numbers if name not in measured or name in codes)
    lenient = {name for name in names if name not in compared and name != time and sheet.columns[name].kind}
    widths = {name: width for name, width in schema.widths.items() if name in types}
    converter = Converter(
        sheet, spellings, widths, storing=True, lenient=lenient - stated.keys(), tolerant=types, verbatim=set(verbatim)
    )
    schema = replace(schema, types=types, features=tuple(features), verbatim=verbatim, codes=codes)
    table = converter.table(types, schema.matrix_columns)
    spellings |= schema.spellings
    return table, replace(schema, widths=converter.widths, spellings=spellings, with_strays=tuple(converter.invalid))


def _stated_types(sheet: Sheet, types: Mapping[str, Any]) -> tuple[dict[str, ColumnType], dict[str, int]]:
    """(the types, the lengths of the vectors that are stated as vector(384))."""
    stated = dict(sheet.types)
    widths = {}
    for key, kind in types.items():
        name = key if key == _OTHERS else sheet.find(key)
        if sized := _VECTOR_OF_LENGTH.fullmatch(str(kind)):
            stated[name] = "vector"
            widths[name] = int(sized[1])
        elif kind in get_args(ColumnType):
            stated[name] = kind
        else:
            raise unknown("column type", kind, get_args(ColumnType))
    return stated, widths


def _inferred_type(sheet: Sheet, name: str, spellings: dict[str, Any], must_fit: bool) -> ColumnType:
    """Adds to `spellings` how the column is split, if its cells turn out to be lists with no brackets."""
    with sheet.reading(name) as cells:
        kind = inference.infer(cells, name)
        if kind == "tokens" and (spelling := inference.separated_spelling(cells, name)):
            note(
                f"Column {shown(name)} is read as lists, split at {spelling[-1]!r}. "
                f"To compare its cells whole, give {option('--type', {name: 'category'})}"
            )
            spellings[name] = spelling
    if must_fit or cells.kind or kind not in ("number", "date", "vector"):
        return kind
    try:
        Converter(sheet, tolerant=[name]).column(name, kind)
    except SimsearchError as error:  # ambiguity in a column that is only stored is no reason to refuse the file
        note(f"{error} Since it is not a feature, the column is stored as text.")
        return "text"
    return kind


def _digit_code_types(
    sheet: Sheet, names: list[str], types: Mapping[str, ColumnType], spellings: dict[str, Any]
) -> dict[str, ColumnType]:
    """The number columns that hold codes such as postcodes, as categories. Adds their spelling to `spellings`."""
    named = [name for name in names if types[name] == "number" and inference.is_named(name, DIGIT_CODE_NAMES)]
    reader = Converter(sheet, lenient=named)
    found = [name for name in named if could_be_codes(reader.column(name, "number"))]
    for name in found:
        as_number = option("--type", {name: "number"})
        note(f"Column {shown(name)} is compared as codes, which are equal or not. To compare sizes, give {as_number}")
        spellings[name] = DIGITS
    return dict.fromkeys(found, "category")


def _chosen(sheet: Sheet, columns: Sequence[str], taken: list[str]) -> list[str]:
    """The named columns, in file order."""
    if isinstance(columns, str):
        columns = [columns]
    chosen = {sheet.find(name) for name in columns}
    if clash := chosen.intersection(taken):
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
            return parts if inference.infer(cells, parts[0]) == "number" else []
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
    for rows in (matrix[:_PROBE_ROWS], matrix):
        with np.errstate(over="ignore"):
            squares = np.einsum("ij,ij->i", rows, rows)
        if not np.allclose(squares[squares > 0], 1, atol=_UNIT_TOLERANCE):
            return False
    return 2 * int(np.count_nonzero(squares)) > len(matrix)
