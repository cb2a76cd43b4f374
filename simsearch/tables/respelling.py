"""One id, label or category as different programs write it.

pandas writes 7 as 7.0 once a column has had a gap, a spreadsheet writes true as TRUE, and --csv writes @a as '@a.
"""

import re
from collections.abc import Container

_WHOLE_NUMBER = re.compile(r"(-?\d+)(\.0+)?")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?")


def respellings(text: str) -> tuple[str, ...]:
    """The other ways to write a whole number or a boolean."""
    if number := _WHOLE_NUMBER.fullmatch(text):
        return (number[1],) if number[2] else (f"{text}.0",)
    if text.lower() in ("true", "false"):
        return text.lower(), text.title(), text.upper()
    return ()


def known_spelling(text: str, known: Container[str | None]) -> str:
    """The text itself, unless only another spelling of it is known."""
    if text in known:
        return text
    return next((other for other in respellings(text) if other in known), text)


def inert(text: str) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    if is_formula and not _PLAIN_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def before_inert(text: str) -> str:
    """The text without the apostrophe, if `inert` would have put it there."""
    return text[1:] if text and inert(text[1:]) == text else text
