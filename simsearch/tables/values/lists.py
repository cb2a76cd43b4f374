"""Parses lists within a cell, in the formats that programs print and people type."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from simsearch.tables.values.cells import category_of, fit_float64, plain, text_of

TRUNCATED = "..."
"""The item that stands for a lost part of a list, as NumPy prints it for the middle of a long array."""

ANY_SEPARATOR = "|"
"""The spelling of a column that is split at any of | ; and the comma. With no spelling, it is split at spaces."""
ONLY_BARS = "only |"
NOT_COMMAS = "| and ;"
BRACKETS = "brackets"
"""The spelling of a label column in which only text such as ['a', 'b'] is a list."""
_SEPARATORS = {
    None: re.compile(r"\s+"),
    ANY_SEPARATOR: re.compile("[|;,]"),
    ONLY_BARS: re.compile("[|]"),
    "only ;": re.compile(";"),
    NOT_COMMAS: re.compile("[|;]"),
}

_CLOSING = {"[": "]", "{": "}", "(": ")"}
_KEYWORDS = r"(?:, ?\w{1,20}=(?:\([\d, ]{0,40}\)|[^,]{1,40})){0,4}"  # shape=(1, 3), dtype=float32
_CONSTRUCTOR = re.compile(rf"(?:array|tensor|tf\.Tensor|DenseVector|frozenset)\((.*[\]}}]){_KEYWORDS}\)", re.DOTALL)
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int|uint)\d+\(([^()]{1,40})\)")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+" """
_ITEM = re.compile(
    rf"""
    \s*+ (?: (?:np\.str_\()? [ub]? (?P<quoted>{_QUOTED}) \)? | (?P<bare>[^\s,'"\[\]{{}}:][^,"\[\]{{}}]*+) )
    \s*+ ,?
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,99})(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?|nan|-?inf")
_NULLS = ("None", "NULL", "null")
_MIN_UNBRACKETED = 4  # fewer numbers in a row could be a range or a size
_BATCH_OF_ONE = re.compile(rf"(?:(?:array|tensor|tf\.Tensor)\(\s*)?\[\[([^\[\]]++)\]\](?:{_KEYWORDS}\))?")
_UNCLOSED = re.compile(r"\[((?:\s*+-?\d\.\d[-+\de]*+[\s,]++){3})[-+\d.e\s,]*+")  # truncated by a spreadsheet or pandas
_SEPARATED_NUMBERS = re.compile(r"\[?[-+\d.,eE ]++(?:[;|][-+\d.,eE ]++){2,}+[;|]?\]?")
_MANY_INTEGERS = re.compile(r"-?\d++(?:[ ,;|]++-?\d++){15,}+")  # too many for a phone number or a code
_MIN_MODAL_SHARE = 0.9  # of the cells have one length: the others are then mistakes, and are reported

# A text column is taken for lists if its cells look like Action|Comedy.
_MIN_SEPARATED_SHARE = 0.1
_MAX_WORDS_IN_A_TOKEN = 3.5  # on average: names of people and genres pass, and clauses do not


def as_sequence(value: object, all_forms: bool = True) -> list[Any] | None:
    """A list, also from the text that JSON, Python, NumPy, PyTorch, Spark, R or PostgreSQL prints for one."""
    if isinstance(value, list):
        return value
    if not isinstance(value, str):
        return None
    if value.startswith("[") and value.endswith("]"):
        for text in (value, value.replace("'", '"')):
            with contextlib.suppress(ValueError, RecursionError):
                return list(plain(json.loads(text)))
    return _printed_list(value.strip()) if all_forms else None


def _printed_list(text: str) -> list[Any] | None:
    if text == "set()":
        return []
    if wrapped := _CONSTRUCTOR.fullmatch(text):
        text = wrapped[1]
    if text.startswith(("c(", "WrappedArray(", "ArraySeq(")):
        text = text[text.index("(") :]
    if len(text) < 2 or _CLOSING.get(text[0]) != text[-1]:
        return None
    body = _NUMPY_SCALAR.sub(r"\1", text[1:-1]).strip()
    numbers = _numbers(body)
    if numbers is not None:
        return numbers
    if text[0] == "(" and not body.lstrip("ub").startswith(("'", '"')):  # a remark in brackets
        return None
    if text[0] == "{" and re.match(r"\w+ ?[:=]", body):  # a mapping
        return None
    return _items(body)


def _numbers(body: str) -> list[Any] | None:
    """The items, if all are numbers."""
    items: list[Any] = []
    for word in body.replace(",", " ").split():
        if word in (TRUNCATED, "…"):
            items.append(TRUNCATED)
        elif not _NUMBER.fullmatch(word):
            return None
        elif word.lstrip("+-").isdigit():
            items.append(int(word))
        else:
            items.append(float(word))
    return items


def _items(body: str) -> list[str | None] | None:
    items: list[str | None] = []
    position = 0
    while position < len(body):
        item = _ITEM.match(body, position)
        if item is None:
            return None
        position = item.end()
        if item["quoted"]:
            items.append(_ESCAPE.sub(_unescaped, item["quoted"][1:-1]))
        else:
            word = item["bare"].strip()
            items.append(None if word in _NULLS else word)
    return items


def _unescaped(escape: re.Match[str]) -> str:
    if escape[4] is not None:
        return _ESCAPED.get(escape[4], escape[4])
    return chr(int(escape[1] or escape[2] or escape[3], 16))


def items_of(value: object) -> list[Any] | None:
    """As `as_sequence`, and also for the forms that only a vector takes."""
    items = as_sequence(value)
    if items is None and isinstance(value, str):
        return _loose_vector(value)
    if items and len(items) == 1 and isinstance(items[0], list) and fit_float64(items[0]):
        return items[0]  # an encoder's answer for a batch of one
    return items


def _loose_vector(text: str) -> list[Any] | None:
    """The numbers of "0.1 0.2 0.3 0.4", of "[[0.1 0.2]]", or of a list that breaks off."""
    if batch := _BATCH_OF_ONE.fullmatch(text):
        return _numbers(batch[1])
    if unclosed := _UNCLOSED.fullmatch(text):
        return [*(_numbers(unclosed[1]) or ()), TRUNCATED]
    numbers = _numbers(text) if "." in text else None
    return numbers if numbers and len(numbers) >= _MIN_UNBRACKETED else None


def vector_items(value: object) -> list[Any]:
    """The items of a cell that is known to be a vector."""
    items = items_of(value)
    if items is not None and not (isinstance(value, str) and _SEPARATED_NUMBERS.fullmatch(value)):
        return items
    text = text_of(value).strip("[]() \n;|")
    if "." not in text and re.search("[;|]", text):
        text = text.replace(",", ".")  # 0,5;0,25
    return re.split(r"[\s,;|]+", text)


def are_separated_vectors(texts: Sequence[str]) -> bool:
    """Whether these cells are like 0.1;0.2;0.3, or pixels. Only the column can tell: codes come in any number."""
    has_fractions = all(map(_SEPARATED_NUMBERS.fullmatch, texts)) and any(re.search("[.,]", text) for text in texts)
    if not has_fractions and not (texts and all(map(_MANY_INTEGERS.fullmatch, texts))):
        return False
    vectors = list(map(vector_items, texts))
    lengths = [len(items) for items in vectors if all(map(_NUMBER.fullmatch, items))]
    return max(Counter(lengths).values(), default=0) >= _MIN_MODAL_SHARE * len(texts)


def tokens_of(value: object, items: list[Any] | None, spelling: str | None) -> tuple[str, ...]:
    """A cell's tokens: its `items` if it is a list, or else its text, split as the column's spelling says."""
    if items is None:
        items = pieces(text_of(value), spelling)
    return tuple(filter(None, map(category_of, items)))


def pieces(text: str, spelling: str | None) -> list[str]:
    """A text that is not a list, split as its column's spelling says."""
    if spelling == BRACKETS:
        return [text]
    return [piece.strip() for piece in _SEPARATORS[spelling].split(text)]


def needs_separators(value: object, items: list[Any] | None) -> bool:
    """Whether this cell shows that the tokens of its column cannot be split at spaces."""
    if items is None:
        return bool(_SEPARATORS[ANY_SEPARATOR].search(text_of(value)))
    return any(" " in text_of(item) for item in items)


def separated_spelling(texts: Sequence[str]) -> str | None:
    """The spelling under which these cells are lists with no brackets, such as Action|Comedy, if they are."""
    for separator in "|;":
        separated = [text for text in texts if separator in text]
        if not separated or len(separated) < _MIN_SEPARATED_SHARE * len(texts):
            continue
        tokens = [token.strip() for text in texts for token in text.split(separator) if token.strip()]
        if not tokens or sum(len(token.split()) for token in tokens) > _MAX_WORDS_IN_A_TOKEN * len(tokens):
            continue
        # Titles have "Page | Site" and prose has semicolons, so there the tokens must also recur.
        is_tight = separator == "|" and not any(" |" in text for text in separated)
        if is_tight or 2 * len(set(tokens)) <= len(tokens):
            return f"only {separator}"
    return None


def is_clearly_a_list(value: object) -> bool:
    """Whether a cell that reads as a list is more than a word in brackets, as "[deleted]" is."""
    if not isinstance(value, str) or any(mark in value for mark in ",'\""):
        return True
    return not any(isinstance(item, str) and item != TRUNCATED for item in as_sequence(value) or ())
