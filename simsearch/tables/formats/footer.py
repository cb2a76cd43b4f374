"""Finds the totals and notes under a table."""

import math
import re
from collections.abc import Callable, Sequence

from simsearch.progress import note
from simsearch.protocols.decoding import UnclearFileError, WayOut
from simsearch.tables.values.cells import is_missing, shown
from simsearch.tables.values.numerals import number_parses

TAIL_ROWS = 10
"""The last rows, among which a footer is looked for."""
EVERY_ROW = WayOut("footer_rows", 0, "read every row as an item")

_TOTAL_TOLERANCE = 1e-3  # the cells may be rounded, and the total taken before that
_TOTAL = re.compile(r"\W*(grand total|totals?|sum|summe|gesamt)\b", re.IGNORECASE)
_SUMMARY = re.compile(r"\W*((grand |sub-?)?totals?|sum|summe|gesamt|average|mean)(\W*|\s*[(:].*)", re.IGNORECASE)
_FOOTNOTE = re.compile(r"[*†©#]+ |(sources?|notes?|quelle) ?:|\(\d+ rows?( affected)?\)$", re.IGNORECASE)

_Rows = Sequence[Sequence[str]]


def count_footer(first: _Rows, last: _Rows, column: Callable[[int], list[str]], place: Callable[[int], str]) -> int:
    """How many of a table's `last` rows are no items: 1 for a total that adds up, or else 0.

    Any other row that may be a footer is refused, unless one of the `first` rows is like it.
    `column` gives all the cells of a column, and `place` names a row by its distance from the end.
    """
    if not last or len(last[0]) < 2:
        return 0
    text, _ = _first_and_others(last[-1])
    adds_up = bool(_TOTAL.match(text)) and any(_ends_in_sum(column(each)) for each in range(len(last[0])))
    if adds_up and _is_summary(last[-1]) and not _suspect_rows(first, last[:-1]):
        note(f"{place(1)} is the total of the rows above it, and was left out.")
        return 1
    count = max(int(adds_up), _suspect_rows(first, last))
    if count:
        text, _ = _first_and_others(last[-count])
        raise UnclearFileError(
            f"{place(count)} looks like a total or a footnote ({shown(text)}). "
            "If it is one, delete it. If it is an item, move it to the top.",
            WayOut("footer_rows", count, "leave out the rows from there on"),
            EVERY_ROW,
        )
    return 0


def could_be_footer(cells: Sequence[str]) -> bool:
    """Whether `count_footer` might flag this row, whatever the others are."""
    return bool(_TOTAL.match(cells[0])) or _is_summary(cells) or _is_footnote(cells, usual_words=1)


def _suspect_rows(first: _Rows, last: _Rows) -> int:
    """The rows from a summary on, or the footnotes that end the table."""
    usual_words = max((len(cells[0].split()) for cells in first), default=1)
    if any(_is_summary(cells) or _is_footnote(cells, usual_words) for cells in first):
        return 0
    count = 0
    for distance, cells in enumerate(reversed(last), 1):
        if _is_summary(cells) or (distance == count + 1 and _is_footnote(cells, usual_words)):
            count = distance
    return count


def _is_summary(cells: Sequence[str]) -> bool:
    """A word such as "Total", with nothing but numbers beside it."""
    text, others = _first_and_others(cells)
    return bool(_SUMMARY.fullmatch(text)) and all(number_parses(cell) or is_missing(cell) for cell in others)


def _is_footnote(cells: Sequence[str], usual_words: int) -> bool:
    """A row's only text, which is marked as a note or is too wordy for the first column."""
    text, others = _first_and_others(cells)
    # Of two columns, one alone is often a text that has no label.
    is_wordy = len(cells) > 2 and len(cells[0].split()) > max(usual_words, 1)
    return not others and (is_wordy or bool(_FOOTNOTE.match(text)))


def _first_and_others(cells: Sequence[str]) -> tuple[str, list[str]]:
    """Of the cells that are filled."""
    text, *others = list(filter(None, cells)) or [""]
    return text, others


def _ends_in_sum(cells: Sequence[str]) -> bool:
    for mark in number_parses(cells[-1]):
        *numbers, total = (number_parses(cell).get(mark, 0) for cell in cells)
        if total and len(numbers) > 1 and math.isclose(sum(numbers), total, rel_tol=_TOTAL_TOLERANCE):
            return True
    return False
