"""Infers a column's type from its cells and its name."""

import datetime as dt
import re
from collections import defaultdict
from typing import Any, Literal

import numpy as np

from simsearch.errors import option
from simsearch.numeric.arrays import Array, thinned
from simsearch.progress import note
from simsearch.tables.schema.ambiguity import INVALID_SHARE
from simsearch.tables.values import lists
from simsearch.tables.values.cells import ColumnType, RawColumn, is_long, is_missing, shown, text_of
from simsearch.tables.values.dates import date_parses
from simsearch.tables.values.numerals import loses_digits, number_parses

_CellKind = Literal["number", "code", "date", "list", "word"]

_TEXT_NAMES = re.compile(
    "(text|title|name|description|comment|body|message|review|question|answer|query|sentence|summary|content|"
    "abstract|subject|note|word|phrase|address|utterance|document|sequence)s?"
)
_CODE_NAMES = re.compile(
    "(version|ver|release|revision|code|zip|zipcode|postcode|sku|phone|section|chapter|clause|icd|dewey)s?"
)
_DECIMALS = re.compile(r"[.,]([0-9]+)(?![0-9.,])")
_VERSION = re.compile(r"[0-9]+(?:\.[0-9]{1,2})?")

SAMPLE_CELLS = 5000  # show how a column is written
_VECTOR_SAMPLE = 100  # fewer, since each may hold thousands of numbers
_TINY_TABLE = 30  # filled cells: in fewer, even a category seldom repeats
_LONGEST_CATEGORY = 40  # characters, on average
_MAX_CATEGORY_WORDS = 3
_MAX_CLEAR_CATEGORIES = 100  # few values, each this frequent, are categories whatever their column is named
_CLEAR_CATEGORY_USES = 10
_LONGEST_TINY_CATEGORY = 16
_MAX_TINY_CATEGORY_WORDS = 2


def infer(cells: RawColumn, name: str, quiet: bool = False) -> ColumnType:
    if cells.kind:
        return cells.kind
    values, codes = cells.coded
    counts = np.bincount(codes, minlength=len(values))
    positions = None if cells.categorical else _positions_by_kind(values, counts)
    if positions is None:
        return _word_type(cells, counts, name)
    sizes = {kind: int(counts[own].sum()) for kind, own in positions.items()}
    filled = sum(sizes.values())
    if "list" in sizes and 2 * sizes["list"] >= filled:
        found = _list_type([values[position] for position in positions["list"]])
        return found or _word_type(cells, counts, name)
    if "word" in sizes and is_named(name, _TEXT_NAMES) and filled < _TINY_TABLE:
        return "text"
    if "code" in sizes and not any(is_fraction(values[position]) for position in positions.get("number", [])):
        return "category"
    sizes["number"] = sizes.get("number", 0) + sizes.pop("code", 0)
    candidate: Literal["number", "date"] = "number" if sizes["number"] > filled / 2 else "date"
    invalid = filled - sizes.get(candidate, 0)
    if invalid >= filled / 2:
        return _word_type(cells, counts, name)
    others = (own for kind, own in positions.items() if kind not in (candidate, "code"))
    invalid_values = [position for own in others for position in own]
    distinct = {text_of(values[position]) for position in invalid_values}
    # "unknown" may come however often among measurements, but "5more" among 2, 3 and 4 is one more category.
    are_placeholders = bool(invalid) and len(distinct) <= INVALID_SHARE * len(set(map(text_of, values)))
    if invalid <= max(1, INVALID_SHARE * filled) or are_placeholders:  # they are reported when the column is converted
        return candidate
    if not quiet:
        anyway = option("--type", {name: candidate})
        note(
            f"Column {shown(name)} is not read as {candidate}s, since {invalid:,} of its {filled:,} cells are not, "
            f"such as {shown(values[min(invalid_values)])}. To read the rest so, give {anyway}"
        )
    return _word_type(cells, counts, name)


def _positions_by_kind(values: list[Any], counts: Array) -> dict[_CellKind, list[int]] | None:
    """Where the values of each kind are, or None as soon as it is clear that most cells are words."""
    positions: dict[_CellKind, list[int]] = defaultdict(list)
    total = int(counts.sum())
    words = 0
    for position, value in enumerate(values):
        if is_missing(value):
            continue
        kind = _kind(value)
        positions[kind].append(position)
        if kind == "word":
            words += int(counts[position])
        all_words_so_far = position >= SAMPLE_CELLS and len(positions) == 1 and words > INVALID_SHARE * total
        if words > total / 2 or all_words_so_far:
            return None
    return dict(positions)


def _kind(value: object) -> _CellKind:
    if isinstance(value, str):
        if loses_digits(value.strip()):
            return "code"
        if number_parses(value):
            return "number"
        if date_parses(value):
            return "date"
    elif is_long(value):
        return "code"
    elif isinstance(value, int | float) and not isinstance(value, bool):
        return "number"
    elif isinstance(value, dt.date):
        return "date"
    return "word" if lists.items_of(value) is None else "list"


def is_fraction(value: object) -> bool:
    return any(not number.is_integer() for number in number_parses(text_of(value)).values())


def _list_type(values: list[Any]) -> ColumnType | None:
    """Lists of numbers are vectors, except integers in lists of many lengths: those are sets of ids."""
    if not any(map(lists.is_clearly_a_list, values)):
        return None
    lengths = set()
    has_fractions = False
    for value in values[:SAMPLE_CELLS]:
        items = [item for item in lists.items_of(value) or () if item not in (None, lists.TRUNCATED)]
        types = set(map(type, items))
        if not types <= {int, float}:
            return "tokens"
        has_fractions = has_fractions or float in types
        lengths.add(len(items))
    if has_fractions:
        return "vector"
    if 0 in lengths:
        return "tokens"
    lengths.update(len(lists.items_of(value) or ()) for value in values[SAMPLE_CELLS:])
    return "vector" if len(lengths) == 1 else "tokens"


def separated_spelling(cells: RawColumn, name: str) -> str | None:
    """How the column's text is split into tokens, if its cells are lists with no brackets."""
    if cells.kind or is_named(name, _TEXT_NAMES):
        return None
    values, codes = cells.coded
    sample = [values[code] for code in thinned(codes, SAMPLE_CELLS).tolist()]
    filled = [value for value in sample if value not in (None, "", "[]")]
    if not all(isinstance(value, str) and lists.as_sequence(value) is None for value in filled[:_TINY_TABLE]):
        return None
    return lists.separated_spelling(list(map(text_of, filled)))


def _word_type(cells: RawColumn, counts: Array, name: str) -> ColumnType:
    values = cells.coded[0]
    if lists.are_separated_vectors([text_of(value) for value in values[:_VECTOR_SAMPLE] if not is_missing(value)]):
        return "vector"
    if separated_spelling(cells, name):
        return "tokens"
    texts = {text_of(value).strip() for value in values} - {""}
    if not texts:
        return "text" if is_named(name, _TEXT_NAMES) else "category"
    filled = sum(count for value, count in zip(values, counts.tolist(), strict=True) if value not in (None, ""))
    length = sum(map(len, texts)) / len(texts)
    words = sum(text.count(" ") + 1 for text in texts) / len(texts)
    if length > _LONGEST_CATEGORY:
        return "text"
    if len(texts) <= min(filled / _CLEAR_CATEGORY_USES, _MAX_CLEAR_CATEGORIES):
        return "category"
    if is_named(name, _TEXT_NAMES) or words > _MAX_CATEGORY_WORDS:
        return "text"
    is_brief = length <= _LONGEST_TINY_CATEGORY and words <= _MAX_TINY_CATEGORY_WORDS
    return "category" if len(texts) <= filled / 2 or (filled < _TINY_TABLE and is_brief) else "text"


def name_words(name: str) -> list[str]:
    """The words of customer_id, customerId or "Customer ID"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())


def is_named(name: str, pattern: re.Pattern[str]) -> bool:
    """Whether the last word of a column's name matches."""
    return any(map(pattern.fullmatch, name_words(name)[-1:]))


def holds_codes(cells: RawColumn, name: str) -> bool:
    """Whether a column of numbers is named like one of codes, or has both 3.1 and 3.10 as versions do."""
    if is_named(name, _CODE_NAMES):
        return True
    if not all(map(_VERSION.fullmatch, _texts(cells, _TINY_TABLE))):  # these few rule out most columns
        return False
    texts = _texts(cells, SAMPLE_CELLS)
    has_both = any("." in text and text + "0" in texts for text in texts)
    return has_both and all(map(_VERSION.fullmatch, texts))


def has_fixed_decimals(cells: RawColumn) -> bool:
    """Whether its numerals are padded to one length, as in 19.90 and 4.25, so that a last zero means nothing."""
    lengths = {len(found[1]) for found in map(_DECIMALS.search, _texts(cells, SAMPLE_CELLS)) if found}
    return len(lengths) == 1 and lengths != {1}


def _texts(cells: RawColumn, count: int) -> set[str]:
    """The filled ones among the first cells, if they are text."""
    if cells.kind and not cells.is_text:
        return set()
    texts = {cell for cell in cells.head(count) if isinstance(cell, str)}
    return {text for text in texts if not is_missing(text)}
