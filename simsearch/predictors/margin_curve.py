"""(ε, γ)-goodness, after Balcan and Blum (2006): all but a share ε of the rows have a margin of at least γ.

The margin of x is A_y(x) less the best other A_c(x), where A_c is the mean of w(l) K(x, l) over class c's landmarks.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from simsearch.numeric.arrays import Array, Features, sample
from simsearch.numeric.folds import k_fold
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.tasks import margins

GAMMAS = np.array([0, *(float(f"{10 ** (step / 10):.3g}") for step in range(-40, 4))])
"""Zero, and then ten steps a decade, from 0.0001 to 2."""

_TRAINED_GAMMAS = GAMMAS[:0:-3]  # the widest first, as each starts from the weights of the one before
_LEAST_MARGIN = 1e-9  # so that a tie counts as an error
_SLACK = 0.05  # ε₁ of the landmark count: the error allowed beyond ε
_RISK = 0.05  # its δ: the probability of a worse sample of landmarks

_STEPS = 120
_BATCH = 256
_RATE = 0.5  # AdaGrad's first step moves a weight a quarter of its range
_OVERSHOOT = 1.1  # aim a little past γ, to land beyond it
_TINY = 1e-20


def measure_margins(
    training: LabelledRows, test: LabelledRows, landmarks: Array, peak: float, classes: int, rng: np.random.Generator
) -> dict[str, Any]:
    """The features are similarities, of at most `peak`, to the training rows numbered `landmarks`."""
    columns = np.arange(len(landmarks))
    owners = training.truth[landmarks]
    shares = 1 / (np.bincount(owners)[owners] * peak)
    class_means = sparse.csr_array((shares.astype(np.float32), (columns, owners)), (len(landmarks), classes))
    training.features[landmarks, columns] = 0  # a landmark must not count towards its own margin

    weightings = [np.ones(len(landmarks), np.float32)]
    for gamma in _TRAINED_GAMMAS:
        weightings.append(_learn_weights(weightings[-1], training, class_means, gamma, rng))
    found = np.array([margins((test.features * weights) @ class_means, test.truth) for weights in weightings])
    short = found[:, :, None] < GAMMAS.clip(min=_LEAST_MARGIN)

    epsilons = _least_epsilons(short)
    knee = np.flatnonzero(epsilons <= epsilons[0] + _SLACK)[-1]
    gamma = float(GAMMAS[knee]) if epsilons[knee] < 1 else 0.0
    return {
        "gamma": gamma,
        "epsilon": float(epsilons[knee]),
        "suggested_landmarks": _landmarks_in_theory(gamma),
        "curve": _curve(epsilons),
        "plain_curve": _curve(short[0].mean(axis=0)),
    }


def _least_epsilons(short: Array) -> Array:
    """ε at each γ, from whether each margin falls short, in shape (weightings, rows, gammas).

    The best weighting depends on γ. It is picked by two-fold cross-validation.
    """
    steps = np.arange(len(GAMMAS))
    errors = np.zeros(len(GAMMAS))
    for train, test in k_fold(np.arange(short.shape[1]), 2):
        errors += short[:, test].sum(axis=1)[short[:, train].sum(axis=1).argmin(axis=0), steps]
    return np.asarray(np.maximum.accumulate(errors / short.shape[1]))


def _landmarks_in_theory(gamma: float) -> int | None:
    """log(1/δ) / (γ ε₁)², as a power of ten."""
    if not gamma:
        return None
    count = -math.log(_RISK) / (gamma * _SLACK) ** 2
    return int(10 ** round(math.log10(count)))


def _learn_weights(
    weights: Array, training: LabelledRows, class_means: Features, gamma: float, rng: np.random.Generator
) -> Array:
    """Minimise the mean of max(0, 1 − margin / γ) over |w| ≤ 1, by projected AdaGrad from the given weights."""
    squares = np.zeros_like(weights)
    for step in range(_STEPS):
        batch = training.take(sample(len(training), _BATCH, rng))
        rows = np.arange(len(batch))
        scores = (batch.features * weights) @ class_means
        own = scores[rows, batch.truth]
        scores[rows, batch.truth] = -np.inf
        short = (own - scores.max(axis=1) < _OVERSHOOT * gamma).astype(np.float32)

        by_scores = np.zeros_like(scores)
        by_scores[rows, batch.truth] = short
        by_scores[rows, scores.argmax(axis=1)] = -short
        gradient = np.einsum("ij,ij->j", batch.features, by_scores[:, class_means.indices]) * class_means.data
        squares += gradient**2
        rate = _RATE * (1 - step / _STEPS)
        weights = (weights + rate * gradient / (np.sqrt(squares) + _TINY)).clip(-1, 1)
    return weights


def _curve(epsilons: Array) -> list[dict[str, float]]:
    points = zip(GAMMAS.tolist(), epsilons.tolist(), strict=True)
    return [{"gamma": gamma, "epsilon": epsilon} for gamma, epsilon in points]
