"""The user's own cells, where their typed values would not give them back.

Most cells need nothing: 3.5 is 3.5. For "02134" or True, `Table.given` holds the cell's JSON beside the typed value.
"""

import contextlib
import datetime as dt
import json
import re
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, objects
from simsearch.tables.output import AS_FLOATS, shown_values
from simsearch.tables.values.cells import ColumnType, RawColumn, is_long, is_missing, text_of
from simsearch.tables.values.lists import as_sequence
from simsearch.tables.values.numerals import LOOKS_LIKE_CODE, loses_digits

_PADDED = r"\.\d+0$"  # 3.10; but 3.0 is how pandas writes 3 in a column with gaps
_PADDED_FRACTION = r"\.\d*[1-9]0+$"
_BARE_NUMERAL = re.compile(r"[-+]?[0-9]*[.,]?[0-9]*(?:[eE][-+]?[0-9]+)?")
_GROUPED_NUMERAL = re.compile(r"-?[0-9][0-9.,'’\s]*")
# These let Arrow show in one pass that a clean column has no cell worth keeping.
_LOSSY_NUMERAL = LOOKS_LIKE_CODE + r"|^-?\d{16,}$"
_LOSSY_VERBATIM_NUMERAL = _LOSSY_NUMERAL + r"|\.\d*0$"
_LOSSY_DATE = r"[ .Z]|^[^T]*T\d\d(?::\d\d)?$|T00:00:00$"


def is_code(value: object, verbatim: bool) -> bool:
    """Whether a cell of a number column is something other than its number: True is not 1, and 02134 is not 2134."""
    if not isinstance(value, str):
        return isinstance(value, bool) or is_long(value)
    text = value.strip()
    if loses_digits(text) or re.match(LOOKS_LIKE_CODE, text):
        return True
    return verbatim and re.search(_PADDED_FRACTION, text) is not None


def given_cells(cells: RawColumn, typed: Array, kind: ColumnType, *, written: bool, verbatim: bool) -> Array | None:
    """What `Table.given` holds for a column other than a vector, or None if no cell needs it.

    `written` cells come from a source with no types, where the text 3.5 is the only way to give the number 3.5.
    """
    if not len(typed):
        return None
    if kind == cells.kind and _is_lossless(cells, typed, written, verbatim):
        return marked(cells.whole_floats())
    values, codes = cells.coded
    some_row = np.zeros(len(values), np.intp)
    some_row[codes] = np.arange(len(codes))
    texts: list[str | None] = []
    for value, derived in zip(values, shown_values(typed[some_row], kind), strict=True):
        if _round_trips(value, derived):
            texts.append(None)
        elif written and verbatim and type(derived) is int and value == f"{derived}.0":
            texts.append(AS_FLOATS)  # version 4.0 keeps its zero, and is still a number
        elif written and _is_written_form(value, derived, kind, verbatim):
            texts.append(None)
        else:
            texts.append(as_json(value))
    return objects(texts)[codes] if any(texts) else None


def marked(as_floats: Array | None) -> Array | None:
    """The given cells for a mask of rows that are to come back as floats with all their digits."""
    if as_floats is None or not as_floats.any():
        return None
    return objects([None, AS_FLOATS])[as_floats.astype(np.intp)]


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=text_of)


def decoded(cell: Any) -> Any:
    """The list or dict that a CSV cell holds as JSON, or else the cell itself."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _is_lossless(cells: RawColumn, typed: Array, written: bool, verbatim: bool) -> bool:
    """Whether a column that was converted whole needs no look at single cells."""
    if not cells.is_text:
        return cells.is_native_exact() and _is_all_read(cells, typed)
    if cells.kind == "date":
        return not cells.any_match(_LOSSY_DATE)
    if not written or not _is_all_read(cells, typed):
        return False
    return not cells.any_match(_LOSSY_VERBATIM_NUMERAL if verbatim else _LOSSY_NUMERAL)


def _is_all_read(cells: RawColumn, typed: Array) -> bool:
    empty = np.isnan(typed)
    return not empty.any() or bool(np.isnan(cells.native()[empty]).all())


def _round_trips(value: Any, derived: object) -> bool:
    if isinstance(value, dt.date):  # JSON has no dates, so they come back as text
        return derived in (text_of(value), text_of(value).removesuffix("000"))
    return type(value) is type(derived) and value == derived


def _is_written_form(text: object, derived: object, kind: ColumnType, verbatim: bool) -> bool:
    """Whether this text is just a file's way to write the derived value."""
    if text == "":
        return True
    if kind == "tokens":
        return as_sequence(text) is not None
    if kind not in ("number", "date") or not isinstance(text, str):
        return False
    if derived is None:
        return is_missing(text)
    if kind == "date" or is_code(text, verbatim) or (verbatim and re.search(_PADDED, text)):
        return False
    return bool(_BARE_NUMERAL.fullmatch(text) or (not verbatim and _GROUPED_NUMERAL.fullmatch(text)))
