"""Reads later rows as the first table was read: to add, to update, or to evaluate on."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.errors import listed
from simsearch.numeric.arrays import Array, objects
from simsearch.progress import note
from simsearch.tables import inference, roles
from simsearch.tables.alignment import Alignment, align, as_dicts
from simsearch.tables.conversion import Converter
from simsearch.tables.given import as_json
from simsearch.tables.output import records
from simsearch.tables.sheet import Sheet, check_width, match, printable
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import Dataset, Schema, Table


def read_like(
    data: Any,
    schema: Schema,
    *,
    ids: Any = None,
    labels: Any = None,
    stored: bool = True,
    partial: bool = False,
    numeric_label: bool = False,
) -> Dataset:
    """Read more rows for a schema: all their columns, or only the features if they will not be `stored`.

    New columns join the result's schema as `added`. With `partial`, the rows may leave features out.
    """
    rows = [data] if isinstance(data, Mapping) else data
    sheet = open_sheet(as_dicts(rows, schema), schema=schema)
    ids = roles.resolve(sheet, ids)
    labels = roles.resolve(sheet, labels)
    not_roles = _data_columns(sheet, schema)
    groups = roles.find_column(sheet, schema.group_column, but=not_roles)
    times = roles.find_column(sheet, schema.time_column, but=not_roles)
    if labels is None:
        labels = roles.find_column(sheet, schema.label_column or "label", but=not_roles)
    if ids is None:
        ids = roles.find_column(sheet, schema.id_column, but=not_roles)
    if ids is None:
        ids = roles.find_column(sheet, "id", but=not_roles + roles.column_names(labels, groups, times))

    aligned = align(sheet, schema, roles.column_names(ids, labels, groups, times), partial)
    if partial:
        aligned.refuse_misspelt([*schema.types, *schema.added, *roles.column_names(schema.label_column)])
    else:
        aligned.require_features()
        aligned.refuse_misspelt(schema.features)
    if stored:
        aligned = _with_new_columns(aligned)
    return Dataset(
        _stored_table(aligned) if stored else aligned.features(),
        aligned.schema,
        roles.read_ids(sheet, ids),
        roles.read_labels_for(schema, sheet, labels, numeric_label),
        roles.read_groups(sheet, groups),
        sheet.place,
        _present(aligned, labels),
    )


def _data_columns(sheet: Sheet, schema: Schema) -> list[str]:
    """The sheet's columns that cannot hold its ids, labels, groups or times."""
    if sheet.form == "array" and len(sheet.columns) <= len(schema.positional):
        return list(sheet.columns)  # it is too narrow to hold labels too, whichever column held them first
    return list(match(schema.positional, sheet.columns).values())


def _with_new_columns(aligned: Alignment) -> Alignment:
    sheet = aligned.sheet
    schema = aligned.schema
    role_names = roles.column_names(schema.id_column or "id", schema.label_column or "label")
    overridden = match(role_names, aligned.unknown).values()  # by ids or labels that were given beside the rows
    new = [name for name in aligned.unknown if name not in overridden]
    if not new:
        return aligned
    check_width(len(schema.types) + len(schema.added) + len(new), "the collection")
    note(f"These columns of {sheet.name} are new, and are stored but not compared: {listed(map(printable, new))}.")
    return Alignment(
        sheet,
        dataclasses.replace(schema, added=(*schema.added, *new)),
        aligned.columns | {name: sheet.columns[name] for name in new},
        aligned.sources | {name: name for name in new},
        unknown=[],
    )


def _stored_table(aligned: Alignment) -> Table:
    table = aligned.stored()
    added = [name for name in aligned.schema.added if name in aligned.sources]
    untyped = {name: _untyped(aligned.sheet, aligned.sources[name]) for name in added}
    return dataclasses.replace(table, given={**table.given, **untyped})


def _untyped(sheet: Sheet, name: str) -> Array:
    """Every cell of a column as JSON. Its type matters only in a CSV file, to tell 3.5 from "3.5"."""
    with sheet.reading(name) as cells:
        kind = inference.infer(cells, name, quiet=True)
        is_verbatim = inference.holds_codes(cells, name) or not inference.has_fixed_decimals(cells)
    if kind != "number" and not cells.kind:
        kind = "text"
    converter = Converter(sheet, storing=True, lenient=[name], verbatim=[name] if is_verbatim else [])
    rows = records(converter.table({name: kind}, ()), Schema({name: kind}, ()))
    return objects(None if row[name] is None else as_json(row[name]) for row in rows)


def _present(aligned: Alignment, labels: Any) -> dict[str, Array]:
    """`Dataset.present`. `labels` is a column's name, a sequence or None."""
    sheet = aligned.sheet
    sources = {name: aligned.sources.get(name) for name in aligned.columns}
    if labels is not None:
        sources[aligned.schema.label_column or "label"] = roles.column_name(labels)
    every_row = np.ones(sheet.rows, bool)
    present = dict.fromkeys(sources, every_row)
    for name, source in sources.items():
        if source is not None and source in sheet.absent:
            present[name] = ~sheet.absent[source]
    return present
