"""Carries scores from the shadow's scale to the served ranker's."""

from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array

_KNOTS = 12  # enough to follow a bend, and few enough that each rests on many scores


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """A rising, piecewise linear function through the points (shadow, served)."""

    shadow: Array
    served: Array

    @classmethod
    def between(cls, shadow_scores: Array, served_scores: Array) -> "ScoreMap | None":
        """The map that matches the quantiles of like scores under the two. None if either never varies."""
        levels = np.linspace(0.01, 0.99, _KNOTS)
        shadow = np.quantile(shadow_scores, levels)
        served = np.quantile(served_scores, levels)
        rises = np.append(True, (np.diff(shadow) > 0) & (np.diff(served) > 0))
        if rises.sum() < 2:
            return None
        return cls(shadow[rises], served[rises])

    def __call__(self, scores: Array) -> Array:
        """Beyond its ends, the map goes on at its mean slope."""
        beyond = scores - scores.clip(self.shadow[0], self.shadow[-1])
        slope = np.ptp(self.served) / np.ptp(self.shadow)
        return np.asarray(np.interp(scores, self.shadow, self.served) + slope * beyond)
