"""`Collection.update`: changing some cells of stored items."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simsearch.collection.change import commit, merged_schema, what_is_given
from simsearch.encoders.costly import features_column
from simsearch.errors import DamagedFileError, SimsearchError
from simsearch.numeric.arrays import Array
from simsearch.storage.shard import Batch
from simsearch.storage.state import Change, State
from simsearch.tables import Dataset, Schema, Table, read_like
from simsearch.tables.cells import text_of
from simsearch.tables.differences import differing_rows
from simsearch.tables.ids import id_array
from simsearch.tables.output import AS_FLOATS, from_json
from simsearch.tables.respelling import before_inert, inert

if TYPE_CHECKING:
    from simsearch.collection.api import Collection


def update(self: "Collection", rows: Any, ids: Any = None, *, label: Any = None) -> int:
    """Change the cells that the rows give, in the items that have their ids, all or none. Returns their number.

    A column or key that is left out stays as it is, and an empty cell empties the stored one. An item is encoded
    again only if one of its features changes. One that changes at all counts as added last.
    """
    store = self._store
    schema = store.state().ranker.schema
    dataset = store.own(read_like(rows, schema, ids=ids, labels=label, partial=True))
    if not len(dataset.table):
        return 0
    ids = dataset.ids
    if ids is None:
        raise SimsearchError("An update finds each item by its id, and these rows have none. Add a column named id.")
    dataset = _without_copy_of_ids(dataset, ids, schema)
    cells_given, label_given = what_is_given(dataset, label)
    if not cells_given and not label_given.any():
        raise SimsearchError("These rows hold only ids, so there is nothing to update. Add the columns to change.")

    with store.writing():
        state = store.state()
        schema = merged_schema(state, dataset)
        change = _change(state, dataset, _positions(state, ids), cells_given, label_given)
        if len(change.removed) or schema is not state.ranker.schema:
            commit(store, state, change, schema)
    return len(ids)


def _positions(state: State, ids: Array) -> Array:
    """An unknown id may be one that --csv made inert, unless another row gives that one."""
    positions = state.find(ids)
    unknown = positions < 0
    if unknown.any():
        meant = id_array(list(map(before_inert, ids[unknown].tolist())))
        positions[unknown] = state.require(np.where(np.isin(meant, ids), ids[unknown], meant))
    return positions


def _without_copy_of_ids(dataset: Dataset, ids: Array, stored: Schema) -> Dataset:
    """`select --csv` prints `id` beside an id column of another name. That is no new column."""
    if "id" in stored.added or "id" not in dataset.schema.added:
        return dataset
    if list(map(text_of, _as_given(dataset.table, "id", slice(None)))) != ids.tolist():
        return dataset
    added = tuple(name for name in dataset.schema.added if name != "id")
    return replace(dataset, schema=replace(dataset.schema, added=added))


def _change(
    state: State, dataset: Dataset, positions: Array, cells_given: Mapping[str, Array], label_given: Array
) -> Change:
    """Each item that changes is removed, and added again with its new cells."""
    old = state.table(positions)
    changed = {name: _changed_cells(old, dataset.table, name, given) for name, given in cells_given.items()}
    labels = state.labels(positions)
    relabelled = np.zeros(len(positions), bool)
    if (new_labels := state.as_known(dataset.labels)) is not None:
        relabelled = label_given & (new_labels != labels)
        relabelled[relabelled] = ~_only_made_inert(labels[relabelled], new_labels[relabelled])
        labels = np.where(relabelled, new_labels, labels)

    needs_encoding = np.zeros(len(positions), bool)
    for name in changed.keys() & set(state.ranker.schema.features):
        needs_encoding |= changed[name]
    touched = np.logical_or.reduce([relabelled, *changed.values()])

    # Rows go together if the same work is due, so that no costly encoder runs again on a cell that stays.
    work = needs_encoding.astype(np.int64)
    for name, mask in changed.items():
        if features_column(name) in old.others:
            work = 2 * work + mask
    batches = []
    for kind in np.unique(work[touched]):
        rows = np.flatnonzero(touched & (work == kind))
        rows = rows[np.argsort(positions[rows])]
        stored = _stored(state, positions[rows], embedded=not needs_encoding[rows[0]])
        masks = {name: mask[rows] for name, mask in changed.items() if mask[rows].any()}
        table = stored.table.updated(dataset.table.take(rows), masks)
        batches.append(replace(stored, table=table, labels=labels[rows]).embedded(state.ranker))
    return Change(positions[touched], Batch.concatenate(batches) if batches else None, state.next_id)


def _changed_cells(old: Table, new: Table, column: str, given: Array) -> Array:
    changed = given & differing_rows(old, new, column)
    typed = old.others.get(column)
    may_hold_text = column not in old.number_names if typed is None else typed.dtype == object
    if may_hold_text:
        changed[changed] = ~_only_made_inert(_as_given(old, column, changed), _as_given(new, column, changed))
    return np.asarray(changed)


def _as_given(table: Table, column: str, rows: Array | slice) -> list[object]:
    """Some cells of a column of words, or of one with no type."""
    spellings = table.given_column(column)[rows]
    typed = table.others[column][rows] if column in table.others else [None] * len(spellings)
    return [cell if text in (None, AS_FLOATS) else from_json(text) for cell, text in zip(typed, spellings, strict=True)]


def _only_made_inert(before: Iterable[object], after: Iterable[object]) -> Array:
    """Marks the texts that differ just by the apostrophe that --csv puts before a formula."""
    marks = [isinstance(old, str) and old != new == inert(old) for old, new in zip(before, after, strict=True)]
    return np.array(marks, bool)


def _stored(state: State, ascending: Array, *, embedded: bool) -> Batch:
    by_shard = [(state.shards[number], rows) for number, _, rows in state.by_shard(ascending)]
    try:
        return Batch.concatenate([shard.batch(rows, embedded=embedded) for shard, rows in by_shard])
    except DamagedFileError:  # the vectors can be made again
        return Batch.concatenate([shard.batch(rows, embedded=False) for shard, rows in by_shard])
