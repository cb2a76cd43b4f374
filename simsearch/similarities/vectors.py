"""Similarities between vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import faiss
import numpy as np

from simsearch.numeric.arrays import Array, Features, dense, is_sparse, unit
from simsearch.numeric.outliers import robust_moments
from simsearch.protocols import Space
from simsearch.registry.settings import setting

LEAST_EXPONENT = -30.0  # products of smaller values are denormal, which is very slow
_CENTER_ROWS = 9  # whose median is near enough to the middle, and safe from an outlier


def minus_root(squares: Array) -> Array:
    """FAISS's squared distances as scores. Subtracting from zero avoids a score of -0."""
    roots: Array = np.sqrt(np.abs(squares))  # rounding can leave a square just below zero
    return 0.0 - roots


def minus(distances: Array) -> Array:
    return 0 - distances


def same(values: Array) -> Array:
    return values


def squared_lengths(features: Features) -> Array:
    if is_sparse(features):
        return np.asarray((features * features).sum(axis=1))
    return np.asarray(np.einsum("ij,ij->i", features, features))


def products(queries: Features, items: Features) -> Array:
    if is_sparse(items):  # SciPy converts the transposed side, so let that be the queries, which are few
        return dense(items @ queries.T).T
    return dense(queries @ items.T)


def squared_distances(queries: Features, items: Features) -> Array:
    """In float64, and about the items' middle, since |u|² + |v|² − 2u·v cancels badly far from the origin."""
    queries = queries.astype(np.float64)
    items = items.astype(np.float64)
    if not is_sparse(items) and len(items):
        some = np.sort(items[:: 1 + len(items) // _CENTER_ROWS], axis=0)
        center = some[len(some) // 2]
        queries = queries - center
        items = items - center
    squares = squared_lengths(queries)[:, None] + squared_lengths(items) - 2 * products(queries, items)
    return np.asarray(np.maximum(squares, 0))


def _variance_and_mean_square(items: Features) -> tuple[float, float]:
    """(the total variance, the mean squared length). Outliers do not count."""
    if is_sparse(items):
        mean_square = squared_lengths(items).mean()
        return float(mean_square - np.square(items.mean(axis=0)).sum()), float(mean_square)
    means, deviations, _ = robust_moments(items)
    return float(np.square(deviations).sum()), float(np.sum(means**2 + deviations**2))


def _as_float32(features: Array) -> Array:
    return features.astype(np.float32, copy=False)


class _OnVectors:
    accepts = "vector"
    standardize = True
    sparse = True


@dataclass(frozen=True, eq=False)
class _Centred(_OnVectors):
    """A distance whose vectors are centred before they are cut to float32."""

    center: Array | None = None

    def adapt(self, items: Features) -> Self:
        if is_sparse(items):
            return self
        return replace(self, center=robust_moments(items)[0])

    def _embed(self, features: Array) -> Array:
        if self.center is None:
            return _as_float32(features)
        return _as_float32(features - self.center)


@dataclass(frozen=True, eq=False)
class Euclidean(_Centred):
    """Minus the straight-line distance."""

    distance = True

    def pairwise(self, queries: Features, items: Features) -> Array:
        return minus_root(squared_distances(queries, items))

    def space(self) -> Space:
        return Space("l2", self._embed, self._embed, minus_root)


@dataclass(frozen=True, eq=False)
class Manhattan(_Centred):
    """Minus the sum of absolute differences."""

    distance = True
    sparse = False

    def pairwise(self, queries: Array, items: Array) -> Array:
        return minus(faiss.pairwise_distances(self._embed(queries), self._embed(items), faiss.METRIC_L1))

    def space(self) -> Space:
        return Space("l1", self._embed, self._embed, minus)


@dataclass(frozen=True, eq=False)
class Rbf(_Centred):
    """The Gaussian kernel, exp(-gamma · squared distance)."""

    gamma: float | None = setting(None, "the kernel's rate; by default, sharpness / mean squared distance", above=0)
    sharpness: float = setting(2.0, "the rate relative to the data's spread, when gamma is not given", above=0)

    def adapt(self, items: Features) -> Self:
        squared_distance = 2 * _variance_and_mean_square(items)[0] or 1  # the mean, between two items
        return replace(super().adapt(items), gamma=self.gamma or self.sharpness / squared_distance)

    def pairwise(self, queries: Features, items: Features) -> Array:
        return self._decay(squared_distances(queries, items))

    def against(self, items: Features) -> Callable[[Features], Array]:
        """The whole exponent as one float32 product: [u, |u|², 1] · gamma [2v, −1, −|v|²]."""
        if is_sparse(items):
            return lambda queries: self.pairwise(queries, items)
        points = self._embed(items)
        terms = np.column_stack([2 * points, -np.ones(len(points)), -squared_lengths(points)])
        right = np.ascontiguousarray(terms.T * (self.gamma or 1), np.float32)

        def score(queries: Array) -> Array:
            left = np.ones((len(queries), len(right)), np.float32)
            left[:, :-2] = self._embed(queries)
            left[:, -2] = squared_lengths(left[:, :-2])
            exponents: Array = left @ right
            exponents.clip(LEAST_EXPONENT, 0, out=exponents)
            return np.asarray(np.exp(exponents, out=exponents))

        return score

    def space(self) -> Space:
        return Space("l2", self._embed, self._embed, self._decay)

    def _decay(self, squares: Array) -> Array:
        return np.asarray(np.exp(-(self.gamma or 1) * squares.astype(np.float64)))


@dataclass(frozen=True)
class Dot(_OnVectors):
    """The inner product."""

    def pairwise(self, queries: Features, items: Features) -> Array:
        return products(queries, items)

    def space(self) -> Space:
        return Space("ip", _as_float32, _as_float32, same)


@dataclass(frozen=True)
class Cosine(_OnVectors):
    """The cosine of the angle between two vectors. A vector of zeros scores 0 with everything."""

    def pairwise(self, queries: Features, items: Features) -> Array:
        lengths = np.outer(np.sqrt(squared_lengths(queries)), np.sqrt(squared_lengths(items)))
        return np.asarray(products(queries, items) / np.where(lengths > 0, lengths, 1))

    def space(self) -> Space:
        return Space("ip", self._embed, self._embed, same)

    def _embed(self, features: Array) -> Array:
        return _as_float32(unit(features))


@dataclass(frozen=True)
class Sigmoid(_OnVectors):
    """tanh(gamma · inner product + offset). It is not positive semi-definite."""

    gamma: float | None = setting(None, "the slope; by default, 1 / mean squared length", above=0)
    offset: float = setting(0.0, "added before tanh")

    def adapt(self, items: Features) -> Self:
        mean_square = _variance_and_mean_square(items)[1] or 1
        return replace(self, gamma=self.gamma or 1 / mean_square)

    def pairwise(self, queries: Features, items: Features) -> Array:
        return self._squash(products(queries, items))

    def space(self) -> Space:
        return Space("ip", _as_float32, _as_float32, self._squash)

    def _squash(self, values: Array) -> Array:
        return np.asarray(np.tanh((self.gamma or 1) * values.astype(np.float64) + self.offset))
