"""`scaling=tamed`, which `build` and `fit` share: an arcsinh transform of each feature, by maximum likelihood."""

from dataclasses import replace

import numpy as np

from simsearch.numeric.arrays import Array, sample
from simsearch.numeric.outliers import robust_moments
from simsearch.similarities.maps import Affine, Map, Squash, chain

_SHAPE_ROWS = 5000  # enough to tell one shape of distribution from another
_TINY = 1e-30  # stands for the spread of a constant

# Knees, in standard deviations. arcsinh is linear within a knee of its anchor, and logarithmic beyond.
_LINEAR_KNEE = 100
_SKEWED_KNEES = (1, 0.3, 0.1)


def tamed(features: Array, wanted: Array, seed: int) -> Map:
    """arcsinh((x − anchor) / knee), standardised: for each `wanted` feature, the variant likeliest to be normal.

    The variants run from linear, through a logarithm of the distance from the least value, to one of both tails.
    Features that are not wanted are only centred.
    """
    limits = robust_moments(features, wanted)[2]
    if limits is not None:
        features = limits(features)
    rows = sample(len(features), _SHAPE_ROWS, np.random.default_rng(seed))
    values = features[rows].astype(np.float64)
    varies = np.ptp(values, axis=0) > 0
    spread = np.where(varies, values.std(axis=0), 1)
    middle = np.median(values, axis=0)
    least = values.min(axis=0)
    variants = [(middle, _LINEAR_KNEE * spread), (middle, spread)]
    variants += [(least, knee * spread) for knee in _SKEWED_KNEES]

    transformed = wanted & varies
    losses = [_negative_log_likelihood(values, anchor, knee) for anchor, knee in variants]
    best = np.where(transformed, np.argmin(losses, axis=0), 0)
    anchor, knee = np.array(variants)[best, :, np.arange(len(best))].T
    inner = Affine(1 / knee, anchor)
    outputs = Squash()(inner(features)).astype(np.float64)
    factors = np.where(transformed, 1 / outputs.std(axis=0).clip(min=_TINY), knee)
    return chain(replace(inner, limits=limits), Squash(), Affine(factors, outputs.mean(axis=0)))


def _negative_log_likelihood(values: Array, anchor: Array, knee: Array) -> Array:
    """Of each column, as normal after the transform, the Jacobian included."""
    spreads = np.arcsinh((values - anchor) / knee).std(axis=0)
    log_jacobian = np.log(np.hypot(values - anchor, knee)).mean(axis=0)
    return np.asarray(np.log(spreads + _TINY) + log_jacobian)
