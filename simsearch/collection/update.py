"""`Collection.update`: changing some cells of stored items."""

from typing import Any

from simsearch.collection.change import commit
from simsearch.collection.edits import read_changes
from simsearch.errors import SimsearchError
from simsearch.storage.state import Change
from simsearch.storage.stores import Store
from simsearch.tables.later import LaterRows


def update(store: Store, rows: Any, ids: Any = None, *, label: Any = None) -> int:
    """Change the cells that the rows give, in the items that have their ids, all or none. Returns their number.

    A column or key that is left out stays as it is, and an empty cell empties the stored one. An item is encoded
    again only if one of its features changes. One that changes at all counts as added last.
    """
    given = LaterRows.open(rows, store.state().ranker.schema, ids, label)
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
        reopened = edits.pictures_at_hand() if given.are_files else {}
        touched = edits.touched | bool(reopened)
        if touched.any() or dataset.schema is not state.ranker.schema:
            items = edits.items(touched, reopened) if touched.any() else None
            change = Change(edits.positions[touched], items, state.next_id, edits.with_new_features)
            commit(store, state, change, dataset.schema)
    return len(given.ids)
