"""Testing a search on baskets that it never saw: given one item of a basket, are its hits among the others?"""

import functools
from dataclasses import dataclass

import numpy as np

from simsearch.answers.measures import Terms
from simsearch.numeric.arrays import Array, mix
from simsearch.numeric.baskets import Baskets
from simsearch.training.relevance import discounts_at

HELD_OUT_SHARE = 0.1
"""Of the baskets: those with the lowest split hashes."""
FEWEST_BASKETS = 5

_MOST_QUERIES = 2000
_MOST_FROM_A_BASKET = 50  # queries, on average, so that one huge basket does not decide a figure


@dataclass(frozen=True, eq=False)
class BasketTest:
    baskets: Baskets
    numbers: Array
    """Each query's basket."""
    rows: Array
    """Each query's item."""

    @classmethod
    def of(cls, baskets: Baskets) -> "BasketTest":
        """The events are sampled by their hashes, so the sample is the same in whatever order the rows are."""
        numbers = np.repeat(np.arange(len(baskets)), baskets.sizes)
        rows = baskets.matrix.indices
        draws = mix(baskets.keys[numbers] + baskets.row_keys[rows]) / 2.0**64
        draws *= np.maximum(baskets.sizes / _MOST_FROM_A_BASKET, 1)[numbers]
        chosen = np.argsort(draws)[: min(_MOST_QUERIES, np.count_nonzero(draws <= 1))]
        return cls(baskets, numbers[chosen], rows[chosen])

    @functools.cached_property
    def asked(self) -> Array:
        """The distinct items, ascending. Hits come as a row for each, without the item itself."""
        return np.unique(self.rows)

    def terms(self, hits: Array, k: int) -> Terms:
        """Each measure's value for each query."""
        own = hits[np.searchsorted(self.asked, self.rows)]
        relevant = self.baskets.matrix[self.numbers.repeat(own.shape[1]), own.ravel()].reshape(own.shape)
        discounts = discounts_at(np.arange(own.shape[1]))
        others = self.baskets.sizes[self.numbers] - 1
        ideal = discounts.cumsum()[np.minimum(others, len(discounts)) - 1]
        return {f"ndcg@{k}": relevant @ discounts / ideal, f"hit@{k}": relevant.any(axis=1).astype(float)}

    def variety(self, hits: Array) -> float:
        """The distinct hits for each distinct query. It is near 0 where all get the best sellers."""
        return len(np.unique(hits)) / len(hits)

    def best_sellers(self, counts: Array, k: int) -> Array:
        """The hits of a search that always gives the items with the highest `counts`."""
        best = np.argsort(-counts, kind="stable")[: k + 1]
        is_own = best == self.asked[:, None]
        return np.asarray(best[is_own.argsort(axis=1, kind="stable")[:, :-1]])
