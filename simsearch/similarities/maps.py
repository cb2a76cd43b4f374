"""Maps from features to vectors. Every learned model is a few of these, chained or side by side."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from simsearch import parallel
from simsearch.arrays import Array, Features, blocks, dense, is_sparse, mix, unit
from simsearch.protocols import Similarity
from simsearch.serialization import storable
from simsearch.similarities.calls import against

BLOCK_ROWS = 512  # similarities to a few thousand landmarks stay in cache


class Map(Protocol):
    def __call__(self, features: Features, /) -> Features: ...


def apply(map: Map, features: Features) -> Array:
    """Run a map over many rows: in blocks, so that memory stays bounded, and on every core."""
    count = features.shape[0]
    if count <= BLOCK_ROWS:
        return np.asarray(map(features))
    first = map(features[:1])
    result = np.empty((count, first.shape[1]), first.dtype)

    def fill(block: slice) -> None:
        result[block] = map(features[block])

    parallel.run(fill, blocks(count, BLOCK_ROWS))
    return result


@storable("affine")
@dataclass(frozen=True, eq=False)
class Affine:
    """x ↦ (x − center) @ matrix − shift, in float32. A 1-D matrix is a diagonal."""

    matrix: Array
    center: Array | None = None
    shift: Array | None = None

    def __call__(self, features: Features) -> Array:
        matrix, center, shift = self._plan
        if center is not None:
            if features.dtype == np.float32:
                center, shift = self._narrow_plan
            features = dense(features) - center
        features = features.astype(np.float32, copy=False)
        result: Array = dense(features) * matrix if matrix.ndim == 1 else features @ matrix
        if shift is not None:
            result -= shift
        return result

    @functools.cached_property
    def _plan(self) -> tuple[Array, Array | None, Array | None]:
        """Centre after the product, which saves a pass over the input, unless float32 would lose the differences."""
        matrix, center, shift = np.ascontiguousarray(self.matrix, np.float32), self.center, self.shift
        if center is not None and self.matrix.ndim == 2:
            rounding = np.linalg.norm(np.abs(center) @ np.abs(self.matrix))
            if rounding < 100:  # outputs are of order 1
                center, shift = None, center @ self.matrix + (0 if shift is None else shift)
        return matrix, center, None if shift is None else shift.astype(np.float32)

    @functools.cached_property
    def _narrow_plan(self) -> tuple[Array, Array]:
        """A float32 centre spares float32 rows a float64 copy. What it rounds away joins the shift."""
        assert self.center is not None
        center = self.center.astype(np.float32)
        shift = _product(self.center - center, self.matrix) + (0 if self.shift is None else self.shift)
        return center, shift.astype(np.float32)

    def then(self, other: "Affine") -> "Affine":
        """The two maps as one."""
        offsets = [offset for offset in (self.shift, other.center) if offset is not None]
        shifts = [_product(offset, other.matrix) for offset in offsets] + [other.shift] * (other.shift is not None)
        first = self.matrix[:, None] if self.matrix.ndim < other.matrix.ndim else self.matrix
        matrix = first * other.matrix if self.matrix.ndim == 1 else _product(first, other.matrix)
        matrix = matrix.astype(np.float32) if matrix.size > 1e6 else matrix  # a text model's is large
        return Affine(matrix, self.center, np.sum(np.array(shifts), axis=0) if shifts else None)


def _product(values: Array, matrix: Array) -> Array:
    result: Array = values * matrix if matrix.ndim == 1 else values @ matrix
    return result


@storable("columns")
@dataclass(frozen=True, eq=False)
class Columns:
    """Some of the features, out of `width`, as a dense array."""

    positions: Array
    width: int

    def __call__(self, features: Features) -> Array:
        return dense(features[:, self.positions])

    def then(self, other: Affine) -> Affine:
        """The two maps as one, with zero weight on the features left out."""
        matrix = np.zeros((self.width, other.matrix.shape[1]))
        matrix[self.positions], center = other.matrix, np.zeros(self.width)
        center[self.positions] = 0 if other.center is None else other.center
        return Affine(matrix, center, other.shift)


@storable("squash")
@dataclass(frozen=True)
class Squash:
    """arcsinh: linear near zero and logarithmic in the tails."""

    def __call__(self, features: Array) -> Array:
        return np.asarray(np.arcsinh(features))


@storable("unit")
@dataclass(frozen=True)
class Unit:
    """Rows scaled to length 1."""

    def __call__(self, features: Array) -> Array:
        return unit(features)


@storable("sketch")
@dataclass(frozen=True)
class Sketch:
    """Sparse features from column `start` on, added into `width` signed buckets. Inner products are kept, roughly."""

    width: int
    start: int = 0

    def __call__(self, features: Features) -> Array:
        count = features.shape[0]
        hashes = mix(features.indices.astype(np.uint64) + np.uint64(1))
        weights = np.where(hashes >> np.uint64(63), -1.0, 1.0) * (features.indices >= self.start)
        rows = np.repeat(np.arange(count), np.diff(features.indptr))
        cells = rows * self.width + (hashes % np.uint64(self.width)).astype(np.int64)
        return np.bincount(cells, features.data * weights, count * self.width).reshape(count, -1).astype(np.float32)


@storable("landmarks")
@dataclass(frozen=True, eq=False)
class Landmarks:
    """Ψ(x) = (K(x, l₁), …, K(x, l_d))."""

    similarity: Similarity
    points: Features

    def __call__(self, features: Features) -> Array:
        return self._scorer(features).astype(np.float32, copy=False)

    @functools.cached_property
    def _scorer(self) -> Callable[[Features], Array]:
        return against(self.similarity, self.points)


@storable("chain")
@dataclass(frozen=True, eq=False)
class Chain:
    """One map after another."""

    steps: tuple[Map, ...]

    def __call__(self, features: Features) -> Features:
        for step in self.steps:
            features = step(features)
        return features


@storable("stack")
@dataclass(frozen=True, eq=False)
class Stack:
    """The outputs of several maps, side by side."""

    branches: tuple[Map, ...]

    def __call__(self, features: Features) -> Array:
        return np.hstack([branch(features) for branch in self.branches])


@storable("rescale")
@dataclass(frozen=True, eq=False)
class Rescale:
    """Sparse features, each times its factor. The leading ones are centred first, and the result is still sparse."""

    factors: Array
    center: Array

    def __call__(self, features: Features) -> Features:
        from scipy import sparse

        lead = len(self.center)
        if lead:
            centred = sparse.csr_array(dense(features[:, :lead]) - self.center)
            features = sparse.hstack([centred, features[:, lead:]], format="csr")
        values = (features.data * self.factors[features.indices]).astype(np.float32)
        return sparse.csr_array((values, features.indices, features.indptr), features.shape)


def chain(*maps: Map) -> Map:
    """The maps in order, with neighbouring linear steps multiplied into one matrix."""
    steps: list[Map] = []
    for step in (step for map in maps for step in (map.steps if isinstance(map, Chain) else (map,))):
        while steps and isinstance(step, Affine) and _absorbs(steps[-1], step):
            step = steps.pop().then(step)  # type: ignore[attr-defined]
        steps.append(step)
    return steps[0] if len(steps) == 1 else Chain(tuple(steps))


def _absorbs(first: Map, second: Affine) -> bool:
    if isinstance(first, Columns):  # not a few dense features out of a vast sparse row
        return second.matrix.ndim == 2 and first.width <= 4096
    return isinstance(first, Affine)


def standardizer(features: Features, wanted: Array) -> Affine | Rescale:
    """Centre the leading, dense features, and give the `wanted` ones a variance of 1. A constant is only centred."""
    lead = dense(features[:, : len(wanted)])
    center, spread = lead.mean(axis=0, dtype=np.float64), lead.std(axis=0, dtype=np.float64)
    factors = 1 / np.where(wanted & (np.ptp(lead, axis=0) > 0), spread, 1)
    if not is_sparse(features):
        return Affine(factors, center)
    return Rescale(np.pad(factors, (0, features.shape[1] - len(wanted)), constant_values=1), center * wanted)
