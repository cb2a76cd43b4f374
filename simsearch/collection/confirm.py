"""Labels that a person has checked, which `audit` does not raise again."""

from dataclasses import replace
from typing import Any

import numpy as np

from simsearch.collection.change import commit
from simsearch.collection.edits import CONFIRMED, read_changes
from simsearch.collection.select import Page, page_of
from simsearch.errors import SimsearchError, listed
from simsearch.numeric.arrays import Array, not_none
from simsearch.search.session import Session
from simsearch.storage.state import Change, State
from simsearch.storage.stores import Store
from simsearch.tables.arguments import as_ids
from simsearch.tables.later import LaterRows
from simsearch.tables.values.cells import shown


def confirm(store: Store, ids: Any, *, label: Any = None, undo: bool = False) -> int:
    """Store that some items' labels are right, all or none, so that `audit` leaves them out. Returns their number.

    With `label`, one for each id, they are corrected first. A confirmation lapses when the item's label or one of its
    features changes, and `undo` takes it back.
    """
    wanted = as_ids(ids)
    if not len(wanted):
        return 0
    if label is None:
        wanted = np.array(list(dict.fromkeys(wanted.tolist())))
    elif isinstance(label, str | int | float):
        label = [label] * len(wanted)
    given = LaterRows.open([{} for _ in wanted], store.state().ranker.schema, wanted, label)
    with store.writing():
        state = store.state()
        dataset, edits = read_changes(state, given, state.require(wanted), store.own)
        assert edits is not None
        unlabelled = wanted[~not_none(edits.labels)].tolist()
        if unlabelled and not undo:
            raise SimsearchError(f"There is no label to confirm for {listed(map(shown, unlabelled), 5)}. Give one.")
        touched = edits.relabelled | (edits.old.marked(CONFIRMED) == undo)
        if touched.any():
            items = edits.items(touched, {})
            items = replace(items, table=items.table.with_mark(CONFIRMED, not undo))
            commit(store, state, Change(edits.positions[touched], items, state.next_id), dataset.schema)
    return len(wanted)


def confirmed(session: Session, ids: Any = None) -> Page:
    """The items whose labels are confirmed, the latest last; with `ids`, those among them."""
    state = session.state
    among = state.sample(state.live) if ids is None else np.setdiff1d(state.find(as_ids(ids)), -1)
    positions = among[are_confirmed(state, among)]
    return page_of(state, positions, len(positions))


def are_confirmed(state: State, positions: Array) -> Array:
    def take(number: int, rows: Array) -> Array:
        marks = state.shards[number].rows.value.given.get(CONFIRMED)
        return np.zeros(len(rows), bool) if marks is None else not_none(marks[rows])

    return state.gather(positions, take, bool)
