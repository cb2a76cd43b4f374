"""Automatic relevance determination: learns L by the likelihood of a Gaussian process with kernel exp(−‖Lu − Lv‖)."""

import numpy as np
from scipy import linalg

from simsearch.numeric.arrays import Array, sample
from simsearch.numeric.optimizers import Adam
from simsearch.similarities.vectors import LEAST_EXPONENT, squared_distances

_BATCH = 300  # each step inverts a matrix of this side
_STEPS = 150

# Adam's rates, which hold for half of the steps and then fall to zero.
_WEIGHT_RATE = 0.08
_NOISE_RATE = 0.1
_MIXING_RATE = 0.1  # over the root of the width, as a row of the matrix has that many entries

_FIRST_LOG_NOISE = -2.0
_MOST_LOG_NOISE = 7  # either way; less noise would leave the kernel matrix singular
_LEAST_DATA_FIT = 1e-12  # below this the batch's targets are all alike, and say nothing
_LEAST_DISTANCE = 1e-6  # the kernel has no gradient at a distance of zero


def learn_feature_weights(features: Array, targets: Array, mixed: bool, rng: np.random.Generator) -> Array:
    """Weights for the features, or with `mixed` a square matrix, under which close rows have close targets.

    Each step takes a neighbourhood of a random size, so that both the large and the small scale count.
    """
    distinct = np.unique(features, axis=0, return_index=True)[1]  # repeated rows would claim that there is no noise
    features = features[distinct].astype(np.float64)
    targets = targets[distinct] / (targets[distinct].std() or 1)
    count, width = features.shape

    log_weights = np.full(width, -np.log(4 * width) / 2)  # rows start under one unit apart
    log_noise = np.array([_FIRST_LOG_NOISE])
    mixing = np.eye(width)
    weight_adam = Adam([log_weights])
    noise_adam = Adam([log_noise])
    mixing_adam = Adam([mixing])

    for step in range(1, _STEPS + 1):
        thinning = max(count / _BATCH, 1) ** rng.random()
        pool = sample(count, int(_BATCH * thinning), rng)
        weighted = features[pool] * np.exp(log_weights)
        points = weighted @ mixing if mixed else weighted
        batch = _neighborhood(points, rng)
        by_points, by_noise = likelihood_gradients(points[batch], targets[pool[batch]], np.exp(log_noise[0]))

        schedule = min(1, 2 - 2 * step / _STEPS)
        by_weighted = by_points
        if mixed:
            by_weighted = by_points @ mixing.T
            mixing_adam.step([weighted[batch].T @ by_points], schedule * _MIXING_RATE / np.sqrt(width))
        weight_adam.step([np.sum(weighted[batch] * by_weighted, axis=0)], schedule * _WEIGHT_RATE)
        noise_adam.step([by_noise], schedule * _NOISE_RATE)
        log_noise.clip(-_MOST_LOG_NOISE, _MOST_LOG_NOISE, out=log_noise)

    matrix = np.exp(log_weights)
    if mixed:
        matrix = matrix[:, None] * mixing
    return np.asarray(matrix * np.sqrt(width) / np.linalg.norm(matrix))


def _neighborhood(points: Array, rng: np.random.Generator) -> Array:
    """The rows nearest to a random one."""
    center = points[rng.integers(len(points))]
    return np.argsort(squared_distances(center[None], points)[0])[:_BATCH]


def likelihood_gradients(points: Array, targets: Array, noise: float) -> tuple[Array, Array]:
    """The gradient of minus the log likelihood, by the points and by log noise. The kernel's height is fitted out."""
    distances = np.sqrt(squared_distances(points, points))
    kernel = np.exp(np.maximum(-distances, LEAST_EXPONENT))
    targets = targets - targets.mean(axis=0)
    inverse = linalg.inv(kernel + noise * np.eye(len(points)), check_finite=False)
    fitted = inverse @ targets
    data_fit = np.vdot(fitted, targets)
    if data_fit < _LEAST_DATA_FIT:
        return np.zeros_like(points), np.zeros(1)
    by_kernel = inverse - fitted @ fitted.T * (len(points) / data_fit)
    by_pairs = by_kernel * kernel / np.where(distances > _LEAST_DISTANCE, distances, np.inf)
    by_points = by_pairs @ points - by_pairs.sum(axis=1)[:, None] * points
    by_noise = np.trace(by_kernel) * noise / 2
    return by_points, np.array([by_noise])
