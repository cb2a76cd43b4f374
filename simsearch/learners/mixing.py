"""Joining several maps into one short vector."""

import math
from collections.abc import Sequence

import numpy as np

from simsearch.numeric.algebra import principal, spread
from simsearch.numeric.arrays import Array, Features, thinned
from simsearch.protocols import Supervision
from simsearch.similarities.maps import Affine, Map, Stack, apply, chain

Branch = tuple[Map, float]
"""A map and its weight."""

_SAMPLE_ROWS = 4000
_MOST_CLASS_DIRECTIONS = 160
_DIRECTIONS_FOR_PAIRS = 16


def join_maps(branches: Sequence[Branch], inputs: Features, rank: int) -> Map:
    """Maps side by side, each with a total variance of its weight squared, cut to `rank` principal directions.

    This is how the plain distance stays in the mix: judged by labels alone, each class would collapse to a point.
    """
    some = thinned(inputs, _SAMPLE_ROWS)
    maps, outputs, factors = [], [], []
    for map, weight in branches:
        if weight:
            output = apply(map, some)
            maps.append(map)
            outputs.append(output)
            factors.append(np.full(output.shape[1], weight / spread(output)))
    scales = np.concatenate(factors)
    mean, _, directions = principal(np.hstack(outputs) * scales.astype(np.float32), rank)
    return chain(_side_by_side(maps), Affine(scales), Affine(directions, mean))


def _side_by_side(maps: Sequence[Map]) -> Map:
    linear = [map for map in maps if isinstance(map, Affine) and map.matrix.ndim == 2 and map.limits is None]
    if len(linear) == len(maps):
        origins = np.hstack([origin(map) for map in linear])
        return Affine(np.hstack([map.matrix for map in linear]), shift=-origins)
    if len(maps) == 1:
        return maps[0]
    return Stack(tuple(maps))


def origin(map: Affine) -> Array:
    """Where a row of zeros goes."""
    return np.asarray(map(np.zeros((1, len(map.matrix))))[0])


def whitener(mean: Array, variances: Array, directions: Array, power: float) -> Affine:
    """Scale each principal direction by λ^(−power/2), to a total variance of 1. A power of 0 only rotates."""
    scales = variances ** (-power / 2)
    return Affine(directions * (scales / np.sqrt((variances * scales**2).sum())), mean)


def class_count(supervision: Supervision) -> int:
    """How many classes, or tags, there are to learn from."""
    return supervision.membership.shape[1] if supervision.labelled else 0


def default_rank(supervision: Supervision, plain: int) -> int:
    """Room for the classes and `plain` directions more, in multiples of 8, which FAISS is quickest at."""
    learned = min(class_count(supervision), _MOST_CLASS_DIRECTIONS) or _DIRECTIONS_FOR_PAIRS
    return 8 * math.ceil((learned + plain) / 8)
