"""Adding and updating items, and committing a change."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.collection.edits import Edits, in_any, interleaved, read_changes
from simsearch.encoders.costly import features_column
from simsearch.errors import SimsearchError, listed, option
from simsearch.numeric.arrays import Array
from simsearch.storage import folding
from simsearch.storage.shard import Batch
from simsearch.storage.state import Change, State
from simsearch.storage.stores import Store
from simsearch.tables import Dataset, Schema, Table
from simsearch.tables.arguments import numbered
from simsearch.tables.formats.documents import is_document
from simsearch.tables.formats.file import options_of, with_options
from simsearch.tables.later import LaterRows
from simsearch.tables.table import HIDDEN
from simsearch.tables.values.cells import shown

_UNLIKE_FIRST_IDS = f"{HIDDEN}id"
"""Marks the items whose ids were generated while the first table's were not, or the reverse."""
_OUTGROWN_SHARE = 1 / 3  # of the items; a constant share keeps the cost of all refits in step with the rows written
_FEW_ITEMS = 10
_SAME_ENCODING = 1e-3  # a network's output varies with the batch


class Added(list[str]):
    """The ids of the rows that were given."""

    replaced = 0
    """How many of them were known."""

    @property
    def added(self) -> int:
        """How many of them are new."""
        return len(self) - self.replaced

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a pickle must not name this class


def add(store: Store, rows: Any, ids: Any = None, *, label: Any = None) -> Added:
    """Insert rows, and `update` the items that have their ids, all or none. New columns are stored too.

    A file's name or a generated row number may be the same by chance, so over such an id, other content is refused.
    Returns the list of the rows' ids, which also has the counts `added` and `replaced`.
    """
    given = _open(store.state(), rows, ids, label)
    count = given.sheet.rows
    if not count:
        return Added()
    with store.writing():
        state = store.state()
        new_ids, next_id = unused_ids(state, count) if given.ids is None else (given.ids, state.next_id + count)
        positions = state.find(new_ids)
        dataset, edits = read_changes(state, given, positions, store.own)
        edited = []
        if edits is not None:
            if ids is None:  # ids that are named in the call are the user's own choice
                _refuse_other_rows(edits, given, new_ids[edits.rows])
            items = edits.items(np.ones(len(edits.rows), bool), edits.changed_pictures())
            if given.are_files:
                _refuse_other_files(edits, items)
            edited.append((items, edits.rows))
        written = with_new_items(edited, state, dataset, new_ids, positions < 0)
        replaced = positions[positions >= 0]
        unfitted = count - len(replaced) + (edits.with_new_features if edits else 0)
        commit(store, state, Change(replaced, written, next_id, unfitted), dataset.schema)
    added = Added(new_ids.tolist())
    added.replaced = len(replaced)
    return added


def _open(state: State, rows: Any, ids: Any, label: Any) -> LaterRows:
    """Among documents, a .txt file is one more of them, and not a list of texts."""
    is_file = (
        isinstance(rows, str | os.PathLike)
        and is_document(os.fspath(rows))
        and not options_of(rows).keys() - {"encoding"}
    )
    if is_file and state.live and all(map(is_document, state.ids(state.sample(_FEW_ITEMS)).tolist())):
        rows = with_options(rows, sheet="text")
    return LaterRows.open(rows, state.ranker.schema, ids, label)


def with_new_items(
    edited: list[tuple[Batch, Array]], state: State, dataset: Dataset, ids: Array, is_new: Array
) -> Batch | None:
    """Edited items, each batch with its rows' places, and the new ones: embedded, and in the order of the rows."""
    parts = list(edited)
    if is_new.any():
        parts.append((_new_items(dataset, ids, is_new).embedded(state.ranker), np.flatnonzero(is_new)))
    return interleaved([batch for batch, _ in parts], [places for _, places in parts]) if parts else None


def _new_items(dataset: Dataset, ids: Array, is_new: Array) -> Batch:
    rows = slice(None) if is_new.all() else np.flatnonzero(is_new)  # a slice needs no copy
    table = dataset.table.take(rows).with_mark(
        _UNLIKE_FIRST_IDS, (dataset.ids is None) != began_numbered(dataset.schema)
    )
    return Batch(ids[rows], None if dataset.labels is None else dataset.labels[rows], table)


def began_numbered(schema: Schema) -> bool:
    return schema.id_column is None and not schema.has_given_ids


def _are_generated(ids: Array, items: Table, state: State) -> Array:
    could_be = np.array([id.isdecimal() and int(id) < state.next_id for id in ids.tolist()])
    is_marked = items.marked(_UNLIKE_FIRST_IDS)
    return np.asarray(could_be & (is_marked != began_numbered(state.ranker.schema)))


def _refuse_other_rows(edits: Edits, given: LaterRows, ids: Array) -> None:
    """A row number names its item only for a row that repeats the item's features, or that changes nothing."""
    features = edits.state.ranker.schema.features
    are_generated = _are_generated(ids, edits.old, edits.state)
    if not (are_generated & edits.touched).any():
        return
    is_other = in_any(edits.changed, features, len(ids)) | (edits.touched & ~given.having(features)[edits.rows])
    clashes = ids[is_other & are_generated].tolist()
    if clashes:
        raise SimsearchError(
            f"These ids in {given.sheet.name} are numbers that were generated for other rows: "
            f"{listed(map(shown, clashes), 5)}. To change those items, give {option('--id', 'id')}. "
            "To keep both, give the new rows other ids, or none."
        )


def _refuse_other_files(edits: Edits, items: Batch) -> None:
    """A picture is known by its encoding, since its file may have moved or changed."""
    is_other = np.zeros(len(edits.rows), bool)
    for name in edits.changed.keys() & set(edits.state.ranker.schema.features):
        encoded = features_column(name)
        if edits.state.ranker.schema.types[name] == "picture" and encoded in edits.old.others:
            is_other |= np.abs(edits.old.others[encoded] - items.table.others[encoded]).max(axis=1) > _SAME_ENCODING
        else:
            is_other |= edits.changed[name]
    if is_other.any():
        raise SimsearchError(
            f"The collection has other content under the names {listed(map(shown, items.ids[is_other].tolist()), 5)}. "
            "To replace it, use `update`, or `remove` those items first. "
            "To keep both, rename the new files, or put them in a sub-folder."
        )


def unused_ids(state: State, count: int) -> tuple[Array, int]:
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
    if change.unfitted and changed.unfitted >= _OUTGROWN_SHARE * changed.live:
        from simsearch.building.refitting import refitted

        progress.note(
            f"A third of the items are new or changed, so scales and words are fitted to all {changed.live:,}."
        )
        store.switch(refitted(store, replace(changed, current=version)))
    elif version is state.current and not folding.due(changed):
        store.append(change, changed)
    else:
        store.switch(folding.fold(replace(changed, current=version), store.write_part))


def update(store: Store, rows: Any, ids: Any = None, *, label: Any = None) -> int:
    """Change the cells that the rows give, in the items that have their ids, all or none. Returns their number.

    A column or key that is left out stays as it is, and an empty cell empties the stored one. An item is encoded
    again only if one of its features changes. One that changes at all counts as added last.
    """
    given = _open(store.state(), rows, ids, label)
    if not given.sheet.rows:
        return 0
    if given.ids is None:
        raise SimsearchError("An update finds each item by its id, and these rows have none. Add a column named id.")
    with store.writing():
        state = store.state()
        dataset, edits = read_changes(state, given, state.require(given.ids), store.own)
        assert edits is not None
        if not dataset.present and dataset.labels is None:
            raise SimsearchError("These rows hold only ids, so there is nothing to update. Add the columns to change.")
        reopened = edits.changed_pictures() if given.are_files else {}
        touched = edits.touched_with(reopened)
        if touched.any() or dataset.schema is not state.ranker.schema:
            items = edits.items(touched, reopened) if touched.any() else None
            change = Change(edits.positions[touched], items, state.next_id, edits.with_new_features)
            commit(store, state, change, dataset.schema)
    return len(given.ids)
