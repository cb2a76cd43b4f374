"""Novelty detection: whether a query is unlike the held-out rows. Stored models depend on the constants here."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from simsearch.errors import SimsearchError, warn
from simsearch.numeric.arrays import Array

_INLIER_NEIGHBORS = 3
_FALSE_ALARM_RATE = 0.01  # so few ordinary queries count as novel that their calibration hardly suffers
_MIN_SPREAD = 1e-6  # where every held-out row had an exact copy
_NORM_SLACK = 1.5  # a query's vector may be this much longer than any held-out one, and still be an inlier


def inlier_scores(scores: Array) -> Array:
    """Each query's mean score with its three nearest neighbours, as in k-NN outlier detection."""
    nearest = scores[:, :_INLIER_NEIGHBORS]
    return np.asarray(nearest.sum(axis=1) / nearest.shape[1])  # quicker than `mean` for a lone query


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Ranks a query's value of some statistic among the held-out rows' values. Low means novel."""

    held_out: Array = field(default_factory=lambda: np.zeros(0))
    """Ascending."""
    max_norm: float | None = None
    """Of the held-out rows' vectors. Under an inner product a far query scores high, and only its norm shows it."""
    caution: float = 0.0
    """In standard errors, how far below the asked quantile the threshold is put."""

    def ranks(self, values: Array) -> Array:
        """The empirical distribution function, kept clear of 0 and 1."""
        return np.asarray((np.searchsorted(self.held_out, values) + 0.5) / (len(self.held_out) + 1))

    def novelty(self, values: Array) -> Array:
        """How far each value is below nearly all held-out ones, in their standard deviations, or 0.

        Nothing was calibrated on such a query, however well its neighbours agree.
        """
        if not len(self.held_out):
            return np.zeros(len(values))
        return np.asarray(np.maximum(self._novel_below - values, 0) / self._spread)

    def rejects(self, values: Array, vectors: Array | None, rate: float) -> Array:
        """Marks the queries to abstain on: those below all but `rate` of the held-out rows."""
        if not len(self.held_out):
            raise SimsearchError(
                "Abstaining needs labelled items that were held out of training. Add some, and retrain."
            )
        if rate == 0:
            return np.zeros(len(values), bool)
        if rate < (finest := 1 / (len(self.held_out) + 1)):
            warn(f"Only {len(self.held_out)} rows were held out, so a rate under {finest:.2g} is a rough guess.")
        rejected = values < self._quantile(rate)
        if self.max_norm and vectors is not None:
            rejected |= np.linalg.norm(vectors, axis=1) > _NORM_SLACK * self.max_norm
        return np.asarray(rejected)

    @functools.cached_property
    def _novel_below(self) -> float:
        return self._quantile(_FALSE_ALARM_RATE)

    @functools.cached_property
    def _spread(self) -> float:
        return float(max(self.held_out.std(), 0.1 * abs(self.held_out[0]), _MIN_SPREAD))

    def _quantile(self, rate: float) -> float:
        rank = rate * (len(self.held_out) + 1)
        if rank < 1:  # below the lowest of them, assume an exponential tail
            return float(self.held_out[0] + math.log(rank) * self._spread)
        rank = max(1, rank - self.caution * math.sqrt(rank * (1 - rate)))
        return float(self.held_out[min(int(rank), len(self.held_out)) - 1])
