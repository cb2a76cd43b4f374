"""A collection's events, in a few files. Each is over twice the size of the next, so an event is seldom rewritten."""

from dataclasses import replace

import numpy as np

from simsearch.numeric.arrays import Array
from simsearch.storage.parts import WritePart
from simsearch.storage.state import State
from simsearch.tables.events import Events, keys_of


def count_events(state: State) -> int:
    return sum(len(part.value) for part in state.events)


def all_events(state: State) -> Events | None:
    """Those of removed items included, which count again if the item comes back."""
    return Events.joined([part.value for part in state.events]) if state.events else None


def with_events(state: State, events: Events, write_part: WritePart) -> State:
    parts = list(state.events)
    for part in parts:
        events = events.without(part.value)
    if not len(events):
        return state
    while parts and len(parts[-1].value) <= 2 * len(events):
        events = Events.joined([parts.pop().value, events])
    return replace(state, events=(*parts, write_part("events", events)))


def with_live_events(state: State, write_part: WritePart) -> State:
    """Without those of removed items."""
    events = all_events(state)
    if events is None:
        return state
    live = np.isin(events.items, live_keys(state)[1])
    return state if live.all() else with_events(replace(state, events=()), events.take(live), write_part)


def live_keys(state: State) -> tuple[Array, Array]:
    """(the position of every item, the key of its id)."""
    positions = state.sample(state.live)
    return positions, keys_of(state.ids(positions).tolist())
