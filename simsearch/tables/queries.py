"""Reads queries. Arrays and simple dicts take fast paths, since a search may cost only microseconds itself."""

import numbers
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array, objects
from simsearch.tables.blanks import blank_rows
from simsearch.tables.formats.memory import as_list
from simsearch.tables.paths import refusing_paths
from simsearch.tables.schema.alignment import align, as_dicts, check_positional
from simsearch.tables.schema.digits import string_reader
from simsearch.tables.sheet import Sheet, finite_matrix, match
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import HIDDEN, Schema, Table
from simsearch.tables.values.cells import MAX_CELL, RawColumn, shown, text_of
from simsearch.tables.values.numerals import LARGEST

_ENDS_IN_SUFFIX = re.compile(r"\.\w+$")  # other texts need no reader loaded
_BARE = f"{HIDDEN}bare"  # marks the queries that came as strings
_SIMPLE_NUMBERS = {int, float, type(None)}


def read_queries(data: Any, schema: Schema) -> Table:
    """The schema's features from any data, or from one dict or one flat list of numbers."""
    return read_named_queries(data, schema)[0]


def query_names(names: list[str] | None, count: int) -> list[str]:
    """What `read_named_queries` found, with positions in place of None."""
    return list(map(str, range(count))) if names is None else names


def read_named_queries(data: Any, schema: Schema, partial: bool = False) -> tuple[Table, list[str] | None]:
    """The queries' features, and their names: each row's id, or else its position. None means all are positions.

    With `partial`, features may be left out, and become empty cells. A string is a text, and never opens a file.
    """
    if isinstance(data, str):
        if is_file_name(data):
            text = shown(data)
            raise SimsearchError(
                f"{text} could be a text or a file. For the text, give [{text}]; for the file, give Path({text})."
            )
        with refusing_paths():
            return read_named_queries([data], schema, partial)
    if isinstance(data, Table):  # already read
        return data, None
    if not isinstance(data, np.ndarray):
        data = _as_rows(data, schema)
    strings: list[bool] | bool = False
    if isinstance(data, list | tuple) and data:
        if isinstance(data[0], numbers.Real):
            data = [data]
        else:
            rows = _as_only_texts(data, schema)
            if (table := _from_simple_dicts(rows, schema)) is not None:
                return (_with_bare_texts(table, schema) if partial else table), _names_in_dicts(rows, schema)
        strings = [type(row) is str for row in data]
        data = _as_array(as_dicts(data, schema))
    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf" and data.ndim in (1, 2) and data.size:
        data = _as_matrix(data)
        has_stored_columns = data.shape[1] == len(schema.positional) != len(schema.features)
        if not has_stored_columns and (table := _from_matrix(data, schema)) is not None:
            return table, None
    return _from_sheet(open_sheet(data, schema=schema), schema, partial, strings)


def _as_only_texts(rows: Sequence[Any], schema: Schema) -> Sequence[Any]:
    """Strings as dicts, where a text is all that a row has."""
    name = schema.features[0]
    if len(schema.features) == 1 and schema.types[name] == "text":
        return [{name: row} if type(row) is str else row for row in rows]
    return rows


def _with_bare_texts(queries: Table, schema: Schema, strings: list[bool] | bool = False) -> Table:
    """A row with only a cell named `text`, as in BEIR's files, stands for a string. That fills every text column."""
    texts = schema.features_of("text")
    if not texts or len(schema.features) == 1:
        return queries
    bare = np.broadcast_to(strings, len(queries))
    others = dict(queries.others)
    if "text" in texts:
        bare = bare | blank_rows(queries, tuple(name for name in schema.features if name != "text"))
        others |= {name: np.where(bare, others["text"], others[name]) for name in texts}
    return replace(queries, others=others).with_mark(_BARE, bare)


def are_bare_texts(queries: Table, columns: list[str]) -> Array:
    """Marks the queries whose text is meant for none of the text `columns` in particular."""
    if not columns:
        return np.zeros(len(queries), bool)
    first = queries.column(columns[0])
    if len(columns) == 1:
        return np.asarray(first.astype(bool) & queries.marked(_BARE))
    return np.asarray(
        np.logical_and.reduce([first.astype(bool), *(queries.column(name) == first for name in columns[1:])])
    )


def as_source(data: Any) -> Any:
    """For the calls in which a string is the path of a whole table."""
    return Path(data) if isinstance(data, str) else data


def is_table(data: Any) -> bool:
    """Whether its columns may have names of the user's."""
    if isinstance(data, list | tuple):
        return all(isinstance(row, Mapping) for row in data)
    return isinstance(data, os.PathLike) or hasattr(data, "columns")


def is_file_name(text: str) -> bool:
    """Whether a text ends in some reader's suffix. The disk is not consulted, so a query cannot probe it."""
    name = text.lower().removesuffix(".gz")
    if not _ENDS_IN_SUFFIX.search(name):
        return False
    from simsearch.tables.formats.opening import load_readers

    return any(name.endswith(suffix.lower()) for reader in load_readers()[0].values() for suffix in reader.suffixes)


def _as_rows(data: Any, schema: Schema) -> Any:
    if isinstance(data, Mapping):
        return [data]
    if getattr(data, "ndim", None) == 1:  # a series: a row of a frame, one vector, or a column of texts
        if hasattr(data, "tocsr"):
            return data.reshape((1, -1))
        if hasattr(data, "iloc") and match(schema.features, dict.fromkeys(data.index)):
            return [data.to_dict()]
        return as_list(data, "Queries must be rows")
    if isinstance(data, Iterator) and not hasattr(data, "read"):
        return list(data)
    return data


def _as_array(rows: Sequence[Any]) -> Sequence[Any] | Array:
    """The rows as an array, if they are lists of numbers of one length."""
    if not isinstance(rows[0], list | tuple | np.ndarray):
        return rows
    try:
        array = np.array(rows)
    except ValueError:
        return rows
    return array if array.dtype.kind in "biuf" else rows


def _as_matrix(array: Array) -> Array:
    if type(array) is not np.ndarray:  # masked, or a matrix
        array = np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    return array[None] if array.ndim == 1 else array


def _from_matrix(array: Array, schema: Schema) -> Table | None:
    """None if the features are sparse."""
    as_vector = check_positional(schema, array.shape[1], "the queries")
    array = finite_matrix(array)
    if not as_vector:
        return Table(array, schema.number_features)
    name = schema.features[0]
    if schema.types[name] == "sparse":
        return None
    return Table(array[:, :0], schema.number_features, {name: array.astype(np.float32, copy=False)})


def _from_simple_dicts(rows: Sequence[Any], schema: Schema) -> Table | None:
    """None unless every feature is there under its own name, and needs no parsing."""
    if not all(type(row) is dict for row in rows):
        return None
    names = schema.number_features
    try:
        values = [row[name] for row in rows for name in names]
        is_simple = set(map(type, values)) <= _SIMPLE_NUMBERS and sum(map(abs, filter(None, values))) <= LARGEST
        others = _simple_texts(rows, schema) if is_simple else None
    except (KeyError, OverflowError):
        return None
    if others is None:
        return None
    return Table(np.array(values, np.float64).reshape(len(rows), len(names)), names, others)


def _simple_texts(rows: Sequence[Any], schema: Schema) -> dict[str, Array] | None:
    """The features other than numbers, if all are strings that need no parsing."""
    columns: dict[str, Array] = {}
    if len(schema.number_features) == len(schema.features):
        return columns
    for name in schema.features:
        kind = schema.types[name]
        if kind == "number":
            continue
        cells = [row[name] for row in rows]
        are_texts = all(cell is None or (type(cell) is str and len(cell) <= MAX_CELL) for cell in cells)
        if kind not in ("category", "text") or not are_texts:
            return None
        columns[name] = objects(map(string_reader(kind, schema.spellings.get(name)), cells))
    return columns


def _from_sheet(
    sheet: Sheet, schema: Schema, partial: bool, strings: list[bool] | bool
) -> tuple[Table, list[str] | None]:
    id_column = None
    not_features = []
    if sheet.form == "table":
        id_column = _id_column(schema, sheet.columns)
        roles = {schema.label_column or "label", schema.group_column, id_column} - {None, *schema.positional}
        not_features = list(match(filter(None, roles), sheet.columns).values())
    aligned = align(sheet, schema, not_features, partial)
    only_text = aligned.columns.keys() & schema.features == {"text"}
    if only_text and len(schema.features_of("text")) == len(schema.features):
        partial = True  # the other texts are filled in below
    elif partial:
        aligned.allow_left_out()
    else:
        aligned.require_features()
    aligned.refuse_misspelt(schema.features)
    table = aligned.features()
    if partial:
        table = _with_bare_texts(table, schema, sheet.form == "texts" or strings)
    return table, None if id_column is None else _names(sheet, id_column)


def _id_column(schema: Schema, present: Collection[str]) -> str | None:
    for name in (schema.id_column, "id"):
        if name is None or name in schema.positional or name == schema.label_column:
            continue
        if found := match([name], present):
            return found[name]
    return None


def _names_in_dicts(rows: Sequence[dict[str, Any]], schema: Schema) -> list[str] | None:
    if max(map(len, rows)) == len(schema.features):
        return None
    column = _id_column(schema, {key for row in rows for key in row}.difference(schema.features))
    if column is None:
        return None
    return _names(Sheet({column: RawColumn([row.get(column) for row in rows])}, len(rows)), column)


def _names(sheet: Sheet, column: str) -> list[str]:
    return [text or str(row) for row, text in enumerate(sheet.apply(column, text_of))]
