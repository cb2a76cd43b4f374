"""Stored rows as the report shows them."""

from dataclasses import dataclass
from typing import Any

from simsearch.encoders.costly import thumbnail_column
from simsearch.numeric.arrays import Array
from simsearch.tables import Table, records
from simsearch.training.evidence import Evidence

_LONGEST_CELL = 240


@dataclass(frozen=True)
class Cell:
    text: str
    picture: str | None = None
    """A thumbnail, as a data address."""


def query_cells(found: Evidence, rows: Array, columns: list[str]) -> list[list[Cell]]:
    table = found.queries.take(rows)
    return _cells(records(table, found.learned.ranker.schema), table, columns)


def item_cells(found: Evidence, positions: Array, columns: list[str]) -> list[list[Cell]]:
    table = found.rows(positions)
    return _cells(records(table, found.learned.ranker.schema), table, columns)


def _cells(rows: list[dict[str, Any]], table: Table, columns: list[str]) -> list[list[Cell]]:
    pictures = [table.others.get(thumbnail_column(name), [None] * len(rows)) for name in columns]
    return [
        [Cell(as_text(row[name]), own[number]) for name, own in zip(columns, pictures, strict=True)]
        for number, row in enumerate(rows)
    ]


def label_text(label: Any) -> str:
    if isinstance(label, tuple | list):
        return " | ".join(sorted(map(str, label))) or "(no tag)"
    return str(label)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        value = ", ".join(map(as_text, value[:_LONGEST_CELL]))
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
