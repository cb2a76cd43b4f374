"""Learning from pairs: one minibatch loop, three scores h(u, v).

A pair has a sign y, and costs max(0, γ − y·h) or log(1 + exp(γ − y·h)). Every learner starts from the plain distance
and decays towards it. The outer products u vᵀ are never formed: a batch's gradient is Uᵀ diag(ℓ′) V.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np

from simsearch.learners.preparation import all_cosine
from simsearch.learners.supervision import ROWS_PER_PAIR
from simsearch.numeric.algebra import principal, psd_root, spread
from simsearch.numeric.arrays import Array, is_sparse
from simsearch.numeric.optimizers import descend
from simsearch.numeric.statistics import sigmoid
from simsearch.protocols import Matrix, Task
from simsearch.registry.settings import setting
from simsearch.similarities.maps import Affine, chain
from simsearch.similarities.served import Projection

_BATCH = 512
_MOST_DIMENSIONS = 256
_PROJECT_EVERY = 25
_TRIAL_STEPS = 150
_START_SCALES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
_DECAY_PAIRS = 2  # the pull towards the plain distance weighs as much as this many pairs
_DECAY_RANGE = (1e-4, 1e-2)

Scored = tuple[Array, Callable[[Array], Array]]
"""A batch's scores, and the function from the loss's slopes at them to the gradient of the weights."""


def bilinear_scores(weights: Array, first: Array, second: Array) -> Scored:
    """uᵀA v."""
    return np.einsum("ij,ij->i", first @ weights, second), lambda slopes: first.T @ (slopes[:, None] * second)


def mahalanobis_scores(weights: Array, first: Array, second: Array) -> Scored:
    """−(u − v)ᵀA(u − v)."""
    return bilinear_scores(weights, first - second, second - first)


def difference_scores(weights: Array, first: Array, second: Array) -> Scored:
    """−Σ wⱼ·|uⱼ − vⱼ|."""
    gaps = np.abs(first - second)
    return -gaps @ weights, lambda slopes: -slopes @ gaps


def loss_slopes(loss: str, margin: float, signs: Array, scores: Array) -> Array:
    """The derivative of the batch's mean loss by each score."""
    shortfall = margin - signs * scores
    if loss == "hinge":
        return np.asarray(-signs * (shortfall > 0) / len(signs))
    return np.asarray(-signs * sigmoid(shortfall) / len(signs))


def _best_scale(scores: Array, signs: Array, margin: float) -> float:
    """The multiple of the identity with the least loss. Started lower, noise would outgrow what plain gets right."""
    leads = signs * (scores - scores.mean())
    return min(_START_SCALES, key=lambda scale: np.logaddexp(0, margin - scale * leads).mean())


class Weights(Protocol):
    """The weights of a score, as a function of free parameters."""

    parameters: list[Array]
    rate: float

    def value(self) -> Array: ...

    def gradients(self, gradient: Array) -> Sequence[Array]: ...

    def constrain(self, steps_left: int) -> None: ...


class NonNegative:
    """A weight for each feature."""

    rate = 0.1

    def __init__(self, start: Array) -> None:
        self.parameters = [start]

    def value(self) -> Array:
        return self.parameters[0]

    def gradients(self, gradient: Array) -> Sequence[Array]:
        return [gradient]

    def constrain(self, steps_left: int) -> None:
        self.parameters[0].clip(min=0, out=self.parameters[0])


class Full:
    """A itself. Projecting onto the PSD cone costs d³, so it is done now and then, and at the end."""

    rate = 0.1

    def __init__(self, start: Array, symmetric: bool, psd: bool) -> None:
        self.parameters = [start]
        self._symmetric = symmetric or psd
        self._psd = psd

    def value(self) -> Array:
        return self.parameters[0]

    def gradients(self, gradient: Array) -> Sequence[Array]:
        return [(gradient + gradient.T) / 2 if self._symmetric else gradient]

    def constrain(self, steps_left: int) -> None:
        if self._psd and steps_left % _PROJECT_EVERY == 0:
            root = psd_root(self.parameters[0])
            self.parameters[0][:] = root.T @ root


class LowRank:
    """A = Q Rᵀ; Q diag(s) Qᵀ when symmetric; Q Qᵀ when PSD, which needs no projection."""

    rate = 0.05  # both factors move, so their product moves twice as fast

    def __init__(self, start: Array, symmetric: bool, psd: bool) -> None:
        if psd:
            self.parameters = [start.copy()]
        elif symmetric:
            self.parameters = [start.copy(), np.ones(start.shape[1], start.dtype)]
        else:
            self.parameters = [start.copy(), start.copy()]

    def factors(self) -> tuple[Array, Array]:
        left = self.parameters[0]
        last = self.parameters[-1]
        if last.ndim == 1:
            return left, left * last
        return left, last

    def value(self) -> Array:
        left, right = self.factors()
        return np.asarray(left @ right.T)

    def gradients(self, gradient: Array) -> Sequence[Array]:
        left, right = self.factors()
        if len(self.parameters) == 1:
            return [(gradient + gradient.T) @ left]
        if self.parameters[1].ndim == 1:
            return [(gradient + gradient.T) @ right, np.einsum("ij,ij->j", gradient @ left, left)]
        return [gradient @ right, gradient.T @ left]

    def constrain(self, steps_left: int) -> None:
        pass


@dataclass(frozen=True)
class _FromPairs:
    loss: Literal["hinge", "logistic"] = setting("logistic", "the cost of a pair on the wrong side of the margin")
    margin: float = setting(1.0, "how far from zero a pair's score should be", least=0)
    steps: int = setting(600, "batches of 512 pairs", least=1)
    decay: float | None = setting(None, "the pull towards the plain distance; by default, 2 / pairs", least=0)

    def _descend(
        self, task: Task, features: Array, score: Callable[[Array, Array, Array], Scored], weights: Weights
    ) -> None:
        rng = np.random.default_rng(task.seed)
        start = weights.value().copy()
        decay = self._decay(task)
        first, second, _ = task.supervision.pairs(_BATCH, rng)
        bias = -score(start, features[first], features[second])[0].mean(keepdims=True)

        def gradients() -> list[Array]:
            first, second, signs = task.supervision.pairs(_BATCH, rng)
            current = weights.value()
            scores, backward = score(current, features[first], features[second])
            slopes = loss_slopes(self.loss, self.margin, signs, scores + bias)
            return [*weights.gradients(backward(slopes) + decay * (current - start)), slopes.sum(keepdims=True)]

        steps = min(self.steps, _TRIAL_STEPS) if task.trial else self.steps
        descend([*weights.parameters, bias], gradients, steps, weights.rate, weights.constrain)

    def _decay(self, task: Task) -> float:
        if self.decay is not None:
            return self.decay
        evidence = len(task.supervision.given) + ROWS_PER_PAIR * np.count_nonzero(task.labels >= 0)
        return float(np.clip(_DECAY_PAIRS / evidence, *_DECAY_RANGE))


@dataclass(frozen=True)
class WeightedDiff(_FromPairs):
    """A weight for each feature's absolute difference. It cannot see that one feature stands in for another."""

    def fit(self, task: Task) -> Projection:
        scale = 1 / (float(task.features.std(axis=0).sum()) or 1)
        weights = NonNegative(np.ones(task.features.shape[1], np.float32))
        self._descend(task, task.features * scale, difference_scores, weights)
        return Projection(chain(task.scale, Affine(weights.value() * scale)), "l1")


@dataclass(frozen=True)
class _Quadratic(_FromPairs):
    rank: int | None = setting(None, "learn a factor with this many dimensions, and not the whole matrix", least=1)

    def candidates(self, task: Task) -> list[Self]:
        """From labels, other learners nearly always do better. A few leading directions lose too much of a text."""
        if task.supervision.labelled and task.effort != "high":
            return []
        if is_sparse(task.inputs) and all_cosine(task):
            return []
        return [self]

    def _learn(self, task: Task, score: Callable[[Array, Array, Array], Scored], symmetric: bool, psd: bool) -> Array:
        """A over the task's features. Many features are first cut to their leading principal directions."""
        width = task.features.shape[1]
        basis = np.eye(width)
        if width > _MOST_DIMENSIONS:
            basis = principal(task.features, _MOST_DIMENSIONS)[2]
        basis = basis / spread(task.features)
        features = task.features @ basis.astype(np.float32)
        identity = np.eye(features.shape[1], dtype=np.float32)
        first, second, signs = task.supervision.pairs(8 * _BATCH, np.random.default_rng(task.seed))
        scale = _best_scale(score(identity, features[first], features[second])[0], signs, self.margin)
        weights: Weights = Full(scale * identity, symmetric, psd)
        if self.rank is not None:
            weights = LowRank((scale**0.5 * principal(features, self.rank)[2]).astype(np.float32), symmetric, psd)
        self._descend(task, features, score, weights)
        if isinstance(weights, LowRank):  # multiplied in float64, so that the rank stays exact
            left, right = (basis @ factor for factor in weights.factors())
            return np.asarray(left @ right.T)
        return np.asarray(basis @ weights.value() @ basis.T)


@dataclass(frozen=True)
class Bilinear(_Quadratic):
    """The score uᵀA v, for any matrix A. It can match a feature of the query with another of the item."""

    symmetric: bool = setting(False, "make the score the same both ways")
    psd: bool = setting(False, "keep A positive semi-definite, and serve the distance that it defines")

    def fit(self, task: Task) -> Matrix:
        matrix = self._learn(task, bilinear_scores, self.symmetric, self.psd)
        return Matrix(matrix, "mahalanobis" if self.psd else "bilinear")


@dataclass(frozen=True)
class Mahalanobis(_Quadratic):
    """A distance after a linear map, learned from sampled pairs."""

    scalings = ("standard", "raw", "tamed")

    def fit(self, task: Task) -> Matrix:
        return Matrix(self._learn(task, mahalanobis_scores, symmetric=True, psd=True), "mahalanobis")
