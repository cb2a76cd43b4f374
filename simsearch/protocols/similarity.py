"""What a similarity implements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, Self, runtime_checkable

from simsearch.numeric.arrays import Array, Features

Metric = Literal["l2", "ip", "l1"]
"""What FAISS computes: squared Euclidean distance, inner product, or Manhattan distance."""


class Similarity(Protocol):
    """How alike two items are. It need not be symmetric or positive semi-definite.

    It sees the user's own values. Optional class attributes, all False by default:

    - `standardize`: it gets standardised numbers wherever a model is learned on top of it.
    - `distance`: its score is minus a distance, so landmarks use exp(−rate · distance) with a fitted rate.
    - `costly`: a pair takes 0.1 ms or more, so fewer landmarks are used, and even a small collection is not scanned.
    - `sparse`: it also takes SciPy CSR arrays, as which text and tokens arrive when it accepts "vector".

    An optional method `against(items)` returns a function that scores queries as `pairwise(queries, items)` would.
    It is used where the items are fixed, as landmarks are, so that they are prepared only once.
    """

    @property
    def accepts(self) -> str:
        """What a batch is: "vector" (a 2-D float array), "text" (strings) or "set" (frozensets of strings)."""

    def pairwise(self, queries: Features, items: Features) -> Array:
        """Score every query against every item. Returns finite values of shape (queries, items)."""


@runtime_checkable
class Adaptive(Protocol):
    """A similarity that takes something from the data, such as a width, before it is used."""

    def adapt(self, items: Features) -> Self:
        """Return a copy fitted to a sample of the items. It is stored with its fields, arrays included."""


@dataclass(frozen=True)
class Space:
    """Vectors among which FAISS finds what a similarity would."""

    metric: Metric
    embed_queries: Callable[[Features], Array]
    embed_items: Callable[[Features], Array]
    to_scores: Callable[[Array], Array] | None
    """Turns FAISS's values into scores, keeping their order. None marks a proxy, re-ranked by `pairwise`."""


@runtime_checkable
class Indexable(Protocol):
    """A similarity that FAISS can serve. Any other is searched through landmarks, and re-ranked."""

    def space(self) -> Space: ...
