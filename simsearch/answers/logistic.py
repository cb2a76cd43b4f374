"""The small logistic regression, with a Gaussian prior, that turns the shares of a vote into a probability."""

import math

import numpy as np

from simsearch.numeric.arrays import Array
from simsearch.numeric.statistics import sigmoid

# L2 penalties on the distance from the prior. Worth a handful of rows, they matter only when few were held out.
_INTERCEPT_PENALTY = 0.5
_SLOPE_PENALTY = 4.0

_MAX_STEPS = 30
_TOLERANCE = 1e-4


def fit_logistic(features: Array, outcomes: Array, prior: Array) -> Array:
    """The weights w of p = sigmoid(features @ w). The first column is constant.

    No weight but the first may be negative. The shares are nearly collinear, and weights of opposite sign would not
    carry over to the whole collection, where each class has more items. So a column with a negative weight is dropped.
    """
    used = list(range(len(prior)))
    while True:
        fitted = _newton(features[:, used], outcomes, prior[used])
        if fitted[1:].min(initial=0) >= 0:
            break
        del used[1 + int(fitted[1:].argmin())]
    weights = np.zeros(len(prior))
    weights[used] = fitted
    return weights


def _newton(features: Array, outcomes: Array, prior: Array) -> Array:
    penalty = _SLOPE_PENALTY * np.eye(len(prior))
    penalty[0, 0] = _INTERCEPT_PENALTY
    weights = np.zeros(len(prior))
    for _ in range(_MAX_STEPS):
        predicted = sigmoid(features @ weights)
        gradient = features.T @ (predicted - outcomes) + penalty @ (weights - prior)
        information = predicted * (1 - predicted)
        step = np.linalg.solve(features.T @ (features * information[:, None]) + penalty, gradient)
        length = math.hypot(*step)
        weights -= step / max(1.0, length)  # a long step can overshoot
        if length < _TOLERANCE:
            break
    return weights
