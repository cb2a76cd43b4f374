"""What a question is answered from."""

from typing import NamedTuple

from simsearch.search.pipeline import FanOut
from simsearch.storage.state import State
from simsearch.storage.stores import Store


class Session(NamedTuple):
    """A question holds one state to its end, whatever is written meanwhile."""

    state: State
    store: Store
    """For what a state does not hold: the feedback, the folder and the format."""
    fan_out: FanOut | None = None
    """None unless the shards are searched on a cluster."""
