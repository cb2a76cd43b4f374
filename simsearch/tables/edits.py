"""Tells the edited cells of a later table from those that only repeat how a stored item prints."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array
from simsearch.tables.marks import marks_by_shape
from simsearch.tables.output import column_values
from simsearch.tables.sheet import Sheet
from simsearch.tables.table import Schema, Table
from simsearch.tables.values.cells import Cells
from simsearch.tables.values.respelling import printed, respellings

_POINT_NUMERAL = re.compile(r"-?[1-9]\d{0,2}\.\d{3}|-?\d{1,9}\.\d{0,5}[1-9]")
_COMMA_NUMERAL = r"^-?\d+,\d\d?$"


@dataclass(frozen=True, eq=False)
class Stored:
    """What a collection holds for those rows of a sheet whose ids it knows."""

    schema: Schema
    rows: Array
    table: Table | None
    """None if there are no such rows."""
    labels: Array
    sample: Callable[[], list[Table]]
    """Some of all its items."""

    def cells(self, name: str) -> list[Any]:
        if self.table is None:
            return []
        return column_values(self.table, self.schema, name)

    def precedents(self, name: str) -> dict[str, str]:
        """The decimal marks of a number column's cells that come back as text."""
        numerals: list[tuple[str, float]] = []
        for table in [*self.sample(), *filter(None, [self.table])]:
            cells = zip(column_values(table, self.schema, name), table.column(name).tolist(), strict=True)
            numerals += [(cell, number) for cell, number in cells if isinstance(cell, str)]
        return marks_by_shape(numerals)


def only_edited(sheet: Sheet, stored: Stored, olds: dict[str, Callable[[], list[Any]]], numbers: list[str]) -> Sheet:
    """The sheet as if its rows left out the cells that were not edited, so that none of those is read again.

    `olds` gives the stored cells for the sheet's columns, of which `numbers` are those of that type.
    """
    is_csv = sheet.delimiter is not None
    has_points = sheet.delimiter == "," and not any(sheet.columns[name].any_match(_COMMA_NUMERAL) for name in numbers)
    columns = dict(sheet.columns)
    absent = dict(sheet.absent)
    for name, old_cells in olds.items():
        if columns[name].kind and not columns[name].is_text:  # a typed value has only one reading
            continue
        distinct, codes = columns[name].python()
        values = [distinct[code] for code in codes.tolist()]
        before = dict(zip(stored.rows.tolist(), old_cells(), strict=True))
        types = set(map(type, before.values())) - {type(None)}
        unedited = np.zeros(sheet.rows, bool)
        for row, value in enumerate(values):
            if row in before and _repeats(value, before[row], is_csv):
                unedited[row] = True
                values[row] = None
            elif is_csv and isinstance(value, str) and not isinstance(before.get(row), str):
                values[row] = _as_printed(value, types, has_points)
        columns[name] = Cells(values)
        absent[name] = absent.get(name, False) | unedited
    return dataclasses.replace(sheet, columns=columns, absent=absent)


def _repeats(value: object, old: object, is_csv: bool) -> bool:
    if not is_csv:
        return isinstance(value, str) and value == old
    text = printed(old)
    if (value or "") == text:
        return True
    return not isinstance(old, str) and value in respellings(text)  # a spreadsheet saves True as TRUE, and 3.0 as 3


def _as_printed(text: str, types: set[type], has_points: bool) -> object:
    """An edited cell of a column that holds values of these types."""
    if types == {bool} and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if types & {list, dict} and text.startswith(("[", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text)
    if has_points and types & {int, float} and _POINT_NUMERAL.fullmatch(text):
        return float(text)
    return text
