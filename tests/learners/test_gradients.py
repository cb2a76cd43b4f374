"""Every gradient against finite differences of a loss written out naively."""

import numpy as np
import pytest
from scipy.special import logsumexp

from simsearch.learners import pairwise
from simsearch.learners.neighbors import neighbor_gradient, sphere_gradient


def numeric_gradient(loss, values, step=1e-6):
    gradient = np.zeros_like(values)
    for place in np.ndindex(values.shape):
        kept = values[place]
        values[place] = kept + step
        above = loss()
        values[place] = kept - step
        gradient[place] = (above - loss()) / (2 * step)
        values[place] = kept
    return gradient


LOSSES = {"hinge": lambda gap: max(0, gap), "logistic": lambda gap: np.log(1 + np.exp(gap))}
SCORES = {
    pairwise.bilinear_scores: lambda A, u, v: u @ A @ v,
    pairwise.mahalanobis_scores: lambda A, u, v: -(u - v) @ A @ (u - v),
    pairwise.difference_scores: lambda w, u, v: -w @ np.abs(u - v),
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("score", SCORES, ids=lambda score: score.__name__)
def test_pair_losses(score, loss):
    rng = np.random.default_rng(0)
    first, second, signs = rng.normal(size=(20, 4)), rng.normal(size=(20, 4)), rng.choice([-1.0, 1.0], 20)
    weights = rng.normal(size=4 if score is pairwise.difference_scores else (4, 4))

    def naive():
        pairs = zip(first, second, signs, strict=True)
        return np.mean([LOSSES[loss](0.7 - y * SCORES[score](weights, u, v)) for u, v, y in pairs])

    scores, backward = score(weights, first, second)
    np.testing.assert_allclose(
        backward(pairwise.loss_slopes(loss, 0.7, signs, scores)), numeric_gradient(naive, weights), atol=1e-7
    )


@pytest.mark.parametrize(("symmetric", "psd"), [(False, False), (True, False), (False, True)])
def test_low_rank_factors(symmetric, psd):
    rng = np.random.default_rng(1)
    weights, outer = pairwise.LowRank(rng.normal(size=(5, 2)), symmetric, psd), rng.normal(size=(5, 5))
    for parameter in weights.parameters:
        parameter += rng.normal(size=parameter.shape)
    for parameter, gradient in zip(weights.parameters, weights.gradients(outer), strict=True):
        np.testing.assert_allclose(
            gradient, numeric_gradient(lambda: (weights.value() * outer).sum(), parameter), atol=1e-7
        )


@pytest.mark.parametrize("sphere", [False, True])
def test_neighbors_loss(sphere):
    rng = np.random.default_rng(2)
    points, labels = rng.normal(size=(12, 3)), np.array([0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3])
    alike = (labels[:, None] == labels) & ~np.eye(12, dtype=bool)

    def naive():
        total = 0.0
        for i in range(11):  # the last row has no partner
            cosines = points @ points[i] / np.linalg.norm(points, axis=1) / np.linalg.norm(points[i])
            logits = 10 * cosines if sphere else -((points - points[i]) ** 2).sum(axis=1)
            total += logsumexp(np.delete(logits, i)) - logsumexp(logits[alike[i]])
        return total / 12

    gradient = (sphere_gradient if sphere else neighbor_gradient)(points, alike)
    np.testing.assert_allclose(gradient, numeric_gradient(naive, points), atol=1e-6)
