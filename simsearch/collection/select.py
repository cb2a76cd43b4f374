"""Reading stored items without a query: by id, by filter, and counting them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.collection.results import Result, flat_row, json_keys
from simsearch.encoders.costly import thumbnail_column
from simsearch.errors import SimsearchError
from simsearch.filters import filtered
from simsearch.filters.binding import parse_where
from simsearch.filters.columns import Column, stored_names
from simsearch.filters.syntax import Where, is_single
from simsearch.numeric.arrays import Array, not_none
from simsearch.search.session import Session
from simsearch.storage.state import State
from simsearch.tables import Schema
from simsearch.tables.arguments import as_ids, whole_number


@dataclass(frozen=True, eq=False)
class Page(Result):
    """Some stored items. Iterating gives the dicts of `to_dicts`."""

    _keys = json_keys(id="ids")

    ids: Array
    labels: Array
    """None for an item that has none."""
    fields: list[dict[str, Any]]
    """The stored row of each item."""
    total: int
    """How many items pass the filter, on all pages together."""
    _left_to_fields: tuple[str, ...] = ()
    """Those of "id" and "label" that a flat row has only if the fields have a column of that name."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.to_dicts())

    def __repr__(self) -> str:
        return f"Page(ids={self.ids!r}, total={self.total})"

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each item, as `simsearch select --json` prints it."""
        items = zip(self.ids.tolist(), self.labels.tolist(), self.fields, strict=True)
        return [{"id": id, "label": label, "fields": dict(fields)} for id, label, fields in items]

    def rows(self, **options: bool) -> list[dict[str, Any]]:
        """Each stored column stands once, under its own name, so that edited rows can go back to `update`."""
        lines = self.to_dicts(**options)
        for line in lines:
            for name in self._left_to_fields:
                if name in line["fields"]:
                    line[name] = line["fields"][name]
                else:
                    del line[name]
        return list(map(flat_row, lines))


class Counts(dict[Any, int], Result):
    """How many items have each value, the commonest first. None stands for an empty cell."""

    def page(self, offset: int, limit: int | None) -> "Counts":
        """At most `limit` of the values, after the first `offset`."""
        return Counts(list(self.items())[offset:][:limit])

    def _values(self) -> dict[str, Any]:
        return {"value": list(self), "count": list(self.values())}


def select(
    session: Session,
    where: Where = None,
    limit: int | None = None,
    offset: int = 0,
    *,
    sort: str | Sequence[str] | None = None,
) -> Page:
    """The items that pass a filter, in the order that they were stored: at most `limit`, after the first `offset`.

    `sort` is a column, or several, each with a minus before it for the largest first. Empty cells come last.
    """
    if limit is not None:
        limit = whole_number("limit", limit, 0)
    offset = whole_number("offset", offset, 0)
    state = session.state
    conditions = parse_where(where, state)
    if sort is None:
        positions = filtered.positions(state, conditions, offset, limit)
    else:
        positions = _sorted(state, filtered.positions(state, conditions), sort)[offset:][:limit]
    return page_of(state, positions, filtered.count(state, conditions))


def page_of(state: State, positions: Array, total: int) -> Page:
    labels = state.labels(positions)
    left_to_fields = _left_to_fields(state.ranker.schema, labels)
    return Page(state.ids(positions), labels, state.fields(positions), total, left_to_fields)


def _sorted(state: State, positions: Array, sort: Any) -> Array:
    keys = [positions]
    for name in map(str, sort[::-1] if isinstance(sort, list | tuple) else [sort]):
        falling = name.startswith("-") and name not in stored_names(state.ranker.schema)
        ranks = Column.named(state, name[1:] if falling else name, "to sort by").ranks(positions)
        keys.append(-ranks if falling else ranks)
    return np.asarray(positions[np.lexsort(keys)])


def _left_to_fields(schema: Schema, labels: Array) -> tuple[str, ...]:
    names = []
    if schema.id_column is not None and "id" in (*schema.types, *schema.added):
        names.append("id")
    if schema.label_column is not None or not not_none(labels).any():
        names.append("label")
    return tuple(names)


def count(session: Session, where: Where = None, *, by: str | None = None) -> Any:
    """How many items pass a filter. With `by`, a column, it is a dict of how many of them have each value.

    A list counts once for each of its members.
    """
    state = session.state
    conditions = parse_where(where, state)
    if by is None:
        return filtered.count(state, conditions)
    return Counts(Column.named(state, by, "to count by").counts(conditions).most_common())


def contains(session: Session, id: object) -> bool:
    """Whether some item has this id."""
    if not is_single(id):
        return False
    try:
        ids = as_ids(id)
    except SimsearchError:  # no item can have such an id
        return False
    return bool(session.state.find(ids)[0] >= 0)


def get(session: Session, ids: Any) -> list[dict[str, Any]]:
    """The stored row of each id."""
    state = session.state
    return state.fields(state.require(as_ids(ids)))


def thumbnails(session: Session, ids: Any) -> list[dict[str, str]]:
    """For each id, the small copies of its pictures as data URLs, by column. No file of the user's is opened."""
    state = session.state
    positions = state.require(as_ids(ids))
    if not len(positions):
        return []
    stored = state.table(positions).others
    columns = {
        name: stored[thumbnail_column(name)]
        for name in state.ranker.schema.features
        if thumbnail_column(name) in stored
    }
    return [{name: urls[row] for name, urls in columns.items() if urls[row]} for row in range(len(positions))]
