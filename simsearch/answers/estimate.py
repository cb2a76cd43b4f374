"""From neighbours to a quantity, with an interval. `answers/fitting.py` settles both on held-out rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simsearch.answers.neighbors import Neighbors
from simsearch.answers.vote import USUAL_VOTERS, vote_weights
from simsearch.numeric.arrays import Array

COVERAGE = 0.9
_SPREAD_NEIGHBORS = 20  # the spread of ten values is too noisy to set a width by
_NORMAL_REACH = 1.645  # the standard deviations within which 90% of a normal variable lies


class Estimates(NamedTuple):
    values: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class Estimate:
    """The mean of the k nearest items' values, weighed as in a vote.

    The interval is a normalised split conformal one (Lei et al., JASA 2018): it reaches so many local spreads each
    way that 5% of the held-out rows fell off either end. `scores` and `values` are of shape (queries, neighbours).
    """

    k: int = USUAL_VOTERS
    temperature: float | None = None
    least_spread: float = 0.0
    """Added to every spread, since neighbours can agree by chance."""
    below: float = _NORMAL_REACH
    above: float = _NORMAL_REACH
    never_negative: bool = False
    calibrated: bool = False
    """Whether enough rows were held out to settle `below` and `above`."""

    @property
    def depth(self) -> int:
        return max(self.k, _SPREAD_NEIGHBORS)

    def means(self, scores: Array, values: Array, k: int | None = None) -> Array:
        voters = slice(k or self.k)
        weights = vote_weights(scores[:, voters], self.temperature)
        return np.asarray((weights * values[:, voters]).sum(axis=1) / weights.sum(axis=1))

    def spreads(self, values: Array, means: Array) -> Array:
        deviations = values[:, : self.depth] - means[:, None]
        return np.asarray(np.sqrt(np.square(deviations).mean(axis=1)) + self.least_spread)

    def decide(self, neighbors: Neighbors, k: int | None = None) -> Estimates:
        """Another k moves the estimate, but not the interval, which was calibrated for our own.

        The interval of a novel query grows with its distance, as the error of any extrapolation does.
        """
        estimates, centres, below, above = self._reaches(neighbors, k)
        low = centres - below * (1 + neighbors.novelty)
        high = centres + above * (1 + neighbors.novelty)
        if self.never_negative:
            low = low.clip(min=0)
        return Estimates(estimates, np.minimum(low, estimates), np.maximum(high, estimates))

    def _reaches(self, neighbors: Neighbors, k: int | None) -> Array:
        """Four rows: the estimates, the intervals' centres, and how far those reach below and above."""
        centres = self.means(neighbors.scores, neighbors.values)
        spreads = self.spreads(neighbors.values, centres)
        estimates = self.means(neighbors.scores, neighbors.values, k)
        reaches = np.array([estimates, centres, self.below * spreads, self.above * spreads])
        if (imputed := neighbors.imputed) is not None:
            completed = self._reaches(imputed.neighbors, k).reshape(4, -1, imputed.completions)
            # Rubin's rule: the variance between the completions adds to that within each.
            between = _NORMAL_REACH**2 * completed[1].var(axis=1) * (1 + 1 / imputed.completions)
            reaches[:2, imputed.rows] = completed[:2].mean(axis=2)
            reaches[2:, imputed.rows] = np.sqrt(np.square(completed[2:]).mean(axis=2) + between)
        return reaches
