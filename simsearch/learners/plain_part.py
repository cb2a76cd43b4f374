"""The plain distance beside a learned vector, for learners that have an `embed`.

A predictor pulls each class to a point. The plain part orders the items within it, so that neighbours still look like
the query, and a class that is added later can still be found.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.learners.preparation import all_cosine, dense_width, is_large
from simsearch.numeric.algebra import principal, spread
from simsearch.numeric.arrays import Array, Features, dense, is_sparse, thinned
from simsearch.protocols import Task
from simsearch.similarities.maps import Sketch

_SAMPLE_ROWS = 4000
# Directions, at least; more fill the vector up to a multiple of 8, which FAISS is quickest at.
_DIRECTIONS = 32
_DIRECTIONS_IF_LARGE = 16  # a search of many items takes time in proportion to the width
_COSINE_DIRECTIONS = 64  # an embedding's spectrum is flat
_SKETCH_WIDTH = 256  # n-grams are hashed, and not cut to directions, so that words first seen later count too
_MOST_WIDTH = 512


def sampled(features: Features) -> Features:
    """Enough rows to fit the part on."""
    return thinned(features, _SAMPLE_ROWS)


def fit_plain_part(
    task: Task,
    some: Features,
    vectors: Array,
    weight: float,
    rank: int | None,
    scales: Array | None = None,
    directions: int | None = None,
) -> dict[str, Any]:
    """The state for `with_plain_part`, from `some` rows' features and their learned `vectors`.

    The part's spread is `weight` times that of the vectors. `scales` weighs the features in it.
    """
    filler = -vectors.shape[1] % 8
    state: dict[str, Any] = {}
    if is_sparse(some):
        state["leading"] = dense_width(task)
        state["buckets"] = _SKETCH_WIDTH + (filler - state["leading"]) % 8
    else:
        count = filler + (directions or _direction_count(task))
        state["directions"] = _directions(some, np.ones(some.shape[1]) if scales is None else scales, count, filler)
    state["factor"] = weight * spread(vectors) / spread(_plain(some, state))

    whole = with_plain_part(vectors, some, state)
    if whole.shape[1] > (rank or _MOST_WIDTH):
        state["cut"] = principal(whole, rank or _MOST_WIDTH)[2].astype(np.float32)
    return state


def with_plain_part(vectors: Array, features: Features, state: Mapping[str, Any]) -> Array:
    whole = np.concatenate([vectors, _plain(features, state) * state["factor"]], axis=1, dtype=np.float32)
    if "cut" in state:
        return np.asarray(whole @ state["cut"])
    return whole


def _direction_count(task: Task) -> int:
    if all_cosine(task):
        return _COSINE_DIRECTIONS
    return _DIRECTIONS_IF_LARGE if is_large(task) else _DIRECTIONS


def _directions(features: Array, scales: Array, count: int, filler: int) -> Array:
    """Of shape (features, up to `count`). Where there are fewer, zeros bring them to `filler` and a multiple of 8."""
    directions = scales[:, None] * principal(features * scales.astype(np.float32), count)[2]
    return np.pad(directions, [(0, 0), (0, (filler - directions.shape[1]) % 8)]).astype(np.float32)


def _plain(features: Features, state: Mapping[str, Any]) -> Array:
    if "directions" in state:
        return np.asarray(features @ state["directions"])
    leading = state["leading"]
    sketch = Sketch(state["buckets"], leading)(features)
    if not leading:
        return sketch
    return np.hstack([dense(features[:, :leading]) / np.sqrt(2 * leading), sketch])  # together, half of a text
