"""The columns that describe a row and are never features: its id, label, group and time."""

import dataclasses
import math
import re
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, option
from simsearch.numeric.arrays import Array, group_codes, objects
from simsearch.progress import note
from simsearch.tables.formats.memory import as_list, is_frame
from simsearch.tables.given import is_code
from simsearch.tables.output import AS_FLOATS, from_json
from simsearch.tables.schema.conversion import read_floats
from simsearch.tables.schema.inference import SAMPLE_CELLS, separated_spelling
from simsearch.tables.sheet import Sheet, match
from simsearch.tables.table import Schema, Table
from simsearch.tables.values import lists
from simsearch.tables.values.cells import RawColumn, shown, text_of
from simsearch.tables.values.ids import id_array
from simsearch.tables.values.numerals import number_parses

MAX_ID = 512


def resolve(sheet: Sheet, given: Any) -> Any:
    """The sheet's own name for the column that the user named. A sequence of values stays as it is."""
    return sheet.find(given) if isinstance(given, str | int) else given


def column_name(given: Any) -> str | None:
    return given if isinstance(given, str) else None


def column_names(*given: Any) -> list[str]:
    return [name for name in given if isinstance(name, str)]


def find_column(sheet: Sheet, name: str | None, but: list[str]) -> str | None:
    if not name:
        return None
    return match([name], sheet.columns.keys() - set(but)).get(name)


def _source(sheet: Sheet, given: Any, role: str) -> tuple[Sheet, str]:
    """A sheet and the column in it that holds what was given: a column's name, or the values themselves."""
    if isinstance(given, str):
        return sheet, given
    sequence = np.asarray(given) if is_frame(given) else given
    values = as_list(sequence, f"The {role} must be a column name or a sequence")
    if len(values) != sheet.rows:
        raise SimsearchError(f"There are {len(values):,} {role} for {sheet.rows:,} rows. Give one for each row.")
    _refuse_if_reordered(sheet, given, role)
    if getattr(given, "shape", ())[1:] == (1,):  # a frame or an array of one column
        values = [row[0] for row in values]
    return Sheet({role: RawColumn(values)}, sheet.rows), role


def _refuse_if_reordered(sheet: Sheet, given: Any, role: str) -> None:
    """After a sort the index is right, and after a reset of one index the order is. Only the user knows which."""
    index = sheet.pandas_index
    if index is None or not hasattr(given, "iloc") or index.equals(given.index):
        return
    if set(index) == set(given.index):
        raise SimsearchError(
            f"The {role} have the table's index in another order. "
            "To match them by index, give `values.loc[table.index]`; if their order is right, `values.to_numpy()`."
        )


def as_column(sheet: Sheet, given: Any, role: str) -> tuple[Sheet, str | None]:
    """The sheet and the name of its column for a role. Values passed separately become a column."""
    if given is None or isinstance(given, str):
        return sheet, given
    source, source_name = _source(sheet, given, f"{role}s")
    name = role
    while name in sheet.columns:
        name += "_"
    columns = {**sheet.columns, name: source.columns[source_name]}
    return dataclasses.replace(sheet, columns=columns), name


def id_texts(sheet: Sheet, name: str) -> Array:
    return id_array(sheet.apply(name, _id_text))


def _id_text(value: object) -> str:
    text = text_of(value)
    if not text.strip():
        raise ValueError("the id is empty. Fill it in, or remove the row.")
    if len(text) > MAX_ID:
        raise ValueError(f"{shown(value)} has {len(text):,} characters, and an id has at most {MAX_ID}. Shorten it.")
    if not text.isprintable() and re.search("[\0\ud800-\udfff]", text):
        raise ValueError(f"{shown(value)} holds a NUL or a broken character, which an id cannot. Remove that.")
    return text


def read_ids(sheet: Sheet, given: Any, may_repeat: bool = False) -> Array | None:
    if given is None:
        return None
    sheet, name = _source(sheet, given, "ids")
    ids = id_texts(sheet, name)
    if may_repeat:
        return ids
    seen: dict[str, int] = {}
    for row, text in enumerate(ids.tolist()):
        if seen.setdefault(text, row) != row:
            raise SimsearchError(
                f"The id {shown(text)} is repeated: {sheet.place(seen[text])} and {sheet.locate(row)}. "
                f"Give each row its own id, or name another column with {option('--id', 'COLUMN')}."
            )
    return ids


def label_spelling(sheet: Sheet, given: Any, task: str | None, stated_type: str | None) -> str | None:
    """How a label's text is split into several: if they are tags, came as lists, or look like ['a', 'b'] or a|b."""
    if given is None:
        return None
    sheet, name = _source(sheet, given, "labels")
    with sheet.reading(name) as cells:
        values = [] if cells.kind in ("number", "date") else cells.coded[0][:SAMPLE_CELLS]
    texts = [value for value in values if isinstance(value, str) and value]
    if task == "tags" or stated_type == "tokens":
        has_other_separators = any(re.search("[|;]", text) for text in texts)
        commas_are_in_tags = has_other_separators and _standalone_share(texts) == 0
        return lists.NOT_COMMAS if commas_are_in_tags else lists.ANY_SEPARATOR
    if any(isinstance(value, list) for value in values):  # so that a later file's "['a', 'b']" is a list too
        return lists.BRACKETS
    if task or stated_type or not isinstance(given, str):
        return None
    spelling = _inferred_spelling(cells, texts)
    if spelling:
        as_classes = option("--task", "classify")
        note(f"The labels in {shown(name)} are read as lists. To take each cell as one class, give {as_classes}")
    return spelling


def _inferred_spelling(cells: RawColumn, texts: list[str]) -> str | None:
    bracketed = [text for text in texts if _is_list_of_labels(text)]
    if 2 * len(bracketed) > len(texts) and any(map(lists.is_clearly_a_list, bracketed)):
        return lists.BRACKETS
    spelling = separated_spelling(cells, "")
    if (_standalone_share(texts) or 0) > 1 / 2 and not any(map(number_parses, texts)):
        spelling = lists.ANY_SEPARATOR
    tags = {text_of(tag) for text in texts for tag in label_parts(text, spelling)}
    if spelling and len(tags) <= len(texts):  # otherwise the parts never recombine, and animal|cat is one class
        return spelling
    return lists.BRACKETS if "[]" in texts else None


def _standalone_share(texts: list[str]) -> float | None:
    """The share of the words around commas that are also tags alone: high for "late, rude", and 0 for "Lee, Ann"."""
    whole = {tag for text in texts if lists.as_sequence(text) is None for tag in lists.pieces(text, lists.NOT_COMMAS)}
    around = {piece for tag in whole if "," in tag for piece in lists.pieces(tag, lists.ANY_SEPARATOR)}
    return len(around & whole) / len(around) if around else None


def _is_list_of_labels(text: str) -> bool:
    """A range such as "[10, 20]" or "(0.5, 1)" is one class."""
    items = lists.as_sequence(text)
    if items is None or text.startswith("("):
        return items is not None and all(isinstance(item, str) for item in items)
    return not any(isinstance(item, float | list | dict) for item in items)


def label_parts(text: str, spelling: str | None) -> list[Any]:
    """The labels that a text holds, in a column of several labels a row."""
    items = lists.as_sequence(text)
    if items is not None:
        return items
    return lists.pieces(text, spelling or lists.NOT_COMMAS)


def read_groups(sheet: Sheet, name: str | None) -> Array | None:
    """Each row's group as text, or None."""
    return None if name is None else sheet.apply(name, lambda value: text_of(value) or None)


def read_labels(schema: Schema, sheet: Sheet, given: Any, all_numbers: bool) -> Array | None:
    """As `Dataset.labels` holds them. With `all_numbers`, every row must have a number, and the array is float64."""
    if given is None:
        return None
    sheet, name = _source(sheet, given, "labels")
    if not all_numbers and not schema.numeric_label:
        spelling = schema.spellings.get(schema.label_column or "")
        return sheet.apply(name, lambda value: _label(value, spelling, as_text=sheet.path is not None))
    numbers = read_floats(sheet, name)
    empty = np.isnan(numbers)
    if not all_numbers:
        return np.where(empty, objects([None]), numbers.astype(object))
    if empty.any():
        place = sheet.place(int(empty.argmax()))
        raise SimsearchError(f"{place}, column {shown(name)}: the label is empty. Give a number, or remove the row.")
    return numbers


def _label(cell: object, spelling: str | None, as_text: bool) -> object:
    """A file's labels are read `as_text`. With a `spelling`, a text holds several."""
    value = cell
    if spelling and isinstance(cell, str):
        value = label_parts(cell, spelling) if cell.strip() else None
    parts = value if isinstance(value, list) else [value]
    parts = [part for part in parts if part is not None and part != ""]
    if as_text and not any(isinstance(part, list | dict) for part in parts):
        parts = list(map(str, parts))
    if not all(isinstance(part, str | int) or (isinstance(part, float) and math.isfinite(part)) for part in parts):
        problem = "cannot be stored: labels must be strings, finite numbers or booleans. Convert it."
        raise ValueError(f"{shown(cell)} {problem}")
    if isinstance(value, list):
        return tuple(dict.fromkeys(parts))  # an empty one says that no tag applies
    return parts[0] if parts else None


def quantities(labels: Array) -> Array:
    """Stored labels as float64, with NaN for a row that has none."""
    return read_floats(Sheet({"label": RawColumn(labels.tolist())}, len(labels)), "label")


def groups_of(table: Table, schema: Schema) -> Array | None:
    """A number from 0 for each stored row's group. A row whose cell is empty is a group of its own."""
    name = schema.group_column
    if name is None or name not in schema.types:
        return None
    keys = table.column(name).tolist()
    if schema.types[name] == "vector":
        keys = [() if math.isnan(key[0]) else tuple(key) for key in keys]
    if schema.types[name] in ("number", "date") and name in table.given:
        for row, text in enumerate(table.given[name].tolist()):
            if text not in (None, AS_FLOATS) and (_is_empty(keys[row]) or is_code(from_json(text), verbatim=True)):
                keys[row] = text
    return group_codes(None if _is_empty(key) else key for key in keys)


def _is_empty(cell: object) -> bool:
    return cell is None or cell == () or (isinstance(cell, float) and math.isnan(cell))


def times_of(table: Table, schema: Schema) -> Array | None:
    """Each stored row's time as a float64 that grows with it, or NaN where the cell is empty."""
    if schema.time_column is None:
        return None
    cells = table.column(schema.time_column)
    return np.where(np.isnan(cells), np.nan, cells.astype(np.float64))
