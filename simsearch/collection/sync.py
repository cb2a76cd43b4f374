"""`Collection.sync`."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from simsearch.collection.change import began_numbered, commit, unused_ids, with_new_items
from simsearch.collection.edits import read_changes
from simsearch.errors import SimsearchError, listed, option
from simsearch.filters import filtered
from simsearch.numeric.arrays import Array, not_none, objects
from simsearch.storage.judgements import row_keys
from simsearch.storage.state import Change, State
from simsearch.storage.stores import Store
from simsearch.tables.later import LaterRows
from simsearch.tables.values.cells import shown
from simsearch.tables.values.ids import id_array


def sync(store: Store, source: Any, ids: Any = None, *, label: Any = None, force: bool = False) -> dict[str, int]:
    """Make the collection hold just what a folder or a table holds, all or none. Only what changed is encoded.

    An item is known by its id or, if the rows have none, by its features. Only `force` removes most of the items.
    Returns the counts `added`, `updated`, `removed`, `unchanged` and `items`.
    """
    given = LaterRows.open(source, store.state().ranker.schema, ids, label)
    if given.ids is None and given.sheet.rows and not began_numbered(given.schema):
        raise SimsearchError(
            f"The items have ids, and {given.sheet.name} has none. Add the column {given.schema.id_column or 'id'}."
        )
    if not given.are_files:  # a key that a row lacks is an empty cell, as it is in a build
        given = replace(given, sheet=replace(given.sheet, absent={}))
    with store.writing():
        state = store.state()
        live = filtered.positions(state, ())
        ids, next_id = _ids_by_features(state, live, given) if given.ids is None else (given.ids, state.next_id)
        positions = state.find(ids)
        gone = np.setdiff1d(live, positions)
        if 2 * len(gone) > len(live) and not force:
            raise SimsearchError(
                f"{given.sheet.name} lacks {len(gone):,} of the {len(live):,} items, such as "
                f"{listed(map(shown, state.ids(gone[:3]).tolist()))}. Nothing was changed. "
                f"Check that it is the right one. To remove them, give {option('--force', True)}."
            )
        is_new = positions < 0
        schema = state.ranker.schema
        items = None
        updated = np.zeros(0, np.int64)
        unfitted = added = int(np.count_nonzero(is_new))
        if len(ids):
            dataset, edits = read_changes(state, given, positions, store.own)
            schema = dataset.schema
            edited = []
            if edits is not None:
                pictures = edits.changed_pictures()
                touched = edits.touched_with(pictures)
                updated = edits.positions[touched]
                unfitted += edits.with_new_features
                edited = [(edits.items(touched, pictures), edits.rows[touched])] if len(updated) else []
            items = with_new_items(edited, state, dataset, ids, is_new)
        if items is not None or len(gone) or schema is not state.ranker.schema:
            commit(store, state, Change(np.concatenate([gone, updated]), items, next_id, unfitted), schema)
    unchanged = len(ids) - added - len(updated)
    return {"added": added, "updated": len(updated), "removed": len(gone), "unchanged": unchanged, "items": len(ids)}


def _ids_by_features(state: State, live: Array, given: LaterRows) -> tuple[Array, int]:
    """(an id for each row: that of an item with the same features, or else a new one; the next one to try)."""
    if not given.sheet.rows:
        return id_array([]), state.next_id
    features = state.ranker.schema.features
    holders = defaultdict(list)
    if len(live):
        for key, id in zip(row_keys(state.table(live[::-1]), features), state.ids(live[::-1]).tolist(), strict=True):
            holders[key].append(id)
    keys = row_keys(given.aligned(partial=False).features(), features)
    ids = objects(holders[key].pop() if holders[key] else None for key in keys)
    is_new = ~not_none(ids)
    next_id = state.next_id
    if is_new.any():
        ids[is_new], next_id = unused_ids(state, int(is_new.sum()))
    return id_array(ids.tolist()), next_id
