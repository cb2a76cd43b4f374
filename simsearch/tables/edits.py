"""Which cells of a later table were edited, and which only repeat a stored item's."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simsearch.numeric.arrays import Array, Features, is_sparse
from simsearch.tables.given import decoded
from simsearch.tables.output import column_values
from simsearch.tables.schema.alignment import Alignment
from simsearch.tables.schema.ambiguity import marks_by_shape
from simsearch.tables.table import Schema, Table
from simsearch.tables.values.cells import RawColumn
from simsearch.tables.values.floats import stacked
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

    def precedents(self, name: str) -> dict[str, str]:
        """The decimal marks of a number column's cells that come back as text."""
        numerals: list[tuple[str, float]] = []
        for table in [*self.sample(), *filter(None, [self.table])]:
            cells = zip(column_values(table, self.schema, name), table.column(name).tolist(), strict=True)
            numerals += [(cell, number) for cell, number in cells if isinstance(cell, str)]
        return marks_by_shape(numerals)


def only_edited(aligned: Alignment, stored: Stored, label: str | None) -> Alignment:
    """The rows as if they left out the cells that were not edited, so that none of those is parsed again."""
    assert stored.table is not None
    sheet = aligned.sheet
    is_csv = sheet.delimiter is not None
    numbers = [aligned.columns[name] for name in aligned.sources if aligned.schema.types.get(name) == "number"]
    has_points = sheet.delimiter == "," and not any(cells.any_match(_COMMA_NUMERAL) for cells in numbers)
    stored_names = {source: name for name, source in aligned.sources.items()}
    columns = dict(sheet.columns)
    absent = dict(sheet.absent)
    for name, cells in sheet.columns.items():
        is_typed = cells.kind and not cells.is_text  # such a value has only one parse
        if (name not in stored_names and name != label) or is_typed:
            continue
        old_cells = stored.labels.tolist()
        if name in stored_names:
            old_cells = column_values(stored.table, stored.schema, stored_names[name])
        distinct, codes = cells.python()
        values = [distinct[code] for code in codes.tolist()]
        before = dict(zip(stored.rows.tolist(), old_cells, strict=True))
        types = set(map(type, before.values())) - {type(None)}
        unedited = np.zeros(sheet.rows, bool)
        for row, value in enumerate(values):
            if row in before and _repeats(value, before[row], is_csv):
                unedited[row] = True
                values[row] = None
            elif is_csv and isinstance(value, str) and not isinstance(before.get(row), str):
                values[row] = _as_printed(value, types, has_points)
        columns[name] = RawColumn(values)
        absent[name] = absent.get(name, False) | unedited
    by_schema = aligned.columns | {name: columns[source] for name, source in aligned.sources.items()}
    return replace(aligned, sheet=replace(sheet, columns=columns, absent=absent), columns=by_schema)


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
    if has_points and types & {int, float} and _POINT_NUMERAL.fullmatch(text):
        return float(text)
    return decoded(text) if types & {list, dict} else text


def differing_rows(first: Table, second: Table, column: str) -> Array:
    """A mask of the rows whose cells in that column are not the same, as typed or as given."""
    differ: Array = first.given_column(column) != second.given_column(column)
    if column in first.others:
        return differ | _differ(first.others[column], second.others[column])
    if column in first.number_names:
        return differ | _differ(first.matrix((column,)), second.matrix((column,)))
    return differ


def _differ(first: Features, second: Features) -> Array:
    if is_sparse(first):
        return np.asarray(np.diff((first != second).indptr) > 0)
    if first.dtype == object:
        return np.asarray(first != second)
    first, second = np.split(stacked([first, second]), 2)  # in one precision, as they would be stored
    differ = (first != second) & ~(np.isnan(first) & np.isnan(second))
    return np.asarray(differ.reshape(len(differ), -1).any(axis=1))
