"""`Collection.remove`."""

from typing import Any

import numpy as np

from simsearch.collection.change import commit
from simsearch.errors import SimsearchError, listed, option, warn
from simsearch.filters import filtered
from simsearch.filters.binding import parse_where
from simsearch.filters.conditions import AnyOf, Condition, Conditions
from simsearch.filters.syntax import Where
from simsearch.numeric.arrays import Array
from simsearch.storage.state import Change, State
from simsearch.storage.stores import Store
from simsearch.tables.arguments import as_ids
from simsearch.tables.values.cells import shown


def remove(store: Store, ids: Any = None, *, where: Where = None, erase: bool = False) -> int:
    """Remove the items with these ids, or those that pass a filter, all or none. Returns their number.

    With both, it removes those of the ids that pass. `erase` leaves no trace in any file, of these items or of those
    removed earlier: it drops their feedback and the previous model, and trains again.
    """
    if ids is None and where is None:
        raise SimsearchError(f"Say what to remove: give ids, or a filter with {option('--where')}.")
    wanted = None if ids is None else as_ids(ids)
    with store.writing():
        state = store.state()
        if wanted is None:
            positions = _passing(state, where)
        else:
            positions = np.unique(_still_there(state, wanted) if erase else state.require(wanted))
            if where is not None:
                positions = np.intersect1d(positions, _passing(state, where), assume_unique=True)
        change = Change(positions, None, state.next_id)
        if erase:
            from simsearch.building.erasure import erased

            store.switch(*erased(state.changed([change]), store.feedback(), store.write_part))
            store.sweep()
        elif len(positions):
            commit(store, state, change, state.ranker.schema)
    return len(positions)


def _still_there(state: State, ids: Array) -> Array:
    """Positions. An item that was removed earlier can still be erased, though its id may be forgotten."""
    positions = state.find(ids)
    unknown = positions < 0
    for shard in state.shards:
        unknown &= shard.items.value.find(ids) < 0
    if unknown.any():
        absent = listed(map(shown, ids[unknown].tolist()), 5)
        warn(f"No item has the id {absent}. If it was removed earlier, it is erased now; if not, check the id.")
    return np.asarray(positions[positions >= 0])


def _passing(state: State, where: Where) -> Array:
    conditions = parse_where(where, state, removing=True)
    if _says_nothing(conditions):
        raise SimsearchError(
            "This filter is empty, or has only empty lists to compare with, so every item would pass it. "
            "Nothing was removed. Give a condition, or ids."
        )
    return filtered.positions(state, conditions)


def _says_nothing(conditions: Conditions) -> bool:
    """Such a filter comes from a variable that was empty, and not from a wish to remove everything."""

    def is_void(condition: Condition | AnyOf) -> bool:
        if isinstance(condition, AnyOf):
            return any(map(_says_nothing, condition.options))
        return condition.operator == "!=" and not condition.values and not condition.spellings

    return all(map(is_void, conditions))
