"""Reads later rows as the first table was read: to add, to update, or to evaluate on."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.errors import listed
from simsearch.numeric.arrays import Array, objects
from simsearch.progress import note
from simsearch.tables.edits import Stored, only_edited
from simsearch.tables.given import as_json
from simsearch.tables.output import column_values
from simsearch.tables.schema import inference, roles
from simsearch.tables.schema.alignment import Alignment, align, as_dicts
from simsearch.tables.schema.conversion import Converter
from simsearch.tables.sheet import Sheet, check_width, match, printable
from simsearch.tables.sources import open_sheet
from simsearch.tables.table import Dataset, Schema, Table
from simsearch.tables.values.cells import text_of


def read_like(
    data: Any, schema: Schema, *, labels: Any = None, stored: bool = True, numeric_label: bool = False
) -> Dataset:
    """Read more rows for a schema: all their columns, or only the features if they will not be `stored`.

    New columns join the result's schema as `added`.
    """
    rows = LaterRows.open(data, schema, labels=labels)
    aligned = rows.aligned(partial=False)
    if not stored:
        return rows.dataset(aligned, aligned.features(), numeric_label)
    aligned = _with_new_columns(aligned)
    return rows.dataset(aligned, _with_untyped(aligned.stored(), aligned), numeric_label)


@dataclass(frozen=True, eq=False)
class LaterRows:
    """A sheet whose ids are read, and whose other cells are not yet."""

    sheet: Sheet
    schema: Schema
    ids: Array | None
    labels: Any
    """A column's name, a sequence or None."""
    groups: str | None
    taken: list[str]
    """The sheet's columns for ids, labels, groups and times."""

    @classmethod
    def open(cls, data: Any, schema: Schema, ids: Any = None, labels: Any = None) -> "LaterRows":
        rows = [data] if isinstance(data, Mapping) else data
        sheet = open_sheet(as_dicts(rows, schema), schema=schema)
        sheet, displaced = _unflattened(sheet, schema)
        ids = roles.resolve(sheet, displaced.get("id") if ids is None else ids)
        labels = roles.resolve(sheet, displaced.get("label") if labels is None else labels)
        not_roles = _data_columns(sheet, schema)
        groups = roles.find_column(sheet, schema.group_column, but=not_roles)
        times = roles.find_column(sheet, schema.time_column, but=not_roles)
        if labels is None:
            labels = roles.find_column(sheet, schema.label_column or "label", but=not_roles)
        if ids is None:
            ids = roles.find_column(sheet, schema.id_column, but=not_roles)
        if ids is None:
            ids = roles.find_column(sheet, "id", but=not_roles + roles.column_names(labels, groups, times))
        id_texts = roles.read_ids(sheet, ids)
        taken = roles.column_names(ids, labels, groups, times, *displaced.values())
        if _repeats_ids(sheet, schema, id_texts):
            taken.append("id")
        return cls(sheet, schema, id_texts, labels, groups, taken)

    @functools.cached_property
    def are_files(self) -> bool:
        """Whether each row is a file, whose id is only its name."""
        if self.sheet.path is None or self.ids is None or not len(self.ids):
            return False
        return self.ids[0] in (Path(self.sheet.path).name, self.sheet.locate(0))

    def aligned(self, partial: bool) -> Alignment:
        """With `partial`, the rows may leave features out."""
        schema = self.schema
        aligned = align(self.sheet, schema, self.taken, partial)
        if partial:
            aligned.refuse_misspelt([*schema.types, *schema.added, *roles.column_names(schema.label_column)])
        else:
            aligned.require_features()
            aligned.refuse_misspelt(schema.features)
        return aligned

    def having(self, columns: tuple[str, ...]) -> Array:
        """A mask of the rows that give all these columns, edited or not."""
        aligned = align(self.sheet, self.schema, self.taken, partial=True)
        masks = [_having(self.sheet, aligned.sources.get(name)) & (name in aligned.columns) for name in columns]
        return np.asarray(np.logical_and.reduce(masks))

    def read(self, stored: Stored) -> Dataset:
        """The rows as a change to what is `stored`: a cell that was not edited counts as left out."""
        aligned = _with_new_columns(self.aligned(partial=len(stored.rows) == self.sheet.rows))
        if len(stored.rows) and not self.are_files:
            aligned = only_edited(aligned, stored, roles.column_name(self.labels))
        precedents = stored.precedents if self.sheet.delimiter == "," else None
        return self.dataset(aligned, _with_untyped(aligned.stored(precedents, strict=True), aligned))

    def dataset(self, aligned: Alignment, table: Table, numeric_label: bool = False) -> Dataset:
        sheet = aligned.sheet
        return Dataset(
            table,
            aligned.schema,
            self.ids,
            roles.read_labels(self.schema, sheet, self.labels, numeric_label),
            roles.read_groups(sheet, self.groups),
            sheet.place,
            {name: _having(sheet, aligned.sources.get(name)) for name in aligned.columns},
            _having(sheet, roles.column_name(self.labels)),
        )


def _having(sheet: Sheet, column: str | None) -> Array:
    if column is not None and column in sheet.absent:
        return ~sheet.absent[column]
    return np.broadcast_to(True, sheet.rows)


def _unflattened(sheet: Sheet, schema: Schema) -> tuple[Sheet, dict[str, str]]:
    """A result calls a stored column fields.NAME if it has a NAME of its own. The two trade names here.

    Also gives the new names of the result's own columns.
    """
    stored = {*schema.types, *schema.added, *roles.column_names(schema.label_column)}
    flat = (name for name in sheet.columns if name.startswith("fields.") and name not in stored)
    displaced = {name.removeprefix("fields."): name for name in flat}
    displaced = {name: other for name, other in displaced.items() if name in stored and name in sheet.columns}
    if not displaced:
        return sheet, {}
    traded = displaced | {other: name for name, other in displaced.items()}
    columns = {traded.get(name, name): cells for name, cells in sheet.columns.items()}
    absent = {traded.get(name, name): mask for name, mask in sheet.absent.items()}
    return dataclasses.replace(sheet, columns=columns, absent=absent), displaced


def _repeats_ids(sheet: Sheet, schema: Schema, ids: Array | None) -> bool:
    """A result has `id` beside an id column of another name. That is no new column."""
    if ids is None or "id" not in sheet.columns or "id" in (*schema.types, *schema.added):
        return False
    return bool((sheet.apply("id", text_of) == ids).all())


def _data_columns(sheet: Sheet, schema: Schema) -> list[str]:
    """The sheet's columns that cannot hold its ids, labels, groups or times."""
    if sheet.form == "array" and len(sheet.columns) <= len(schema.positional):
        return list(sheet.columns)  # it is too narrow to hold labels too, whichever column held them first
    return list(match(schema.positional, sheet.columns).values())


def _with_new_columns(aligned: Alignment) -> Alignment:
    sheet = aligned.sheet
    schema = aligned.schema
    role_names = roles.column_names(schema.id_column or "id", schema.label_column or "label")
    overridden = match(role_names, aligned.unknown).values()  # by ids or labels that were passed separately
    new = [name for name in aligned.unknown if name not in overridden]
    if not new:
        return aligned
    check_width(len(schema.types) + len(schema.added) + len(new), "the collection")
    note(f"These columns of {sheet.name} are new, and are stored but not compared: {listed(map(printable, new))}.")
    schema = dataclasses.replace(schema, added=(*schema.added, *new))
    columns = aligned.columns | {name: sheet.columns[name] for name in new}
    return Alignment(sheet, schema, columns, aligned.sources | {name: name for name in new}, unknown=[])


def _with_untyped(table: Table, aligned: Alignment) -> Table:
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
    typed = Table(np.zeros((sheet.rows, 0)), (), {name: converter.column(name, kind)}, converter.given)
    values = column_values(typed, Schema({name: kind}, ()), name)
    return objects(None if value is None else as_json(value) for value in values)
