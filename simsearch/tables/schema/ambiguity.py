"""Disambiguates the cells that can be parsed in two ways, such as 1,234 and 01/02/2024."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array
from simsearch.tables.sheet import Sheet
from simsearch.tables.values.cells import RawColumn, is_missing, text_of
from simsearch.tables.values.numerals import COMMA, POINT, number_parses, unit_of

INVALID_SHARE = 0.05
"""Up to this share of a column's cells may be invalid without changing its type or spelling."""

Precedents = Callable[[str], Mapping[str, str]]
"""From a column's name to the decimal mark of its stored numerals, by their `shape`."""


@dataclass(frozen=True, eq=False)
class Parses:
    """The possible values of a column's cells, and the evidence for choosing among them."""

    cells: RawColumn
    parses: Sequence[Mapping[str, Any]]
    """For each distinct value, its parse under every spelling that accepts it."""
    known: str | None
    """The spelling of the first table."""

    @functools.cached_property
    def ambiguous(self) -> list[int]:
        """The positions of the values whose parse depends on the spelling."""
        return [position for position, each in enumerate(self.parses) if len(set(each.values())) > 1]

    @functools.cached_property
    def evidence(self) -> dict[str, list[int]]:
        """For each spelling, the positions of the values that only it can read."""
        evidence = defaultdict(list)
        for position, each in enumerate(self.parses):
            if len(each) == 1:
                evidence[next(iter(each))].append(position)
        return dict(evidence)

    @functools.cached_property
    def proven(self) -> str | None:
        """The spelling that all the evidence agrees on, apart from a few invalid cells."""
        counts = np.bincount(self.cells.coded[1])
        rows = {spelling: counts[positions].sum() for spelling, positions in self.evidence.items()}
        total = sum(rows.values())
        return next((spelling for spelling, count in rows.items() if total - count <= INVALID_SHARE * total), None)

    def resolved(self, chosen: Mapping[int, str | None], empty: Any) -> tuple[Array, Array]:
        """With a spelling `chosen` for each ambiguous value: (each row's value, a mask of the invalid rows)."""
        values, codes = self.cells.coded
        typed = np.array([next(iter(each.values()), empty) for each in self.parses], empty.dtype)
        for position, spelling in chosen.items():
            typed[position] = self.parses[position].get(spelling or "", empty)
        invalid = np.isnan(typed)
        invalid[invalid] = [not is_missing(values[position]) for position in np.flatnonzero(invalid)]
        return typed[codes], invalid[codes]


def decimal_marks(column: Parses, sheet: Sheet, by_shape: Mapping[str, str]) -> dict[int, str | None]:
    """The mark for each ambiguous value, or None. The nearest evidence decides: --csv prints 1.250 € beside 40.5."""
    texts = list(map(text_of, column.cells.coded[0]))
    proven: dict[str, set[str]] = defaultdict(set)
    for mark, positions in column.evidence.items():
        for position in positions:
            proven[shape(texts[position])].add(mark)
    has_whole = any(each and not re.search("[.,]", text) for text, each in zip(texts, column.parses, strict=True))

    def mark_of(text: str) -> str | None:
        if sheet.decimal_is_stated:
            return sheet.decimal
        alike = proven[shape(text)]
        if alike:
            return min(alike) if len(alike) == 1 else column.proven
        if shape(text) in by_shape:
            return by_shape[shape(text)]
        if column.known != POINT and _has_decimal_commas(text, has_whole):
            return COMMA
        if column.evidence:
            return column.proven
        if column.known and sheet.delimiter == "," and unit_of(text):  # --csv prints these as they were first given
            return column.known
        return sheet.decimal or column.known or _usual_mark(text, sheet.delimiter, has_whole)

    return {position: mark_of(texts[position]) for position in column.ambiguous}


def shape(numeral: str) -> str:
    """What 1.250 € has in common with -17,5 €, and not with €1,250 or 1.250: its unit, and where that stands."""
    return "0".join(map(unit_of, re.split(r"\d", numeral, maxsplit=1)))


def marks_by_shape(stored: Iterable[tuple[str, float]]) -> dict[str, str]:
    """From numerals and the numbers that they were read as. One that could have been read otherwise counts most."""
    examples = [(text, number, number_parses(text)) for text, number in stored]
    found = {}
    for text, number, parses in sorted(examples, key=lambda example: len(example[2])):
        marks = [mark for mark, parse in parses.items() if parse == number]
        if len(marks) == 1:
            found[shape(text)] = marks[0]
    return found


def _is_money(text: str) -> bool:
    """In full, and not as $1.250M."""
    return unit_of(text) not in ("", "%") and not re.search(r"(?i)\d ?(k|m|bn?)\b", text)


def _has_decimal_commas(text: str, has_whole: bool) -> bool:
    """Locales that put the euro sign last use decimal commas, and no price list has both 900 and three decimals."""
    if POINT in text:
        return _is_money(text) and (has_whole or text.endswith("€"))
    return text.endswith("%") and not has_whole  # a column of percentages is not all in the thousands


def _usual_mark(text: str, delimiter: str | None, has_whole: bool) -> str | None:
    """The fallback. Semicolons go with decimal commas, and a tab or a bar goes with either mark."""
    is_grouped = has_whole or _is_money(text)  # decimals would be padded in every cell, or differ in length
    if delimiter == ";":
        if _is_money(text) and COMMA in text and not text.endswith("€"):
            return POINT
        return COMMA if COMMA in text or is_grouped else None
    return POINT if POINT in text or delimiter in (",", None) or is_grouped else None
