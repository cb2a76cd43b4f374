"""Neighbourhood components analysis (Goldberger et al., 2004), with a log loss and in minibatches.

A batch's loss sees all of its pairs at once, so a step costs the same for any number of rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from simsearch.arrays import Array
from simsearch.learners.algebra import principal, spread, whitener
from simsearch.learners.descent import descend
from simsearch.learners.mixing import blend
from simsearch.learners.supervision import Supervision
from simsearch.learners.task import Task
from simsearch.settings import setting
from simsearch.similarities.maps import Affine, Map, Unit, apply, chain
from simsearch.similarities.served import Projection

_LEAST_LOGIT = -40.0  # denormal floats are very slow
_SPHERE_RADIUS = math.sqrt(5)  # −|u − v|² is then 10·cos, but for a constant
_MOST_DIRECTIONS = 256


def neighbor_gradient(points: Array, alike: Array) -> Array:
    """The gradient, by the points z, of the mean of −log Σ_{j alike} Pᵢⱼ, where P = row softmax of −|zᵢ − zⱼ|².

    A row with no partner in the batch costs nothing.
    """
    logits = points @ (2 * points.T)
    logits -= np.einsum("ij,ij->i", points, points)
    np.fill_diagonal(logits, -np.inf)
    logits -= logits.max(axis=1, keepdims=True)
    chances = np.exp(logits.clip(_LEAST_LOGIT, 0, out=logits), out=logits)
    np.fill_diagonal(chances, 0)
    pulls = chances * alike
    mass = pulls.sum(axis=1, keepdims=True)
    pulls *= 1 / np.maximum(mass, 1e-30)
    chances *= (mass > 0) / chances.sum(axis=1, keepdims=True)
    pulls -= chances
    return np.asarray(2 / len(points) * (pulls.sum(axis=0)[:, None] * points - pulls @ points - pulls.T @ points))


def sphere_gradient(points: Array, alike: Array) -> Array:
    """The same, with the points first put on a sphere."""
    lengths = np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-12)
    directions = points / lengths
    gradient = neighbor_gradient(directions * _SPHERE_RADIUS, alike)
    along = np.einsum("ij,ij->i", gradient, directions)[:, None]
    return np.asarray((gradient - along * directions) * (_SPHERE_RADIUS / lengths))


def learn_projection(whitened: Array, supervision: Supervision, steps: int, seed: int, sphere: bool = False) -> Array:
    """L of shape (features, rank), from partly whitened features in order of variance."""
    rng, classes = np.random.default_rng(seed), len(supervision.labels.sizes) if supervision.labelled else 0
    rank = min(whitened.shape[1], 96 if sphere else 64 if classes > 40 else 32)
    projection = np.eye(whitened.shape[1], rank, dtype=np.float32) * (2 / spread(whitened[:, :rank]))

    def gradients() -> list[Array]:
        rows, alike = supervision.batch(768 if classes > 40 else 512, rng)
        batch = whitened[rows]
        if len(rows) < 2:
            return [np.zeros_like(projection)]
        return [batch.T @ (sphere_gradient if sphere else neighbor_gradient)(batch @ projection, alike)]

    descend([projection], gradients, steps, (0.2 if sphere else 0.3) * float(np.sqrt(np.square(projection).mean())))
    return projection


def default_rank(supervision: Supervision, plain: int) -> int:
    """Room for the classes and `plain` directions more, in multiples of 8, which FAISS is quickest at."""
    classes = min(len(supervision.labels.sizes), 160) if supervision.labelled else 16
    return 8 * math.ceil((classes + plain) / 8)


@dataclass(frozen=True)
class Neighbors:
    """A distance after a linear map, learned so that an item's nearest neighbours are alike. The quickest to search."""

    rank: int | None = setting(None, "dimensions of the result: fewer are quicker to search", least=1)
    steps: int | None = setting(None, "batches; by default, 300 to 2,500 with the number of rows", least=1)
    plain: float = setting(0.4, "the weight of the plain distance in the mix", least=0)

    def fit(self, task: Task) -> Projection:
        return Projection(chain(task.to_features, self.learn(task)))

    def learn(self, task: Task) -> Map:
        """The map from the task's features."""
        features, sphere = task.features, task.encoding.unit
        mean, variances, directions = principal(features, _MOST_DIRECTIONS)
        whiten = whitener(mean, variances, directions, 0.3 if sphere else 0.5)
        steps = self.steps or int(np.clip(len(features) / 24, 300, 2500))
        projection = Affine(learn_projection(apply(whiten, features), task.supervision, steps, task.seed, sphere))
        learned = chain(whiten, projection, *([Unit()] if sphere else []))
        rank = self.rank or default_rank(task.known, 64 if sphere else 20)
        return blend([(learned, 1), (Affine(directions[:, :64], mean), self.plain)], features, rank)
