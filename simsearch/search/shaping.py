"""The re-rankers that shape a query's hits for display. Each takes a ranking, and gives one whose scores still fall.

None of them depends on how many hits are wanted, so one page of hits carries on where the last one ended.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from simsearch.filters.columns import Column
from simsearch.numeric.arrays import Array

POOL = 100
"""So many of the best hits are reordered. Any others follow them as they were."""


class Ranking(NamedTuple):
    """One query's hits, best first."""

    scores: Array
    positions: Array
    passages: Array | None = None
    """Where each hit is a passage."""

    @property
    def size(self) -> int:
        return len(self.scores)

    def take(self, places: Array | slice) -> "Ranking":
        passages = None if self.passages is None else self.passages[places]
        return Ranking(self.scores[places], self.positions[places], passages)

    def rescored(self, leading: Array) -> "Ranking":
        """With new scores for the first hits. The others move down, as far as they must to stay behind those."""
        others = self.scores[len(leading) :]
        if len(others):
            others = np.minimum(others - max(others[0] - leading.min(), 0), leading.min())
        scores = np.concatenate([leading, others])
        return self._replace(scores=scores).take(np.argsort(-scores, kind="stable"))


def boosted(ranking: Ranking, weights: Sequence[tuple[Column, float]]) -> Ranking:
    """A hit gains weight × its rank in the column, from 0 to 1, × the range of the scores. All are within the pool."""
    pool = ranking.take(slice(POOL))
    lifts = sum(weight * _percentiles(column.numbers(pool.positions), weight) for column, weight in weights)
    return ranking.rescored(pool.scores + lifts * (np.ptp(pool.scores) or 1))


def _percentiles(numbers: Array, weight: float) -> Array:
    """Equal numbers share their mean rank. An empty cell takes the end that does it no good."""
    given = np.sort(numbers[~np.isnan(numbers)])
    ranks = (np.searchsorted(given, numbers, "left") + np.searchsorted(given, numbers, "right")) / 2
    return np.where(np.isnan(numbers), float(weight < 0), ranks / max(len(given), 1))


def made_distinct(ranking: Ranking, limits: Sequence[tuple[Column, int]], wanted: int) -> Ranking:
    """The first hits that leave no value more common than its column's limit. An empty cell shares no value."""
    used: Counter[tuple[int, Any]] = Counter()
    kept: list[int] = []
    for place, cells in enumerate(zip(*(column.values(ranking.positions) for column, _ in limits), strict=True)):
        values = [(number, value) for number, own in enumerate(cells) for value in own]
        if all(used[value] < limits[value[0]][1] for value in values):
            used.update(values)
            kept.append(place)
            if len(kept) == wanted:
                break
    return ranking.take(np.array(kept, np.int64))


def diversified(ranking: Ranking, weight: float, wanted: int, scores_with: Callable[[int], Array]) -> Ranking:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998). `scores_with` gives one hit's score with the pool.

    The next hit is that with the highest (1 − weight) · its score − weight · its best score with an earlier hit.
    """
    relevance = ranking.scores[:POOL]
    redundancy = scores_with(0)
    merits = (1 - weight) * relevance + weight * (relevance[0] + redundancy.min())  # so the first keeps its score
    chosen = [0]
    scores = [relevance[0]]
    while len(chosen) < min(wanted, len(relevance)):
        marginal = merits - weight * redundancy
        marginal[chosen] = -np.inf
        chosen.append(int(marginal.argmax()))
        scores.append(min(marginal[chosen[-1]], scores[-1]))
        redundancy = np.maximum(redundancy, scores_with(chosen[-1]))
    return ranking.take(np.concatenate([chosen, np.arange(POOL, ranking.size)])).rescored(np.array(scores))
