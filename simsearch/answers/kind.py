"""What `Classes`, `Tags` and `Quantity` have in common, and what their answers have."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from simsearch.answers.labels import exact_matches
from simsearch.answers.neighbors import HeldOut, Neighborhoods
from simsearch.answers.novelty import NoveltyDetector, inlier_scores
from simsearch.numeric.arrays import Array
from simsearch.numeric.statistics import clustered_error, margin

DEFAULT_K = 10
MAX_K = 50
_K_GRID = (3, 5, DEFAULT_K, 20, MAX_K)

# Temperatures, in units of `score_gap`.
SHARP = 1 / 8
MEDIUM = 1 / 2
MILD = 2

# A sample's quantile rejects more inliers than was asked half of the time. This makes it one time in six.
_CAUTION = 1.0

Figures = dict[str, Any]
"""Measures by name. docs/evaluate.md lists them."""


@dataclass(frozen=True, eq=False)
class Answers(ABC):
    labels: Array
    """For each query a class, a list of tags or a number."""
    confidence: Array
    """The probability that each is exactly right; NaN for a quantity."""

    @abstractmethod
    def figures(self, truth: Array) -> Figures: ...

    @abstractmethod
    def margins(self, baseline: Self, truth: Array, groups: Array | None) -> dict[str, float]:
        """By measure, the half-width of a 95% interval for its gain over the baseline."""

    @abstractmethod
    def label_errors(self, given: Array, class_gaps: Array) -> tuple[Array, Array]:
        """(a mask of the given labels that these answers contradict, a score to rank those by).

        `class_gaps` is how much higher each row scores with its nearest rows than with the nearest of its own class
        or, without classes, with the farthest of its neighbours.
        """


class LabelAnswers(Answers):
    """Classes or tags. Their probabilities are computed only when they are read."""

    accuracy_name: ClassVar[str]
    """What the share of exactly right answers is called."""

    @abstractmethod
    def top_probabilities(self) -> list[dict[Hashable, float]]:
        """For each query, the likeliest classes or tags, in that order."""

    @abstractmethod
    def probabilities_of(self, labels: Sequence[Hashable]) -> Array:
        """Of shape (queries, labels)."""

    def voter_weights(self) -> Array | None:
        """Each voter's share of the vote, where there is one vote. Tags have one each."""
        return None

    def margins(self, baseline: Self, truth: Array, groups: Array | None) -> dict[str, float]:
        gains = exact_matches(self.labels, truth).astype(float) - exact_matches(baseline.labels, truth)
        return {self.accuracy_name: margin(self.accuracy_name, gains, groups)}


@dataclass(frozen=True, eq=False)
class LabelKind(ABC):
    """A subclass is a kind of label. An instance is a weighted k-NN rule for it, as one model calibrated it."""

    name: ClassVar[str]
    """As `--task` gives it."""
    description: ClassVar[str]
    numeric: ClassVar[bool] = False
    multilabel: ClassVar[bool] = False

    k: int = DEFAULT_K
    temperature: float | None = None
    """See `softmax_weights`."""
    detector: NoveltyDetector = field(default_factory=NoveltyDetector)
    """On `inlier_scores`."""

    @property
    def depth(self) -> int:
        """How many neighbours an answer reads."""
        return self.k

    @classmethod
    @abstractmethod
    def uncalibrated(cls, neighbors: Neighborhoods) -> Self:
        """The default rule, which takes nothing from the neighbours but the scale of their scores and values."""

    @classmethod
    def calibrated(cls, rows: HeldOut) -> Self:
        detector = NoveltyDetector(np.sort(inlier_scores(rows.neighbors.scores)), caution=_CAUTION)
        return replace(cls.uncalibrated(rows.neighbors), detector=detector)._fitted(rows)

    @abstractmethod
    def _fitted(self, rows: HeldOut) -> Self: ...

    @abstractmethod
    def decide(self, neighbors: Neighborhoods, k: int | None = None) -> Answers:
        """`k` is the user's own, in place of the calibrated one."""

    def warn_of_missed_classes(self, neighbors: Neighborhoods, truth: Array) -> None:  # noqa: B027
        """Only `Classes` has any to miss."""

    def _grid_search(self, gap: float, merits: Callable[[Self], Array], groups: Array | None) -> Self:
        """Keeps this k and temperature, unless others are better by a standard error."""
        temperatures = (SHARP * gap, MEDIUM * gap, MILD * gap, None)
        grid = [replace(self, k=k, temperature=temperature) for k in _K_GRID for temperature in temperatures]
        best = max(grid, key=lambda rule: merits(rule).mean())
        gains = merits(best) - merits(self)
        return best if gains.mean() > clustered_error(gains, groups) else self


def score_gap(scores: Array) -> float:
    """The median fall in score from the nearest neighbour to the tenth."""
    falls = scores[:, 0] - scores[:, :DEFAULT_K][:, -1]
    return float(np.median(falls)) or float(scores.std()) or 1.0


def softmax_weights(scores: Array, temperature: float | None) -> Array:
    """exp((score − best score) / temperature), not yet normalised. With no temperature, all weigh alike."""
    if not temperature:
        return np.ones(scores.shape)
    return np.asarray(np.exp((scores - scores[:, :1]) / temperature))
