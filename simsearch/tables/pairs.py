"""Reads pairs of ids that are marked similar or dissimilar."""

import dataclasses
from typing import Any

import numpy as np

from simsearch.arrays import Array
from simsearch.errors import SimsearchError, listed
from simsearch.tables.cells import Cells, shown, text_of
from simsearch.tables.numerals import parse_number
from simsearch.tables.roles import id_texts
from simsearch.tables.sheet import Sheet, match, printable
from simsearch.tables.sources import is_vector, open_sheet
from simsearch.tables.table import PairList

_COLUMNS = ("id_a", "id_b", "label")
_VERDICTS = {1: True, -1: False, 0: False, "true": True, "false": False, "yes": True, "no": False}


def read_pairs(data: Any) -> PairList:
    """From a table with the columns id_a, id_b and perhaps label, or from (a, b) or (a, b, label) tuples."""
    sheet = _open(data)
    if not sheet.rows:
        raise SimsearchError(f"There are no pairs in {sheet.name}. Give at least one.")
    found = match(_COLUMNS, sheet.columns)
    if "id_a" not in found or "id_b" not in found:
        raise SimsearchError(
            f"Pairs need the columns id_a and id_b, and may have label, but {sheet.name} has: "
            f"{listed(map(printable, sheet.columns))}. Rename them."
        )
    if "label" not in found:
        _refuse_misnamed_label(sheet, [name for name in sheet.columns if name not in found.values()])
    similar = _verdicts(sheet, found["label"]) if "label" in found else np.ones(sheet.rows, bool)
    return PairList(
        id_texts(sheet, found["id_a"]), id_texts(sheet, found["id_b"]), similar, "label" in found, sheet.place
    )


def _open(data: Any) -> Sheet:
    rows = data.tolist() if isinstance(data, np.ndarray) else list(data) if isinstance(data, zip) else data
    if isinstance(rows, list | tuple) and rows and is_vector(rows[0]):
        # Not through an array, which would round long ids.
        for number, row in enumerate(rows):
            if not is_vector(row) or len(row) not in (2, 3) or len(row) != len(rows[0]):
                raise SimsearchError(
                    f"Pair {number} is {shown(row)}. Give every pair as (a, b), or every pair as (a, b, label)."
                )
        return Sheet(dict(zip(_COLUMNS, map(Cells, zip(*rows, strict=True)), strict=False)), len(rows))
    sheet = open_sheet(rows)
    if sheet.form == "array" and len(sheet.columns) in (2, 3):
        return dataclasses.replace(sheet, columns=dict(zip(_COLUMNS, sheet.columns.values(), strict=False)))
    return sheet


def _verdicts(sheet: Sheet, name: str) -> Array:
    with sheet.reading(name) as cells:
        values, codes = cells.coded
        texts = [text_of(value).strip().lower() for value in values]
        known = {text: _VERDICTS.get(text, _VERDICTS.get(parse_number(text))) for text in set(texts)}
        for position, text in enumerate(texts):
            if known[text] is None:
                raise cells.fault(
                    position,
                    "is not a verdict. Write 1, true or yes for similar, and -1, 0, false or no for dissimilar.",
                )
        return np.array([known[text] for text in texts], bool)[codes]


def _refuse_misnamed_label(sheet: Sheet, others: list[str]) -> None:
    """Taking every pair as similar would be wrong if the verdicts are there under another name."""
    for name in others:
        try:
            similar = _verdicts(sheet, name)
        except SimsearchError:
            continue
        if not similar.all() and not name.startswith("Unnamed"):
            raise SimsearchError(
                f"There is no column 'label' in {sheet.name}, but {shown(name)} looks like it. Rename it to label, "
                "or remove it if every pair is similar."
            )
