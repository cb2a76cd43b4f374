"""What a model must know of a collection to ask it: its columns, their usual values, and how to filter on them."""

from typing import Any

from simsearch import Collection
from simsearch_mcp.replies import as_json, shortened, within

FILTERS = (
    '`where` filters on any of these columns: {"COL": VALUE}, {"COL": [ONE, ANOTHER]}, {"COL": null} for empty, or '
    '{"COL": {"<": 20}} with <, <=, >, >=, !=, "not in", "contains" (text) or "on" (a day, as 2024-01-31). '
    'All keys must hold; {"$or": [FILTER, FILTER]} needs one.'
)
UNREADABLE = ("vector", "sparse")

_EXAMPLES = 8
_EXAMPLE_CHARACTERS = 40
_COLUMNS_WITH_EXAMPLES = 20
_MOST_CHARACTERS = 1200  # of each list of columns


def columns_of(collection: Collection, facts: dict[str, Any]) -> dict[str, Any]:
    """The compared columns and the stored ones, each with its type and, where values repeat, the commonest."""
    roles = {facts["id_column"] or "id": "the id"}
    if facts["task"]:
        roles[facts["label_column"] or "label"] = "the label"
    groups = {"compared": facts["columns"], "stored": roles | facts["other_columns"]}
    repeating = ("category", "tokens", None if facts["task"] == "regress" else "the label")
    named = [name for types in groups.values() for name, kind in types.items() if kind in repeating]
    examples = {name: _commonest(collection, name) for name in named[:_COLUMNS_WITH_EXAMPLES]}
    return {
        group: within({name: kind + examples.get(name, "") for name, kind in types.items()}, _MOST_CHARACTERS)
        for group, types in groups.items()
    }


def in_words(columns: dict[str, Any]) -> str:
    return f"Compared columns: {as_json(columns['compared'])}. Stored only: {as_json(columns['stored'])}."


def _commonest(collection: Collection, column: str) -> str:
    values = [str(value) for value in collection.count(by=column) if value is not None]
    examples = [shortened(value, _EXAMPLE_CHARACTERS) for value in values[:_EXAMPLES]]
    if len(values) > _EXAMPLES:
        examples.append(f"and {len(values) - _EXAMPLES} more")
    return f": {' | '.join(examples)}" if examples else ""
