"""The small logistic regression that turns the evidence of a vote into a chance."""

import math

import numpy as np

from simsearch.numeric.arrays import Array
from simsearch.numeric.odds import sigmoid

# Towards the prior. They are worth a handful of rows, so they matter only when few were held out.
_INTERCEPT_PULL = 0.5
_SLOPE_PULL = 4.0

_MOST_STEPS = 30
_SETTLED_STEP = 1e-4


def fit_logistic(evidence: Array, outcomes: Array, prior: Array, floor: float = 0.0) -> Array:
    """The weights w of chance = floor + (1 − floor) · sigmoid(evidence @ w). The first column is constant.

    Evidence may only raise the chance. The shares are nearly collinear, and weights of opposite sign would not carry
    over to the whole collection, where each class has more items. So a column with a negative weight is dropped.
    """
    used = list(range(len(prior)))
    while True:
        fitted = _fisher_scoring(evidence[:, used], outcomes, prior[used], floor)
        if fitted[1:].min(initial=0) >= 0:
            break
        del used[1 + int(fitted[1:].argmin())]
    weights = np.zeros(len(prior))
    weights[used] = fitted
    return weights


def _fisher_scoring(evidence: Array, outcomes: Array, prior: Array, floor: float) -> Array:
    """With no floor, this is Newton's method."""
    pull = _SLOPE_PULL * np.eye(len(prior))
    pull[0, 0] = _INTERCEPT_PULL
    weights = np.zeros(len(prior))
    for _ in range(_MOST_STEPS):
        above_floor = sigmoid(evidence @ weights)
        chances = floor + (1 - floor) * above_floor
        influence = above_floor / chances.clip(min=1e-12)
        gradient = evidence.T @ (influence * (chances - outcomes)) + pull @ (weights - prior)
        information = influence * above_floor * (1 - chances)
        step = np.linalg.solve(evidence.T @ (evidence * information[:, None]) + pull, gradient)
        length = math.hypot(*step)
        weights -= step / max(1.0, length)  # a long step can overshoot
        if length < _SETTLED_STEP:
            break
    return weights
