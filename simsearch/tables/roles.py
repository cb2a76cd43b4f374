"""The columns that describe a row and are never features: its id, label and group."""

import math
import re
from typing import Any

import numpy as np

from simsearch.arrays import Array, objects
from simsearch.errors import SimsearchError
from simsearch.tables.cells import CellError, Cells, shown, text_of
from simsearch.tables.conversion import Converter, as_sequence
from simsearch.tables.sheet import Sheet
from simsearch.tables.sources import as_list, is_frame

MAX_ID = 512


def _source(sheet: Sheet, given: Any, role: str) -> tuple[Sheet, str]:
    """A sheet and the column in it that holds what was given: a column's name, or the values themselves."""
    if isinstance(given, str):
        return sheet, given
    values = as_list(np.asarray(given) if is_frame(given) else given, f"The {role} must be a column name or a sequence")
    if len(values) != sheet.rows:
        raise SimsearchError(f"There are {len(values):,} {role} for {sheet.rows:,} rows. Give one for each row.")
    if getattr(given, "shape", ())[1:] == (1,):
        values = [row[0] for row in values]
    return Sheet({role: Cells(values)}, sheet.rows), role


def id_texts(sheet: Sheet, name: str) -> Array:
    with sheet.reading(name) as cells:
        values, codes = cells.coded
        texts = list(map(text_of, values))
        for position, text in enumerate(texts):
            if not text.strip():
                raise CellError(int(np.argmax(codes == position)), "the id is empty. Fill it in, or remove the row.")
            if len(text) > MAX_ID:
                raise cells.fault(
                    position, f"has {len(text):,} characters, and an id has at most {MAX_ID}. Shorten it."
                )
            if not text.isprintable() and re.search("[\0\ud800-\udfff]", text):
                raise cells.fault(position, "holds a NUL or a broken character, which an id cannot. Remove that.")
        return np.array(texts, dtype=str)[codes]


def read_ids(sheet: Sheet, given: Any) -> Array | None:
    if given is None:
        return None
    sheet, name = _source(sheet, given, "ids")
    ids = id_texts(sheet, name)
    seen: dict[str, int] = {}
    for row, text in enumerate(ids.tolist()):
        if seen.setdefault(text, row) != row:
            raise SimsearchError(
                f"The id {shown(text)} is repeated: {sheet.place(seen[text])} and {sheet.locate(row)}. "
                "Give each row its own id, or name another column with --id."
            )
    return ids


def read_labels(
    sheet: Sheet, given: Any, *, numeric: bool = False, split: bool = False, role: str = "labels"
) -> Array | None:
    """Labels or groups: strings from a file, and plain values from Python."""
    if given is None:
        return None
    sheet, name = _source(sheet, given, role)
    if numeric:
        numbers = Converter(sheet, settled=True).column(name, "number").astype(np.float64)
        if np.isnan(numbers).any():
            place = sheet.place(int(np.isnan(numbers).argmax()))
            raise SimsearchError(
                f"{place}, column {shown(name)}: the label is empty. Give a number, or remove the row."
            )
        return numbers
    with sheet.reading(name) as cells:
        values, codes = cells.coded
        labels = []
        for position, value in enumerate(values):
            if split and isinstance(value, str):
                items = as_sequence(value)
                value = [part.strip() for part in re.split("[|;]", value)] if items is None else items
            parts = [
                part for part in (value if isinstance(value, list) else [value]) if part is not None and part != ""
            ]
            if sheet.path and not any(isinstance(part, list | dict) for part in parts):
                parts = list(map(str, parts))
            if not all(
                isinstance(part, str | int) or (isinstance(part, float) and math.isfinite(part)) for part in parts
            ):
                raise cells.fault(
                    position, f"cannot be stored: {role} must be strings, finite numbers or booleans. Convert it."
                )
            labels.append(None if not parts else tuple(dict.fromkeys(parts)) if isinstance(value, list) else parts[0])
        return objects(labels)[codes]
