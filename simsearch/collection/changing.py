"""Adding and removing items. The caller holds the store's lock."""

from typing import Any

import numpy as np

from simsearch.arrays import Array
from simsearch.errors import SimsearchError
from simsearch.storage import folding
from simsearch.storage.shard import Batch
from simsearch.storage.state import Change, State
from simsearch.storage.stores import Store
from simsearch.tables import Dataset
from simsearch.tables.cells import plain, text_of


def as_ids(ids: Any) -> Array:
    """One id or several, as an array of strings."""
    if isinstance(ids, str | bytes) or not np.iterable(ids):
        ids = [ids]
    given = ids.to_pylist() if hasattr(ids, "to_pylist") else ids
    found = [id if isinstance(id, str) else text_of(plain(id)) for id in given]  # as when they were read: 3.0 is "3"
    if any("\0" in id for id in found):  # NumPy would drop one at the end, and find another item
        raise SimsearchError("An id cannot contain a NUL character.")
    return np.array(found, dtype=str)


def numbered(start: int, count: int) -> Array:
    return np.arange(start, start + count).astype(f"U{len(str(start + count))}")


def add(store: Store, dataset: Dataset) -> tuple[Array, int]:
    """(the rows' ids, how many of them replaced an item)."""
    state, count = store.state(), len(dataset.table)
    if dataset.schema != state.model.schema:
        raise SimsearchError("The collection was built again with other columns meanwhile. Add the rows again.")
    ids, next_id = dataset.ids, state.next_id + count
    if ids is None:
        ids, next_id = _unused_ids(state, count)
    if not count:
        return ids, 0
    batch = Batch(ids, state.as_known(dataset.labels), dataset.table).embedded(state.model)
    replaced = state.find(ids)
    commit(store, state, Change(replaced[replaced >= 0], batch, next_id))
    return ids, int((replaced >= 0).sum())


def _unused_ids(state: State, count: int) -> tuple[Array, int]:
    """(ids that were never generated before and that no item has, the next one to try)."""
    found, start = numbered(0, 0), state.next_id
    while len(found) < count:
        candidates = numbered(start, count - len(found))
        found, start = np.concatenate([found, candidates[state.find(candidates) < 0]]), start + len(candidates)
    return found, start


def remove(store: Store, ids: Array) -> int:
    state = store.state()
    positions = np.unique(state.require(ids))
    if len(positions):
        commit(store, state, Change(positions, None, state.next_id))
    return len(positions)


def commit(store: Store, state: State, change: Change) -> None:
    """One transaction: either the change is logged, or the shards that hold it become current."""
    changed = state.changed([change])
    if folding.due(changed):
        store.switch(folding.fold(changed, store.keep))
    else:
        store.append(change, changed)
