"""Adding items, and committing a change."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simsearch.collection.arguments import numbered
from simsearch.errors import SimsearchError, listed, warn
from simsearch.numeric.arrays import Array, not_none
from simsearch.storage import folding
from simsearch.storage.shard import Batch
from simsearch.storage.state import Change, State
from simsearch.storage.stores import Store
from simsearch.tables import Dataset, Schema, read_like
from simsearch.tables.cells import shown
from simsearch.tables.differences import differing_rows

if TYPE_CHECKING:
    from simsearch.collection.api import Collection


class Added(list[str]):
    """The ids of the rows that were given."""

    replaced = 0
    """How many of them replaced an item."""

    @property
    def added(self) -> int:
        """How many of them are new."""
        return len(self) - self.replaced

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a pickle must not name this class


def add(self: "Collection", rows: Any, ids: Any = None, *, label: Any = None) -> Added:
    """Insert rows, or replace the items that have their ids, all or none. New columns are stored too.

    Returns the list of their ids, which also has the counts `added` and `replaced`.
    """
    store = self._store
    dataset = store.own(read_like(rows, store.state().ranker.schema, ids=ids, labels=label))
    count = len(dataset.table)
    with store.writing():
        state = store.state()
        schema = merged_schema(state, dataset)
        if not count:
            return Added()
        new_ids = dataset.ids
        next_id = state.next_id + count
        if new_ids is None:
            new_ids, next_id = _unused_ids(state, count)
        positions = state.find(new_ids)
        replaced = positions[positions >= 0]
        batch = Batch(new_ids, state.as_known(dataset.labels), dataset.table).embedded(state.ranker)
        _warn_of_emptied_columns(state, dataset, label, positions)
        commit(store, state, Change(replaced, batch, next_id), schema)
    added = Added(new_ids.tolist())
    added.replaced = len(replaced)
    return added


def merged_schema(state: State, dataset: Dataset) -> Schema:
    """The collection's schema with the rows' new columns. The rows were read before the lock was taken."""
    schema = state.ranker.schema.merged(dataset.schema)
    if schema is None:
        raise SimsearchError("The collection was built again with other columns meanwhile. Give the rows again.")
    return schema


def what_is_given(dataset: Dataset, label: Any) -> tuple[dict[str, Array], Array]:
    """(for each stored column that the rows have, a mask of those that give it; that mask for the label)."""
    schema = dataset.schema
    stored = {*schema.types, *schema.added}
    cells = {name: mask for name, mask in dataset.present.items() if name in stored}
    label_given = np.full(len(dataset.table), dataset.labels is not None)
    if dataset.labels is not None and label is None:
        label_given = dataset.present.get(schema.label_column or "label", label_given)
    return cells, label_given


def _warn_of_emptied_columns(state: State, dataset: Dataset, label: Any, positions: Array) -> None:
    """A row replaces its whole item, which surprises those who leave a column out."""
    replacing = np.flatnonzero(positions >= 0)
    if not len(replacing):
        return
    schema = state.ranker.schema
    cells_given, label_given = what_is_given(dataset, label)
    old = state.table(positions[replacing])
    new = dataset.table.take(replacing)
    emptied = []
    for name in (*schema.types, *schema.added):
        left_out = ~cells_given[name][replacing] if name in cells_given else np.ones(len(replacing), bool)
        if left_out.any() and (left_out & differing_rows(old, new, name)).any():
            emptied.append(name)
    had_label = not_none(state.labels(positions[replacing]))
    if (had_label & ~label_given[replacing]).any():
        emptied.append(schema.label_column or "label")
    if emptied:
        warn(
            f"Rows that replace items leave out {listed(map(shown, emptied))}, so those values are now empty. "
            "To change some columns and leave the rest, use `update` and not `add`."
        )


def _unused_ids(state: State, count: int) -> tuple[Array, int]:
    """(ids that were never generated before and that no item has, the next one to try)."""
    tried = count
    while True:
        candidates = numbered(state.next_id, tried)
        free = np.flatnonzero(state.find(candidates) < 0)[:count]
        if len(free) == count:
            return candidates[free], state.next_id + int(free[-1]) + 1
        tried *= 2


def commit(store: Store, state: State, change: Change, schema: Schema) -> None:
    """One transaction: either the change is logged, or the shards and the model that hold it become current."""
    version = folding.with_added_columns(state.current, schema, store.write_part)
    changed = state.changed([change])
    if version is state.current and not folding.due(changed):
        store.append(change, changed)
    else:
        store.switch(folding.fold(replace(changed, current=version), store.write_part))
