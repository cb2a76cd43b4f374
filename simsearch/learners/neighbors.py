"""Neighbourhood components analysis (Goldberger et al., 2004), with a log loss and in minibatches.

A batch's loss sees all of its pairs at once, so a step costs the same for any number of rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from simsearch.learners.mixing import class_count, default_rank, join_maps, whitener
from simsearch.learners.preparation import all_cosine
from simsearch.numeric.algebra import principal, spread
from simsearch.numeric.arrays import Array, is_sparse
from simsearch.numeric.optimizers import descend
from simsearch.protocols import Supervision, Task
from simsearch.registry.settings import setting
from simsearch.similarities.maps import Affine, Map, Unit, apply, chain
from simsearch.similarities.served import Projection

_LEAST_LOGIT = -40.0  # denormal floats are very slow
_SPHERE_RADIUS = math.sqrt(5)  # −|u − v|² is then 10·cos, but for a constant
_MOST_DIRECTIONS = 256
_PLAIN_DIRECTIONS = 64
_MANY_CLASSES = 40  # more need a wider result, and a larger batch for each row to meet a partner
_ROWS_PER_STEP = 24  # so that each row is seen about twenty times
_FEWEST_STEPS = 300
_MOST_STEPS = 2500
_TRIAL_STEPS = 120  # with batches half the size, a tenth of the work: enough to see whether a linear map will do


@dataclass(frozen=True)
class _Geometry:
    """The tuned numbers that differ between flat features and those compared by cosine."""

    whitening: float
    rate: float
    """Of Adam, relative to the size of the starting weights."""
    plain_rank: int


_FLAT = _Geometry(whitening=0.5, rate=0.3, plain_rank=20)
_SPHERE = _Geometry(whitening=0.3, rate=0.2, plain_rank=64)


def neighbor_gradient(points: Array, alike: Array) -> Array:
    """The gradient, by the points z, of the mean of −log Σ_{j alike} Pᵢⱼ, where P = row softmax of −|zᵢ − zⱼ|².

    A row with no partner in the batch costs nothing.
    """
    logits = points @ (2 * points.T)
    logits -= np.einsum("ij,ij->i", points, points)
    np.fill_diagonal(logits, -np.inf)
    logits -= logits.max(axis=1, keepdims=True)
    probabilities = np.exp(logits.clip(_LEAST_LOGIT, 0, out=logits), out=logits)
    np.fill_diagonal(probabilities, 0)
    pulls = probabilities * alike
    mass = pulls.sum(axis=1, keepdims=True)
    pulls *= 1 / np.maximum(mass, 1e-30)
    probabilities *= (mass > 0) / probabilities.sum(axis=1, keepdims=True)
    pulls -= probabilities
    return np.asarray(2 / len(points) * (pulls.sum(axis=0)[:, None] * points - pulls @ points - pulls.T @ points))


def sphere_gradient(points: Array, alike: Array) -> Array:
    """The same, with the points first put on a sphere."""
    lengths = np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-12)
    directions = points / lengths
    gradient = neighbor_gradient(directions * _SPHERE_RADIUS, alike)
    along = np.einsum("ij,ij->i", gradient, directions)[:, None]
    return np.asarray((gradient - along * directions) * (_SPHERE_RADIUS / lengths))


def learn_projection(
    whitened: Array, supervision: Supervision, steps: int, seed: int, sphere: bool = False, trial: bool = False
) -> Affine:
    """The learned map from partly whitened features, which come in order of variance. On a `sphere`, for cosines."""
    rng = np.random.default_rng(seed)
    many_classes = class_count(supervision) > _MANY_CLASSES
    batch_size = 768 if many_classes else 512
    if trial:
        batch_size //= 2
    rank = 64 if many_classes else 32
    geometry = _FLAT
    loss_gradient = neighbor_gradient
    if sphere:
        rank = 96
        geometry = _SPHERE
        loss_gradient = sphere_gradient
    rank = min(rank, whitened.shape[1])
    projection = np.eye(whitened.shape[1], rank, dtype=np.float32) * (2 / spread(whitened[:, :rank]))

    def gradients() -> list[Array]:
        rows, alike = supervision.batch(batch_size, rng)
        if len(rows) < 2:
            return [np.zeros_like(projection)]
        batch = whitened[rows]
        return [batch.T @ loss_gradient(batch @ projection, alike)]

    descend([projection], gradients, steps, geometry.rate * float(np.sqrt(np.square(projection).mean())))
    return Affine(projection)


@dataclass(frozen=True)
class Neighbors:
    """A distance after a linear map, learned so that an item's nearest neighbours are alike. The quickest to search."""

    rank: int | None = setting(None, "dimensions of the result: fewer are quicker to search", least=1)
    steps: int | None = setting(None, "batches; by default, 300 to 2,500 with the number of rows", least=1)
    plain: float = setting(0.4, "the weight of the plain distance in the mix", least=0)
    scalings = ("standard", "raw", "tamed")

    def candidates(self, task: Task) -> list["Neighbors"]:
        if is_sparse(task.inputs) and all_cosine(task):
            return []  # a few leading directions lose too much of a text
        return [self]

    def fit(self, task: Task) -> Projection:
        return Projection(chain(task.scale, self.learn(task)))

    def learn(self, task: Task) -> Map:
        """The map from the task's features."""
        features = task.features
        sphere = all_cosine(task)
        geometry = _SPHERE if sphere else _FLAT
        mean, variances, directions = principal(features, _MOST_DIRECTIONS)
        whiten = whitener(mean, variances, directions, geometry.whitening)
        steps = self.steps or int(np.clip(len(features) / _ROWS_PER_STEP, _FEWEST_STEPS, _MOST_STEPS))
        if task.trial:
            steps = min(steps, _TRIAL_STEPS)
        learned = learn_projection(apply(whiten, features), task.supervision, steps, task.seed, sphere, task.trial)
        plain = Affine(directions[:, :_PLAIN_DIRECTIONS], mean)
        rank = self.rank or default_rank(task.supervision, geometry.plain_rank)
        joined = join_maps([(chain(whiten, learned), 1), (plain, self.plain)], features, rank)
        return chain(joined, Unit()) if sphere else joined  # the length is set last, so that one matrix does the rest
