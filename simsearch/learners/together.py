"""What goes together, from baskets: a truncated SVD of their scaled matrix, after PureSVD (Cremonesi et al., 2010).

With X the basket-by-item matrix, A = diag(size^−damping) X diag(count + 3)^(−1/2), and Z Zᵀ ≈ AᵀA. An item's direction
is its row of Z, drawn towards what its columns predict by borrowing / (count + borrowing). Then

    score(q, x) = cos(q, x) · lift(x) + plain · cos(q's columns, x's columns),    lift ∝ (count + 20)^popularity.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simsearch.learners.by_columns import event_counts, narrowing, regression
from simsearch.numeric.algebra import gram_factor
from simsearch.numeric.arrays import Array, Features, cached, unit
from simsearch.protocols import ItemVectors, Task, setting
from simsearch.similarities.maps import Affine, Chain, Map, Stack, Unit, apply, chain
from simsearch.similarities.served import Projection

_LADDERS = {
    "damping": (0.0, 0.25, 0.5),
    "popularity": (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    "plain": (0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 2.0),
    "borrowing": (0.5, 2.0, 5.0, 15.0, 40.0),
}
_SMOOTHING = 3  # events, added to each count so that one chance purchase is no strong link
_FLAT_LIFT = 20  # events; among items with fewer, popularity is mostly luck
_PLAIN_WIDTH = 64


class _Directions(NamedTuple):
    by_events: Array
    by_columns: Array
    estimate: Map
    """From standardised inputs to `by_columns`."""


@dataclass(frozen=True)
class Together:
    """Items that are bought, viewed or liked together. It needs --events, and places new items by their columns."""

    rank: int = setting(128, "dimensions that are learned from the events", least=1)
    damping: float | None = setting(None, "how much less an event counts in a large basket", least=0, most=1)
    popularity: float | None = setting(
        None, "from 0, which ignores it, to 1, which shows best sellers", least=0, most=2
    )
    plain: float | None = setting(None, "the weight of the columns' own similarity in the mix", least=0, most=100)
    borrowing: float | None = setting(None, "the events at which an item is placed half by its columns", least=0)
    reads_events = True

    def candidates(self, task: Task) -> list["Together"]:
        return [self]

    def ladders(self, task: Task) -> dict[str, Sequence[float]]:
        return {name: values for name, values in _LADDERS.items() if getattr(self, name) is None}

    def fit(self, task: Task) -> ItemVectors:
        counts = event_counts(task)
        damping = self._setting("damping")
        found = cached(
            task.cache, (Together, self.rank, damping), lambda: _directions(task, counts, self.rank, damping)
        )
        trust = (counts / np.maximum(counts + self._setting("borrowing"), 1)).astype(np.float32)[:, None]
        queries = unit(trust * found.by_events + (1 - trust) * found.by_columns)

        popularity = self._setting("popularity")
        typical = np.average((counts + _FLAT_LIFT) ** popularity, weights=counts)  # so that `plain` keeps its scale
        lifts = ((counts + _FLAT_LIFT) ** popularity / typical).astype(np.float32)
        plain = _scaled(chain(narrowing(task, _PLAIN_WIDTH), Unit()), math.sqrt(self._setting("plain")))
        # An estimate is short where the columns say little. At length 1, such an item would be everybody's hit.
        sides = chain(found.estimate, Unit()), _scaled(found.estimate, _FLAT_LIFT**popularity / typical)
        query_map, item_map = (chain(task.standardize, Stack((side, plain))) for side in sides)
        return ItemVectors(queries, queries * lifts[:, None], Projection(query_map, "ip", item_map))

    def _setting(self, name: str) -> float:
        """The middle of its ladder, unless it was given or tuned."""
        value: float | None = getattr(self, name)
        return _LADDERS[name][len(_LADDERS[name]) // 2] if value is None else value


def _scaled(map: Map, factor: float) -> Map:
    """A step of its own, so that the queries' map and the items' share one matrix."""
    return Chain((map, Affine(np.array([factor]))))


def _directions(task: Task, counts: Array, rank: int, damping: float) -> _Directions:
    by_events = unit(gram_factor(_weighted(task.events, counts, damping), rank, task.seed))
    estimate = regression(task, by_events)
    return _Directions(by_events, apply(chain(task.standardize, estimate), task.inputs), estimate)


def _weighted(events: Features, counts: Array, damping: float) -> Features:
    sizes = np.diff(events.indptr)
    values = np.repeat(sizes**-damping, sizes) / np.sqrt(counts + _SMOOTHING)[events.indices]
    return type(events)((values.astype(np.float32), events.indices, events.indptr), events.shape)
