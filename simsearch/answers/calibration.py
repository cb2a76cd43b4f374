"""What is stored of how scores become answers. training/calibration.py fits it."""

from dataclasses import dataclass, field, replace

import numpy as np

from simsearch.answers.classes import Classes
from simsearch.answers.kind import LabelKind
from simsearch.answers.neighbors import Neighborhoods
from simsearch.answers.novelty import NoveltyDetector
from simsearch.answers.quantity import Quantity
from simsearch.answers.tags import Tags
from simsearch.numeric.arrays import Array

LABEL_KINDS: dict[str, type[LabelKind]] = {kind.name: kind for kind in (Classes, Tags, Quantity)}

_KNOTS = 12  # enough to follow a bend, and few enough that each rests on many scores


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """Quantile mapping from the shadow's scores to the served ranker's: piecewise linear through these points."""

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


def rescaled(neighbors: Neighborhoods, score_map: ScoreMap | None) -> Neighborhoods:
    return neighbors if score_map is None else replace(neighbors, scores=score_map(neighbors.scores))


@dataclass(frozen=True, eq=False)
class Calibration:
    rule: LabelKind = field(default_factory=Classes)
    """Of the model's own label kind."""
    threshold: float | None = None
    """The score above which a pair is called similar."""
    slope: float | None = None
    """The log odds of "similar" that a unit of score adds."""
    score_map: ScoreMap | None = None
    """From the shadow's scores to those that the rest was calibrated on. None where they are the same."""
    vocabulary: NoveltyDetector | None = None
    """On `vocabulary_shares`. Only a learned model on words has it."""
