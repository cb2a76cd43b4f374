"""The four ways to choose the points and weights of an Expansion, which `--method` names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeAlias, get_args

import numpy as np
from scipy import sparse

from simsearch.errors import SimsearchError, option
from simsearch.numeric.algebra import is_psd
from simsearch.numeric.arrays import Array, Features, sample
from simsearch.predictors import svm
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.linear import LeastSquares
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.scaling import Scaling
from simsearch.predictors.tasks import Classify
from simsearch.protocols import Similarity
from simsearch.registry.settings import setting
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import choose_landmarks, is_costly, kernel_name
from simsearch.similarities.maps import Landmarks, apply
from simsearch.similarities.vectors import Rbf

Stage = Literal["coarse", "fine", "final"]
"""Coarse fits compare kernels, fine ones compare the method's own setting, and the final fit is the predictor."""

Fits: TypeAlias = Iterator[tuple["Method", Expansion]]
"""An Expansion for each value of the method's own setting that a stage tries, beside the method with that value."""

RIDGES = tuple(float(f"{ridge:.1g}") for ridge in np.logspace(-3, 3, 13))
DEFAULT_RIDGE = 0.1
ITERATIONS = 30  # of the solver, after which its loss is within half a percent of the least
_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_DEFAULT_COST = 3.0

# The solver's time grows with the cube of the landmarks, and a costly similarity's with their number.
_LANDMARKS = 4000
_TUNING_LANDMARKS = 1000
_COSTLY_LANDMARKS = 100

_MOST_GRAM_ROWS = 10_000  # their similarities take 800 MB
_PSD_ROWS = 500  # whose spectrum stands for that of all rows
_COSTLY_PSD_ROWS = 100


class UnsuitableError(SimsearchError):
    """This method cannot use this kernel, though it may use another candidate."""


@dataclass(frozen=True)
class _Method:
    tuning_rows: ClassVar[int] = 5000
    scaling: Scaling | None = setting(None, "how numbers are prepared; by default, chosen")  # noqa: RUF009
    rows: int = setting(30_000, "the most training rows to use", least=2)

    @property
    def tuned(self) -> bool:
        """Whether none of the method's own settings is left to be chosen."""
        return True


@dataclass(frozen=True)
class _KernelMethod(_Method):
    decay: float | None = setting(None, "a distance d becomes exp(-decay · d / mean d); by default, chosen", above=0)


@dataclass(frozen=True)
class NearestMethod(_Method):
    """The label of the most similar training row."""

    name: ClassVar[str] = "nearest"

    def fits(self, kernel: Similarity, rows: LabelledRows, stage: Stage) -> Fits:
        yield self, Expansion(kernel, rows.features, *_unit_weights(rows), pool="best")


@dataclass(frozen=True)
class SmoothMethod(_KernelMethod):
    """The class with the highest summed similarity; for a quantity, the mean weighted by similarity."""

    name: ClassVar[str] = "smooth"

    def fits(self, kernel: Similarity, rows: LabelledRows, stage: Stage) -> Fits:
        yield self, Expansion(kernel, rows.features, *_unit_weights(rows), pool="mean")


def _unit_weights(rows: LabelledRows) -> tuple[Features, Array]:
    """(weights, bias) by which each training row stands for its own label."""
    if isinstance(rows.kind, Classify):
        classes = len(rows.kind.classes)
        return sparse.csr_array(np.eye(classes))[rows.truth], np.zeros(classes)
    values = rows.targets().values
    return values - values.mean(axis=0), values.mean(axis=0)


@dataclass(frozen=True)
class LandmarkMethod(_KernelMethod):
    """A linear large-margin model on the similarities to landmarks (Balcan and Blum 2006; Kar and Jain 2012)."""

    name: ClassVar[str] = "landmark"
    landmarks: int | None = setting(None, "how many; by default 4,000, or 100 for a costly similarity", least=1)
    choice: Literal["random", "diverse"] = setting("random", "how landmarks are sampled")
    sparse: int | None = setting(None, "use at most this many landmarks, added greedily", least=1)
    ridge: float | None = setting(None, "the penalty on the weights; by default, chosen on held-out rows", above=0)
    bias: bool = setting(True, "whether to fit the constant b")

    @property
    def tuned(self) -> bool:
        return self.ridge is not None

    def fits(self, kernel: Similarity, rows: LabelledRows, stage: Stage) -> Fits:
        points = self._points(kernel, rows, stage)
        embed = Landmarks(kernel, points)
        design = np.require(apply(embed, rows.features), requirements="W")
        problem = LeastSquares.of(design, apply(embed, points), rows.targets(), self.bias, rows.query_groups)
        iterations = 0 if stage == "coarse" else ITERATIONS
        ridges = [self.ridge or DEFAULT_RIDGE] if self.tuned or stage == "final" else RIDGES
        for ridge in ridges:
            used, weights, bias = problem.solve(ridge, self.sparse, iterations)
            yield replace(self, ridge=ridge), Expansion(kernel, points[used], weights, bias)

    def count(self, kernel: Similarity) -> int:
        usual = _COSTLY_LANDMARKS if is_costly(kernel) else _LANDMARKS
        return self.landmarks or usual

    def _points(self, kernel: Similarity, rows: LabelledRows, stage: Stage) -> Features:
        pool = rows.features if rows.landmark_pool is None else rows.landmark_pool
        count = self.count(kernel)
        if stage != "final":
            count = min(count, _TUNING_LANDMARKS)
        rng = np.random.default_rng(rows.seed)
        return pool[choose_landmarks(kernel, pool, count, rng, self.choice == "diverse")]


@dataclass(frozen=True)
class SvmMethod(_KernelMethod):
    """libsvm's support vector machine: one against one for classes, and ε-regression for the other label kinds."""

    name: ClassVar[str] = "svm"
    tuning_rows: ClassVar[int] = 3000
    cost: float | None = setting(None, "libsvm's C; by default, chosen on held-out rows", above=0)

    @property
    def tuned(self) -> bool:
        return self.cost is not None

    def fits(self, kernel: Similarity, rows: LabelledRows, stage: Stage) -> Fits:
        _check_psd(kernel, rows)
        solve = svm.solver(kernel, rows, final=stage == "final")
        costs = [self.cost or _DEFAULT_COST] if self.tuned or stage != "fine" else _COSTS
        for cost in costs:
            yield replace(self, cost=cost), solve(cost)

    def affordable(self, similarities: Sequence[Similarity], features: Features) -> list[Similarity]:
        """Past a number of rows, only the kernel that libsvm computes itself."""
        rows = features.shape[0]
        if rows <= _MOST_GRAM_ROWS:
            return list(similarities)
        native: list[Similarity] = [each for each in similarities if svm.is_native(each, features)]
        if not native:
            raise SimsearchError(
                f"With {kernel_name(similarities[0])!r} on these columns an SVM needs the similarity of every pair, "
                f"so it takes at most {_MOST_GRAM_ROWS:,} rows, not {rows:,}. "
                f"Use {option('--method', 'landmark')}, or {option('--set', {'rows': _MOST_GRAM_ROWS})}."
            )
        return native


def _check_psd(kernel: Similarity, rows: LabelledRows) -> None:
    if isinstance(kernel, Rbf):
        return
    most = _COSTLY_PSD_ROWS if is_costly(kernel) else _PSD_ROWS
    features = rows.features[sample(len(rows), most, np.random.default_rng(rows.seed))]
    if not is_psd(pairwise(kernel, features, features)):
        raise UnsuitableError(
            f"The similarity {kernel_name(kernel)!r} is not positive semi-definite on this data, and an SVM needs one "
            f"that is. Use {option('--method', 'landmark')}, which takes any similarity."
        )


Method: TypeAlias = LandmarkMethod | SvmMethod | SmoothMethod | NearestMethod
METHODS: dict[str, type[Method]] = {method.name: method for method in get_args(Method)}
