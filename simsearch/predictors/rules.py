"""The four ways to choose the points and weights of an Expansion, which `--method` names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np
from scipy import sparse

from simsearch.errors import SimsearchError, option, unknown
from simsearch.numeric.arrays import Array, Features, sample
from simsearch.predictors import svm
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.kernels import is_psd, title
from simsearch.predictors.linear import LeastSquares
from simsearch.predictors.scaling import FitScaling
from simsearch.predictors.tasks import Classify
from simsearch.predictors.training_set import TrainingSet
from simsearch.protocols import Similarity
from simsearch.registry.settings import setting
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import choose_landmarks, is_costly
from simsearch.similarities.maps import Landmarks, apply
from simsearch.similarities.vectors import Rbf

Stage = Literal["rough", "trial", "final"]
"""Rough fits compare kernels, trials compare the rule's own settings, and the final fit is the predictor."""

RIDGES = tuple(float(f"{ridge:.1g}") for ridge in np.logspace(-3, 3, 13))
DEFAULT_RIDGE = 0.1
ROUNDS = 30  # of the solver, after which its loss is within half a percent of the least
_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_DEFAULT_COST = 3.0

# The solver's time grows with the cube of the landmarks, and a costly similarity's with their number.
_LANDMARKS = 4000
_TRIAL_LANDMARKS = 1000
_COSTLY_LANDMARKS = 100

_MOST_GRAM_ROWS = 10_000  # their similarities take 800 MB
_PSD_ROWS = 500  # whose spectrum stands for that of all rows
_COSTLY_PSD_ROWS = 100


class UnsuitableError(SimsearchError):
    """This rule cannot use this kernel, though it may use another candidate."""


@dataclass(frozen=True)
class _Rule:
    trial_rows: ClassVar[int] = 5000
    scaling: FitScaling | None = setting(None, "how numbers are prepared; by default, chosen")  # noqa: RUF009
    rows: int = setting(30_000, "the most training rows to use", least=2)

    @property
    def settled(self) -> bool:
        """Whether none of the rule's own settings is left to be chosen."""
        return True


@dataclass(frozen=True)
class _KernelRule(_Rule):
    decay: float | None = setting(None, "a distance d becomes exp(-decay · d / mean d); by default, chosen", above=0)


@dataclass(frozen=True)
class NearestRule(_Rule):
    """The label of the most similar training row."""

    name: ClassVar[str] = "nearest"

    def fits(self, kernel: Similarity, training: TrainingSet, stage: Stage) -> Iterator[tuple[Self, Expansion]]:
        weights, bias = _unit_weights(training)
        yield self, Expansion(kernel, training.features, weights, bias, pool="best")


@dataclass(frozen=True)
class SmoothRule(_KernelRule):
    """The class with the highest summed similarity; for a quantity, the mean weighted by similarity."""

    name: ClassVar[str] = "smooth"

    def fits(self, kernel: Similarity, training: TrainingSet, stage: Stage) -> Iterator[tuple[Self, Expansion]]:
        weights, bias = _unit_weights(training)
        yield self, Expansion(kernel, training.features, weights, bias, pool="mean")


def _unit_weights(training: TrainingSet) -> tuple[Features, Array]:
    """(weights, bias) by which each training row stands for its own label."""
    if isinstance(training.kind, Classify):
        count = len(training.rows)
        classes = len(training.kind.classes)
        cells = np.arange(count), training.rows.truth
        return sparse.csr_array((np.ones(count), cells), (count, classes)), np.zeros(classes)
    values = training.targets().values
    return values - values.mean(axis=0), values.mean(axis=0)


@dataclass(frozen=True)
class LandmarkRule(_KernelRule):
    """A linear large-margin model on the similarities to landmarks (Balcan and Blum 2006; Kar and Jain 2012)."""

    name: ClassVar[str] = "landmark"
    landmarks: int | None = setting(None, "how many; by default 4,000, or 100 for a costly similarity", least=1)
    choice: Literal["random", "diverse"] = setting("random", "how landmarks are drawn")
    sparse: int | None = setting(None, "use at most this many landmarks, added greedily", least=1)
    ridge: float | None = setting(None, "the penalty on the weights; by default, chosen on held-out rows", above=0)
    bias: bool = setting(True, "whether to fit the constant b")

    @property
    def settled(self) -> bool:
        return self.ridge is not None

    def fits(self, kernel: Similarity, training: TrainingSet, stage: Stage) -> Iterator[tuple[Self, Expansion]]:
        points = self._points(kernel, training, stage)
        embed = Landmarks(kernel, points)
        design = np.require(apply(embed, training.features), requirements="W")
        among = apply(embed, points)
        problem = LeastSquares.of(design, among, training.targets(), self.bias, training.query_groups)
        rounds = 0 if stage == "rough" else ROUNDS
        for ridge in self._ridges(stage):
            used, weights, bias = problem.solve(ridge, self.sparse, rounds)
            yield replace(self, ridge=ridge), Expansion(kernel, points[used], weights, bias)

    def count(self, kernel: Similarity) -> int:
        if self.landmarks:
            return self.landmarks
        return _COSTLY_LANDMARKS if is_costly(kernel) else _LANDMARKS

    def _points(self, kernel: Similarity, training: TrainingSet, stage: Stage) -> Features:
        pool = training.features if training.landmark_pool is None else training.landmark_pool
        count = self.count(kernel)
        if stage != "final":
            count = min(count, _TRIAL_LANDMARKS)
        rng = np.random.default_rng(training.seed)
        return pool[choose_landmarks(kernel, pool, count, rng, self.choice == "diverse")]

    def _ridges(self, stage: Stage) -> Sequence[float]:
        if self.ridge:
            return [self.ridge]
        if stage == "final":
            return [DEFAULT_RIDGE]
        return RIDGES


@dataclass(frozen=True)
class SvmRule(_KernelRule):
    """libsvm's support vector machine: one against one for classes, and ε-regression for the other label kinds."""

    name: ClassVar[str] = "svm"
    trial_rows: ClassVar[int] = 3000
    cost: float | None = setting(None, "libsvm's C; by default, chosen on held-out rows", above=0)

    @property
    def settled(self) -> bool:
        return self.cost is not None

    def fits(self, kernel: Similarity, training: TrainingSet, stage: Stage) -> Iterator[tuple[Self, Expansion]]:
        _check_psd(kernel, training)
        problem = svm.Problem.of(kernel, training, is_trial=stage != "final")
        for cost in self._costs(stage):
            yield replace(self, cost=cost), problem.solve(cost)

    def affordable(self, similarities: Sequence[Similarity], features: Features) -> list[Similarity]:
        """Past a number of rows, only the kernel that libsvm computes itself."""
        rows = features.shape[0]
        if rows <= _MOST_GRAM_ROWS:
            return list(similarities)
        native: list[Similarity] = [each for each in similarities if svm.is_native(each, features)]
        if not native:
            raise SimsearchError(
                f"With {title(similarities[0])!r} on these columns an SVM needs the similarity of every pair, so it "
                f"takes at most {_MOST_GRAM_ROWS:,} rows, not {rows:,}. "
                f"Use {option('--method', 'landmark')}, or {option('--set', {'rows': _MOST_GRAM_ROWS})}."
            )
        return native

    def _costs(self, stage: Stage) -> Sequence[float]:
        if self.cost:
            return [self.cost]
        if stage == "trial":
            return _COSTS
        return [_DEFAULT_COST]


def _check_psd(kernel: Similarity, training: TrainingSet) -> None:
    if isinstance(kernel, Rbf):
        return
    most = _COSTLY_PSD_ROWS if is_costly(kernel) else _PSD_ROWS
    rows = sample(len(training.rows), most, np.random.default_rng(training.seed))
    features = training.features[rows]
    if not is_psd(pairwise(kernel, features, features)):
        raise UnsuitableError(
            f"The similarity {title(kernel)!r} is not positive semi-definite on this data, and an SVM needs one "
            f"that is. Use {option('--method', 'landmark')}, which takes any similarity."
        )


Rule: TypeAlias = LandmarkRule | SvmRule | SmoothRule | NearestRule
RULES: dict[str, type[Rule]] = {
    "landmark": LandmarkRule,
    "svm": SvmRule,
    "smooth": SmoothRule,
    "nearest": NearestRule,
}


def rule_named(name: str) -> type[Rule]:
    if name not in RULES:
        raise unknown("method", name, RULES)
    return RULES[name]
