"""Tells a column's type from its cells and its name."""

import datetime as dt
import re

import numpy as np

from simsearch.arrays import Array
from simsearch.errors import warn
from simsearch.tables.cells import Cells, is_long, shown, text_of
from simsearch.tables.conversion import as_sequence, is_missing
from simsearch.tables.dates import date_readings
from simsearch.tables.numerals import is_code, number_readings
from simsearch.tables.table import ColumnType

_ID_WORDS = {"id", "key", "index", "idx", "uuid", "guid", "unnamed"}
_TEXT_NAMES = re.compile(
    "(text|title|name|description|comment|body|message|review|question|answer|query|sentence|summary|content|"
    "abstract|subject|note|word|phrase|address|utterance|document|sequence)s?"
)


def infer(cells: Cells, name: str) -> ColumnType:
    if cells.kind:
        return cells.kind
    values, codes = cells.coded
    counts = np.bincount(codes, minlength=len(values))
    if cells.categorical:
        return _text_or_category(values, counts, name)
    kinds: dict[str, list[int]] = {}
    total, words = counts.sum(), 0
    for position, value in enumerate(values):
        if not is_missing(value):
            kind = _kind(value)
            kinds.setdefault(kind, []).append(position)
            words += counts[position] * (kind == "word")
            if words > total / 2:  # the rest cannot change the answer
                return _text_or_category(values, counts, name)
    sizes = {kind: int(counts[positions].sum()) for kind, positions in kinds.items()}
    filled = sum(sizes.values())
    if "list" in kinds and 2 * sizes["list"] >= filled:
        return _list_type([as_sequence(values[position]) or [] for position in kinds["list"]])
    if "word" in kinds and _is_named_as_text(name) and filled < 30:
        return "text"
    if "code" in kinds and not any(_is_fraction(values[position]) for position in kinds.get("number", [])):
        return "category"
    sizes["number"] = sizes.get("number", 0) + sizes.get("code", 0)
    candidates: tuple[ColumnType, ...] = ("number", "date")
    for candidate in candidates:
        size = sizes.get(candidate, 0)
        # A few strays do not make a category of it: they are reported when the column is converted.
        if size > filled / 2 and filled - size <= max(1, filled // 20):
            return candidate
        if size > filled / 2:
            stray = min(positions[0] for kind, positions in kinds.items() if kind not in (candidate, "code"))
            warn(
                f"Column {shown(name)} is not read as {candidate}s, since {filled - size:,} of its {filled:,} cells "
                f"are not, such as {shown(values[stray])}. Mend them, or confirm it with --type {name}=category."
            )
    return _text_or_category(values, counts, name)


def _kind(value: object) -> str:
    if isinstance(value, str):
        if is_code(value.strip()):
            return "code"
        if number_readings(value):
            return "number"
        if date_readings(value):
            return "date"
    elif isinstance(value, int | float) and not isinstance(value, bool):
        return "code" if is_long(value) else "number"
    elif isinstance(value, dt.date):
        return "date"
    return "word" if as_sequence(value) is None else "list"


def _is_fraction(value: object) -> bool:
    readings = number_readings(text_of(value)).values()
    return any(not number.is_integer() for number in readings)


def _list_type(lists: list[list[object]]) -> ColumnType:
    """Lists of numbers are vectors, except integers in lists of many lengths: those are sets of ids."""
    types = {type(item) for items in lists for item in items} - {type(None)}
    if types == {str} and all(number_readings(str(item)) for items in lists for item in items):
        types = {float} if any(_is_fraction(item) for items in lists for item in items) else types
    if not types or not types <= {int, float}:
        return "tokens"
    return "vector" if float in types or len({len(items) for items in lists}) == 1 else "tokens"


def _text_or_category(values: list[object], counts: Array, name: str) -> ColumnType:
    texts = list({text_of(value).strip() for value in values} - {""})
    filled = sum(count for value, count in zip(values, counts.tolist(), strict=True) if value not in (None, ""))
    if not texts:
        return "text" if _is_named_as_text(name) else "category"
    length = sum(map(len, texts)) / len(texts)
    words = sum(text.count(" ") + 1 for text in texts) / len(texts)
    if length > 40:
        return "text"
    if len(texts) <= min(filled / 10, 100):
        return "category"
    if _is_named_as_text(name) or words > 3:
        return "text"
    # In a tiny table even a category seldom repeats.
    return "category" if len(texts) <= filled / 2 or (filled < 30 and length <= 16 and words <= 2) else "text"


def _words(name: str) -> list[str]:
    """The words of customer_id, customerId or "Customer ID"."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name).lower())


def _is_named_as_text(name: str) -> bool:
    return any(map(_TEXT_NAMES.fullmatch, _words(name)[-1:]))


def is_id_like(cells: Cells, name: str) -> bool:
    """Whether its name says id, key or index, and its values are distinct and not measurements."""
    if _ID_WORDS.isdisjoint(_words(name)) or cells.kind == "vector":
        return False
    if cells.kind == "number":
        numbers = cells.native()
        return bool((numbers == np.floor(numbers)).all()) and len(np.unique(numbers)) == len(numbers)
    values, codes = cells.coded
    texts = set(map(text_of, values))
    return len(texts) == len(codes) and not any(
        isinstance(value, list) or _is_fraction(value) for value in values[:1000]
    )


def is_empty(cells: Cells) -> bool:
    return cells.kind is None and all(value in (None, "") for value in cells.coded[0])
