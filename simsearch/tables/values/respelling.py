"""One id, label or category as different programs write it.

pandas writes 7 as 7.0 once a column has had a gap, a spreadsheet writes true as TRUE, and --csv writes @a as '@a.
"""

import json
import re
from collections.abc import Container

_WHOLE_NUMBER = re.compile(r"(-?\d+)(\.0+)?")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]\d+)?")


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


def printed(value: object) -> str:
    """A stored cell as --csv prints it. UTF-8 cannot hold half of a surrogate pair, so that is spelled out."""
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | tuple | dict) else str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def escape_formula(text: str) -> str:
    """Prevent formula injection: prefix an apostrophe, also where some already stand before the formula."""
    return f"'{text}" if _is_formula(text.lstrip("'")) else text


def unescape_formula(text: str) -> str:
    """The inverse of `escape_formula`."""
    return text.removeprefix("'") if _is_formula(text.lstrip("'")) else text


def _is_formula(text: str) -> bool:
    starts_as_one = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return starts_as_one and not _NEGATIVE_NUMBER.fullmatch(text)
