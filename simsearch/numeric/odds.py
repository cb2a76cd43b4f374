"""Between probabilities and their log odds."""

import numpy as np

from simsearch.numeric.arrays import Array

_LEAST_LOGIT = -30.0  # denormal floats are very slow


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
