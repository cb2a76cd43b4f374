"""Reads queries. Arrays and tidy dicts take short cuts, since a search may cost only microseconds itself."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.arrays import Array, objects
from simsearch.tables.alignment import as_dicts, check_positional, conform
from simsearch.tables.cells import MAX_CELL
from simsearch.tables.conversion import category_of, text_cell
from simsearch.tables.numerals import LARGEST
from simsearch.tables.sheet import finite_matrix
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import Schema, Table


def read_queries(data: Any, schema: Schema) -> Table:
    """The schema's features from any data, or from one dict or one flat list of numbers."""
    if isinstance(data, Mapping):
        data = [data]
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
    """None unless every feature is there under its own name, as a finite number or a string that needs no parsing."""
    names = schema.number_features
    try:
        if not all(type(row) is dict for row in rows):
            return None
        values = [row[name] for row in rows for name in names]
        if not set(map(type, values)) <= {int, float} or not sum(map(abs, values)) <= LARGEST:
            return None
        others = {}
        for name in schema.features if len(names) < len(schema.features) else ():
            if (kind := schema.types[name]) != "number":
                cells = [row[name] for row in rows]
                if kind not in ("category", "text") or not all(type(c) is str and len(c) <= MAX_CELL for c in cells):
                    return None
                others[name] = objects(map(category_of if kind == "category" else text_cell, cells))
    except (KeyError, OverflowError):
        return None
    return Table(np.array(values, np.float64).reshape(len(rows), len(names)), names, others)
