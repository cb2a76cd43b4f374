"""Joining several maps into one short vector."""

from collections.abc import Sequence

import numpy as np

from simsearch.arrays import Features
from simsearch.learners.algebra import principal, spread
from simsearch.similarities.maps import Affine, Map, Stack, apply, chain


def blend(branches: Sequence[tuple[Map, float]], inputs: Features, rank: int) -> Map:
    """Maps side by side, each with a total variance of its weight squared, cut to `rank` principal directions.

    This keeps the plain distance in the mix: judged by labels alone, each class would collapse to a point.
    """
    branches = [(branch, weight) for branch, weight in branches if weight]
    some = inputs[:: max(1, inputs.shape[0] // 4000)]
    outputs = [apply(branch, some) for branch, _ in branches]
    scales = np.concatenate(
        [np.full(out.shape[1], weight / spread(out)) for out, (_, weight) in zip(outputs, branches, strict=True)]
    )
    mean, _, directions = principal(np.hstack(outputs) * scales.astype(np.float32), rank)
    return chain(_side_by_side([branch for branch, _ in branches]), Affine(scales), Affine(directions, mean))


def _side_by_side(maps: Sequence[Map]) -> Map:
    linear = [map for map in maps if isinstance(map, Affine) and map.matrix.ndim == 2]
    if len(linear) < len(maps):
        return Stack(tuple(maps)) if len(maps) > 1 else maps[0]
    origins = np.hstack([map(np.zeros((1, len(map.matrix))))[0] for map in linear])
    return Affine(np.hstack([map.matrix for map in linear]), shift=-origins)
