"""Chooses the settings left open, one at a time (coordinate descent), by cross-validation on the training rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simsearch import progress
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, cached
from simsearch.numeric.optimizers import hill_climb
from simsearch.predictors.methods import Method, NearestMethod, Stage, SvmMethod, UnsuitableError
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.scaling import Scaling, fit_scaling, scalings
from simsearch.protocols import Similarity
from simsearch.serialization import dumps
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import Decay, Wrapping, is_costly, is_distance, kernel_name, make_kernel
from simsearch.similarities.maps import apply
from simsearch.similarities.vectors import Rbf

_SHARPNESS_GRID = tuple(2.0**power for power in range(7, -5, -1))  # from the nearest row alone to all but linear
_WORTHWHILE = 0.999  # a new sharpness must bring the loss below this share of the old

_FOLDS = 5
_USUAL_FOLDS = 3  # of those are used; more add time, and seldom change the choice
_FEWEST_ROWS = 20  # with fewer, held-out figures are noise, and defaults do better
_ENOUGH_TESTED = 2000  # rows, after which no further fold is used
_MOST_TESTED = 3000
_COSTLY_ROWS = 400  # on each side of the one fold that a costly similarity gets


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    method: Method
    similarity: Similarity
    scaling: Scaling
    sharpness: float | None
    """The kernel's exponent at the mean distance. None where the kernel has no bandwidth."""

    @property
    def kernel_settings(self) -> dict[str, object]:
        """The scaling and the sharpness, under the names that `--set` gives them."""
        settings: dict[str, object] = {"scaling": self.scaling}
        if self.sharpness:
            name = "sharpness" if isinstance(self.similarity, Rbf) else "decay"
            settings[name] = self.sharpness
        return settings

    def kernel(self, scaled: LabelledRows) -> Similarity:
        return make_kernel(self.similarity, scaled.features, self.sharpness, scaled.seed)


def tune(
    method: Method, similarities: Sequence[Similarity], rows: LabelledRows, rbf_sharpness: float | None
) -> Hyperparameters:
    """Choose the sharpness, the scaling, the similarity, and then the method's own setting."""
    if isinstance(method, SvmMethod):
        similarities = method.affordable(similarities, rows.features)
    possible = scalings(rows, similarities[0], method.scaling)
    tuner = _Tuner(method, rbf_sharpness, _folds(rows, is_costly(similarities[0]), method.tuning_rows))
    best = tuner.start(similarities[0], possible[0], 1.0)
    if not tuner.folds:
        return best

    with progress.step("Choosing settings on held-out rows"), parallel.serial_blas():
        best = tuner.with_best_sharpness(best)
        best = tuner.best_of([replace(best, scaling=scaling) for scaling in possible])
        starts = [tuner.start(similarity, best.scaling, best.sharpness or 1.0) for similarity in similarities]
        best = tuner.best_of([tuner.with_best_sharpness(start) for start in starts])
        if method.tuned:
            return best
        return replace(best, method=tuner.cross_validate(best, "fine")[1])


@dataclass(frozen=True, eq=False)
class _Cached(Wrapping):
    """A slow similarity, computed once for all the bandwidths and ridges that are tried."""

    cache: dict[bytes, Array]

    def pairwise(self, queries: Features, items: Features) -> Array:
        key = hashlib.sha256(dumps((queries, items))).digest()
        return cached(self.cache, key, lambda: pairwise(self.similarity, queries, items))


@dataclass(frozen=True, eq=False)
class _Fold:
    training: LabelledRows
    test: LabelledRows
    scaled: dict[Scaling, tuple[LabelledRows, LabelledRows]] = field(default_factory=dict)
    similarities: dict[bytes, Array] = field(default_factory=dict)

    def losses(self, candidate: Hyperparameters, stage: Stage) -> dict[Method, float]:
        """The held-out loss for each value of the method's own setting."""
        if candidate.scaling not in self.scaled:
            scale = fit_scaling(self.training, candidate.scaling)
            self.scaled[candidate.scaling] = self.training.mapped(scale), self.test.mapped(scale)
        training, test = self.scaled[candidate.scaling]
        kernel = candidate.kernel(training)
        if isinstance(kernel, Decay) and (is_costly(kernel) or kernel.accepts != "vector"):
            kernel = replace(kernel, similarity=_Cached(kernel.similarity, self.similarities))
        return {
            method: test.kind.loss(apply(expansion, test.features), test.truth, test.groups)
            for method, expansion in candidate.method.fits(kernel, training, stage)
        }


def _folds(rows: LabelledRows, costly: bool, most_trained: int) -> list[_Fold]:
    """One split of a large table, several of a small one, and none of a tiny one."""
    if len(rows) < _FEWEST_ROWS:
        return []
    sizes = (_COSTLY_ROWS, _COSTLY_ROWS) if costly else (most_trained, _MOST_TESTED)
    folds: list[_Fold] = []
    for number in range(_FOLDS):
        if fold := rows.fold(number, _FOLDS, *sizes):
            folds.append(_Fold(*fold))
        enough = sum(len(fold.test) for fold in folds) >= _ENOUGH_TESTED
        if folds and (costly or enough or number + 1 >= _USUAL_FOLDS):
            break
    return folds


@dataclass(frozen=True, eq=False)
class _Tuner:
    method: Method
    rbf_sharpness: float | None
    folds: Sequence[_Fold]
    coarse_losses: dict[tuple[int, Scaling, float | None], float] = field(default_factory=dict)

    def start(self, similarity: Similarity, scaling: Scaling, sharpness: float) -> Hyperparameters:
        """The candidate that is nearest to this sharpness."""
        nearest = min(self._grid(similarity), key=lambda value: abs((value or 0) - sharpness))
        return Hyperparameters(self.method, similarity, scaling, nearest)

    def with_best_sharpness(self, start: Hyperparameters) -> Hyperparameters:
        def first_better(current: Hyperparameters, *others: Hyperparameters) -> Hyperparameters:
            better = (other for other in others if self._coarse_loss(other) < _WORTHWHILE * self._coarse_loss(current))
            return next(better, current)

        grid = self._grid(start.similarity)
        candidates = [replace(start, sharpness=sharpness) for sharpness in grid]
        return hill_climb(candidates, grid.index(start.sharpness), first_better)

    def best_of(self, candidates: Sequence[Hyperparameters]) -> Hyperparameters:
        return min(candidates, key=self._coarse_loss) if len(candidates) > 1 else candidates[0]

    def cross_validate(self, candidate: Hyperparameters, stage: Stage) -> tuple[float, Method]:
        """(the least mean loss over the folds, the method with the setting that gave it)."""
        try:
            by_fold = parallel.run(lambda fold: fold.losses(candidate, stage), self.folds)
        except UnsuitableError:
            return np.inf, candidate.method  # should every candidate be so, the final fit says why
        means = {method: sum(losses[method] for losses in by_fold) / len(by_fold) for method in by_fold[0]}
        best = min(means, key=means.__getitem__)
        progress.logger.debug("%s %s %s: %g", kernel_name(candidate.similarity), candidate.sharpness, best, means[best])
        return means[best], best

    def _coarse_loss(self, candidate: Hyperparameters) -> float:
        key = id(candidate.similarity), candidate.scaling, candidate.sharpness
        if key not in self.coarse_losses:
            self.coarse_losses[key] = self.cross_validate(candidate, "coarse")[0]
        return self.coarse_losses[key]

    def _grid(self, similarity: Similarity) -> Sequence[float | None]:
        """The sharpness to try: only the user's if there is one, and None if the kernel has no bandwidth to choose."""
        open_rbf = isinstance(similarity, Rbf) and not similarity.gamma
        if isinstance(self.method, NearestMethod) or not (open_rbf or is_distance(similarity)):
            return [None]
        given = self.rbf_sharpness if open_rbf else self.method.decay
        return [given] if given else _SHARPNESS_GRID
