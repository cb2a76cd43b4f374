"""Keeps replies small, since a model pays for every character that it is sent."""

import json
from collections.abc import Iterable
from typing import Any

MOST_CHARACTERS = 8000
SHORT_CELL = 300


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def shortened(cell: Any, most: int = SHORT_CELL, start: int = 0) -> Any:
    """A long text or list as the `most` characters from `start`, with a note of how to read on."""
    text = cell if isinstance(cell, str) else as_json(cell)
    if len(text) <= most:
        return cell
    end = start + most
    if end >= len(text):
        return text[start:]
    return f"{text[start:end]}… [cut at character {end} of {len(text)}]"


def leading(values: Iterable[Any], most: int) -> list[Any]:
    """As many of the first values as fit in so many characters, and at least one."""
    kept: list[Any] = []
    for value in values:
        most -= len(as_json(value)) + 1
        if most < 0 and kept:
            break
        kept.append(value)
    return kept


def within(cells: dict[str, Any], most: int) -> dict[str, Any]:
    """The first cells, as many as fit, and a count of the others."""
    kept = dict(leading(cells.items(), most))
    if len(kept) < len(cells):
        kept["…"] = f"{len(cells) - len(kept)} more"
    return kept


def listing(name: str, entries: list[Any], advice: str) -> dict[str, Any]:
    """A reply with the first entries. If some do not fit, it says so, and how to get them."""
    kept = leading(entries, MOST_CHARACTERS)
    if len(kept) == len(entries):
        return {name: kept}
    return {name: kept, "note": f"Only the first {len(kept)} of {len(entries)} fit in a reply. {advice}"}
