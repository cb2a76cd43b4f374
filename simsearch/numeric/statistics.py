"""Log odds, and the standard errors and confidence intervals of means over held-out rows."""

from collections.abc import Mapping

import numpy as np

from simsearch.numeric.arrays import Array

Z_95 = 1.96

_LEAST_LOGIT = -30.0  # denormal floats are very slow


def standard_error(values: Array) -> float:
    """Of a mean of values up to 1. A pseudo-count keeps a few equal values from looking certain."""
    return float(np.sqrt((float(values.var()) * len(values) + 0.25) / len(values) ** 2))


def clustered_error(values: Array, groups: Array | None) -> float:
    """The cluster-robust standard error of a mean: the rows of a group err together, and count as one observation."""
    if groups is None:
        return standard_error(values)
    members = np.unique(groups, return_inverse=True)[1]
    deviations = np.bincount(members, values - values.mean())
    return standard_error(deviations * len(deviations) / len(values))


def gain_margins(plain: Mapping[str, Array], learned: Mapping[str, Array], groups: Array | None) -> dict[str, float]:
    """For each measure that both sides have a value of for every query or pair, the margin of their difference."""
    shared = [name for name in learned if name in plain]
    return {name: margin(name, np.subtract(learned[name], plain[name], dtype=float), groups) for name in shared}


def margin(measure: str, values: Array, groups: Array | None) -> float:
    """The half-width of a 95% interval."""
    return Z_95 * error_of(measure, values, groups)


def error_of(measure: str, values: Array, groups: Array | None) -> float:
    """The standard error of a measure, from its value for each query or pair."""
    error = clustered_error(values, groups)
    if measure == "auc":
        return 2 * error  # each pair counts on one side only (DeLong)
    return error


def logit(shares: Array, softening: float) -> Array:
    """`softening` is added to both sides of a share, so that 0 and 1 stay finite."""
    return np.asarray(np.log((shares + softening) / (1 - shares + softening)))


def sigmoid(log_odds: Array) -> Array:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)  # this form cannot overflow


def softmax(logits: Array) -> Array:
    """Along each row."""
    probabilities = logits - logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(probabilities, _LEAST_LOGIT, out=probabilities), out=probabilities)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return np.asarray(probabilities)
