"""The live items that meet some conditions: as a mask for a search, as a count, or as a page of positions."""

import numpy as np

from simsearch.filters.conditions import ID, Condition, Conditions, meets
from simsearch.index.vector_index import Selection
from simsearch.numeric.arrays import Array
from simsearch.storage.shard import Shard, skipping
from simsearch.storage.state import State
from simsearch.tables.values.ids import id_array

_CACHED_FILTERS = 16


def select(shard: Shard, conditions: Conditions) -> Selection | None:
    """The shard's live rows that meet every condition, or None if that is all of them."""
    if not conditions:
        return shard.alive
    cache = shard.cache.setdefault("filters", {})
    selection: Selection | None = cache.get(conditions)
    if selection is None:
        mask = meets(shard, conditions)
        mask[shard.removed] = False
        if len(cache) >= _CACHED_FILTERS:
            cache.clear()
        selection = cache[conditions] = Selection(mask)
    if selection.count == shard.count:
        return None
    return selection


def count(state: State, conditions: Conditions) -> int:
    """How many live items meet every condition."""
    named = _named_positions(state, conditions)
    if named is not None:
        return len(named)
    return sum(count_in(shard, conditions) for shard in state.shards)


def _named_positions(state: State, conditions: Conditions) -> Array | None:
    """If the filter is only a list of ids, their positions, found with no pass over the rows."""
    match conditions:
        case (Condition(column=column, operator="=", values=ids),) if column == ID:
            found = state.find(id_array(ids))
            return np.unique(found[found >= 0])
    return None


def count_in(shard: Shard, conditions: Conditions) -> int:
    if not conditions:
        return shard.live
    selection = select(shard, conditions)
    if selection is None:
        return shard.count
    return selection.count


def positions(state: State, conditions: Conditions, offset: int = 0, limit: int | None = None) -> Array:
    """The ascending positions of the live items that meet every condition, or a page of them."""
    wanted = state.live if limit is None else limit
    named = _named_positions(state, conditions)
    if named is not None:
        return named[offset : offset + wanted]
    found = [np.zeros(0, np.int64)]
    for shard, start in zip(state.shards, state.starts, strict=False):
        if not wanted:
            break
        size = count_in(shard, conditions)
        if offset >= size:
            offset -= size
            continue
        ranks = np.arange(offset, min(offset + wanted, size))
        found.append(start + _rows(shard, conditions, ranks))
        wanted -= len(ranks)
        offset = 0
    return np.concatenate(found)


def _rows(shard: Shard, conditions: Conditions, ranks: Array) -> Array:
    """The rows that have these ranks among those that meet the conditions."""
    if not conditions:
        return skipping(ranks, shard.removed)
    selection = select(shard, conditions)
    if selection is None:
        return ranks
    return selection.rows[ranks]
