"""Maps from features to vectors. Every learned model is a few of these, chained or side by side."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, blocks, dense, is_sparse, mix, unit
from simsearch.numeric.outliers import Limits, robust_moments
from simsearch.protocols import Similarity
from simsearch.similarities.calls import against

BLOCK_ROWS = 512  # similarities to a few thousand landmarks stay in cache
_SAFE_TO_CANCEL = 100  # outputs are of order 1, so float32 can subtract terms this large from them
_MOST_FLOAT64_CELLS = 1_000_000  # a larger matrix, such as a text model's, is stored in float32
_WIDEST_TO_WIDEN = 4096  # picking a few columns of a wider row is cheaper than multiplying it by zeros
# The smallest product that we found to warm OpenBLAS. It takes a few milliseconds.
_WARMING_ROWS = 128
_WARMING_WIDTH = 512


class Map(Protocol):
    def __call__(self, features: Features, /) -> Features: ...


def apply(map: Map, features: Features) -> Array:
    """Run a map over many rows: in blocks, so that memory stays bounded, and on every core."""
    count = features.shape[0]
    if count <= BLOCK_ROWS:
        return np.asarray(map(features))
    _warm_blas()
    first = map(features[:1])
    result = np.empty((count, first.shape[1]), first.dtype)

    def fill(block: slice) -> None:
        result[block] = map(features[block])

    parallel.run(fill, blocks(count, BLOCK_ROWS))
    return result


@functools.cache
def _warm_blas() -> None:
    """On some processors, OpenBLAS runs narrow products at half speed until a wide one has used its buffer."""
    wide = np.ones((_WARMING_WIDTH, _WARMING_WIDTH), np.float32)
    parallel.run(lambda _: wide[:_WARMING_ROWS] @ wide, range(parallel.thread_count()))


@dataclass(frozen=True, eq=False)
class Affine:
    """x ↦ (x − center) @ matrix − shift, in float32. A 1-D matrix is a diagonal. Any `limits` are applied first."""

    matrix: Array
    center: Array | None = None
    shift: Array | None = None
    limits: Limits | None = None

    def __call__(self, features: Features) -> Array:
        if self.limits is not None:
            features = self.limits(dense(features))
        matrix, center, shift = self._terms
        if center is not None:
            if features.dtype == np.float32:
                center, shift = self._float32_terms
            features = dense(features) - center
        features = features.astype(np.float32, copy=False)
        result: Array = dense(features) * matrix if matrix.ndim == 1 else features @ matrix
        if shift is not None:
            result -= shift
        return result

    @functools.cached_property
    def _terms(self) -> tuple[Array, Array | None, Array | None]:
        """Centre after the product, which saves a pass over the input, unless float32 would lose the differences."""
        matrix = np.ascontiguousarray(self.matrix, np.float32)
        if self.center is not None and self.matrix.ndim == 2:
            cancelled = np.linalg.norm(np.abs(self.center) @ np.abs(self.matrix))
            if cancelled < _SAFE_TO_CANCEL:
                return matrix, None, self._shift_for(self.center)
        if self.shift is None:
            return matrix, self.center, None
        return matrix, self.center, self.shift.astype(np.float32)

    @functools.cached_property
    def _float32_terms(self) -> tuple[Array, Array]:
        """A float32 centre spares float32 rows a float64 copy. What it rounds away joins the shift."""
        assert self.center is not None
        center = self.center.astype(np.float32)
        return center, self._shift_for(self.center - center)

    def _shift_for(self, offset: Array) -> Array:
        """The shift, where `offset` is not subtracted before the product."""
        shift = _product(offset, self.matrix)
        if self.shift is not None:
            shift = shift + self.shift
        return shift.astype(np.float32)

    def then(self, other: "Affine") -> "Affine":
        """The two maps as one."""
        shifts = [_product(offset, other.matrix) for offset in (self.shift, other.center) if offset is not None]
        if other.shift is not None:
            shifts.append(other.shift)
        if self.matrix.ndim < other.matrix.ndim:
            matrix = self.matrix[:, None] * other.matrix
        else:
            matrix = _product(self.matrix, other.matrix)
        if matrix.size > _MOST_FLOAT64_CELLS:
            matrix = matrix.astype(np.float32)
        return replace(self, matrix=matrix, shift=np.sum(shifts, axis=0) if shifts else None)


def _product(values: Array, matrix: Array) -> Array:
    result: Array = values * matrix if matrix.ndim == 1 else values @ matrix
    return result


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
        matrix[self.positions] = other.matrix
        center = np.zeros(self.width)
        if other.center is not None:
            center[self.positions] = other.center
        limits = other.limits and replace(other.limits, columns=self.positions[other.limits.columns])
        return Affine(matrix, center, other.shift, limits)


@dataclass(frozen=True)
class Squash:
    """arcsinh: linear near zero and logarithmic in the tails."""

    def __call__(self, features: Array) -> Array:
        return np.asarray(np.arcsinh(features))


@dataclass(frozen=True)
class Unit:
    """Rows scaled to length 1."""

    def __call__(self, features: Array) -> Array:
        return unit(features)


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
        sums = np.bincount(cells, features.data * weights, count * self.width)
        return sums.reshape(count, self.width).astype(np.float32)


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


@dataclass(frozen=True, eq=False)
class Chain:
    """One map after another."""

    steps: tuple[Map, ...]

    def __call__(self, features: Features) -> Features:
        for step in self.steps:
            features = step(features)
        return features


@dataclass(frozen=True, eq=False)
class Stack:
    """The outputs of several maps, side by side."""

    branches: tuple[Map, ...]

    def __call__(self, features: Features) -> Array:
        return np.hstack([branch(features) for branch in self.branches])


@dataclass(frozen=True, eq=False)
class Rescale:
    """Sparse features, each times its factor. The leading ones are centred first, and the result is still sparse."""

    factors: Array
    center: Array
    limits: Limits | None = None

    def __call__(self, features: Features) -> Features:
        from scipy import sparse

        lead = len(self.center)
        if lead:
            leading = dense(features[:, :lead])
            if self.limits is not None:
                leading = self.limits(leading)
            centred = sparse.csr_array(leading - self.center)
            features = sparse.hstack([centred, features[:, lead:]], format="csr")
        values = (features.data * self.factors[features.indices]).astype(np.float32)
        return sparse.csr_array((values, features.indices, features.indptr), features.shape)


def steps_of(map: Map) -> tuple[Map, ...]:
    return map.steps if isinstance(map, Chain) else (map,)


def chain(*maps: Map) -> Map:
    """The maps in order, with neighbouring linear steps multiplied into one matrix."""
    steps: list[Map] = []
    for step in (step for map in maps for step in steps_of(map)):
        while steps and isinstance(step, Affine) and _absorbs(steps[-1], step):
            step = steps.pop().then(step)  # type: ignore[attr-defined]
        steps.append(step)
    return steps[0] if len(steps) == 1 else Chain(tuple(steps))


def _absorbs(first: Map, second: Affine) -> bool:
    if isinstance(first, Columns):
        return second.matrix.ndim == 2 and first.width <= _WIDEST_TO_WIDEN
    return isinstance(first, Affine) and second.limits is None


def standardizer(features: Features, wanted: Array) -> Affine | Rescale:
    """Centre the leading, dense features, and give the `wanted` ones a variance of 1. A constant is only centred.

    Outliers count towards neither the mean nor the variance, and the map clips them softly.
    """
    leading = dense(features[:, : len(wanted)])
    center, deviations, limits = robust_moments(leading, wanted)
    varies = np.ptp(leading, axis=0) > 0
    factors = 1 / np.where(wanted & varies, deviations, 1)
    if not is_sparse(features):
        return Affine(factors, center, limits=limits)
    factors = np.pad(factors, (0, features.shape[1] - len(wanted)), constant_values=1)
    return Rescale(factors, center * wanted, limits)
