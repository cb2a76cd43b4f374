"""Metadata filters, from the spelling that LangChain's stores share to simsearch's."""

from collections.abc import Callable, Mapping
from typing import Any

from simsearch import SimsearchError

Filter = Mapping[str, Any]

_OPERATORS = {
    "$eq": "=",
    "$ne": "!=",
    "$gt": ">",
    "$gte": ">=",
    "$lt": "<",
    "$lte": "<=",
    "$in": "in",
    "$nin": "not in",
}
_NO_ITEM: Filter = {"id": []}


def as_where(filter: Filter, column_of: Callable[[str], str | None]) -> Filter:
    """`column_of` gives the column that holds a key, or None if no document has had that key."""
    if not isinstance(filter, Mapping):
        raise SimsearchError('A filter is a dict, such as {"source": "faq.md", "year": {"$gte": 2020}}.')
    conditions: list[Filter] = []
    for key, value in filter.items():
        if key in ("$and", "$or"):
            conditions.append({key: [as_where(each, column_of) for each in value]})
        elif key.startswith("$"):
            raise SimsearchError(f"Filters are joined by $and or $or, and not by {key}.")
        else:
            comparisons = value if isinstance(value, Mapping) else {"$eq": value}
            conditions += [_condition(column_of(key), *each) for each in comparisons.items()]
    return {"$and": conditions}


def _condition(column: str | None, operator: str, value: Any) -> Filter:
    if operator not in _OPERATORS:
        raise SimsearchError(f"There is no comparison {operator!r}. Choose from: {', '.join(_OPERATORS)}.")
    if column is not None:
        return {column: {_OPERATORS[operator]: value}}
    # Every document lacks the key, so all pass or none.
    asks_for_none = value is None or (isinstance(value, list | tuple | set) and None in value)
    return {} if asks_for_none != (operator in ("$ne", "$nin")) else _NO_ITEM
