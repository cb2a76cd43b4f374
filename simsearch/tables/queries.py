"""Reads queries. Arrays and tidy dicts take short cuts, since a search may cost only microseconds itself."""

import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from simsearch.arrays import Array, objects
from simsearch.tables.alignment import as_dicts, check_positional, conform
from simsearch.tables.cells import MAX_CELL
from simsearch.tables.conversion import category_of, text_cell
from simsearch.tables.numerals import LARGEST
from simsearch.tables.sheet import finite_matrix, match
from simsearch.tables.sources import as_list, open_sheet
from simsearch.tables.table import Schema, Table

_NUMBERS = {int, float, type(None)}


def read_queries(data: Any, schema: Schema) -> Table:
    """The schema's features from any data, or from one dict or one flat list of numbers."""
    if isinstance(data, Table):  # already read
        return data
    if not isinstance(data, np.ndarray):
        data = _as_rows(data, schema)
    if isinstance(data, list | tuple) and data:
        if isinstance(data[0], numbers.Real):
            data = [data]
        elif (table := _from_tidy_dicts(data, schema)) is not None:
            return table
        data = as_dicts(data, schema)
        if isinstance(data[0], list | tuple | np.ndarray):
            data = _as_array(data)
    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf" and data.ndim in (1, 2) and data.size:
        array = data if type(data) is np.ndarray else np.asarray(np.ma.filled(data.astype(np.float64), np.nan))
        array = array[None] if array.ndim == 1 else array
        if array.shape[1] != len(schema.types) or len(schema.types) == len(schema.features):
            return _from_matrix(array, schema)
        data = array  # it may also hold the stored columns that are not features
    return conform(open_sheet(data), schema, stored=False)[0]


def _as_rows(data: Any, schema: Schema) -> Any:
    if isinstance(data, Mapping):
        return [data]
    if getattr(data, "ndim", None) == 1:  # a series: a row of a frame, one vector, or a column of texts
        is_row = hasattr(data, "iloc") and match(schema.features, dict.fromkeys(data.index))
        return [data.to_dict()] if is_row else as_list(data, "Queries must be rows")
    return list(data) if isinstance(data, Iterator) and not hasattr(data, "read") else data


def _as_array(rows: Any) -> Any:
    try:
        array = np.array(rows)
    except ValueError:
        return rows
    return array if array.dtype.kind in "biuf" else rows


def _from_matrix(array: Array, schema: Schema) -> Table:
    as_vector = check_positional(schema, array.shape[1], "the queries")
    array = finite_matrix(array)
    if as_vector:
        return Table(array[:, :0], schema.number_features, {schema.features[0]: array.astype(np.float32, copy=False)})
    return Table(array, schema.number_features)


def _from_tidy_dicts(rows: Any, schema: Schema) -> Table | None:
    """None unless every feature is there under its own name, and needs no parsing."""
    names, others = schema.number_features, {}
    try:
        if not all(type(row) is dict for row in rows):
            return None
        values = [row[name] for row in rows for name in names]
        if not set(map(type, values)) <= _NUMBERS or not sum(map(abs, filter(None, values))) <= LARGEST:
            return None
        for name in schema.features if len(names) < len(schema.features) else ():
            if (kind := schema.types[name]) != "number":
                cells = [row[name] for row in rows]
                if kind not in ("category", "text") or not all(map(_is_tidy_text, cells)):
                    return None
                others[name] = objects(map(category_of if kind == "category" else text_cell, cells))
    except (KeyError, OverflowError):
        return None
    return Table(np.array(values, np.float64).reshape(len(rows), len(names)), names, others)


def _is_tidy_text(cell: Any) -> bool:
    return cell is None or (type(cell) is str and len(cell) <= MAX_CELL)
