"""The linear model on landmark similarities Ψ.

It minimises Σ dist(Ψα + b, [low, high])² + ridge · αᵀ|K|α, where K is the landmarks' own similarity matrix. By the
choice of intervals that is ridge regression, the squared hinge, the squared ε-insensitive loss or an ordinal margin.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from simsearch.arrays import Array, blocks
from simsearch.predictors.tasks import Targets

_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """What all ridges share. `design` is Ψ less its means."""

    design: Array
    means: Array | None
    gram: Array
    penalty: Array
    targets: Targets

    @classmethod
    def of(cls, design: Array, among: Array, targets: Targets, bias: bool, groups: Array | None) -> "LeastSquares":
        """`design` is overwritten. Each of `groups` has its own bias, so only differences within it are fitted."""
        means = design.mean(axis=0, dtype=np.float64).astype(np.float32) if bias else None
        if means is not None:
            design -= means
        if groups is not None:
            design -= group_means(design, groups)
        gram = np.zeros((design.shape[1],) * 2, order="F")
        for block in blocks(len(design), _BLOCK):
            gram = linalg.blas.dsyrk(1.0, design[block].astype(np.float64).T, 1.0, gram, overwrite_c=True)
        gram += np.triu(gram, 1).T
        # Ψ is float32: directions weaker than this are rounding.
        gram[np.diag_indices_from(gram)] += 1e-11 * np.trace(gram) or 1
        return cls(design, means, gram, _penalty(among), targets)

    def solve(self, ridge: float, most: int | None, rounds: int) -> tuple[Array, Array, Array]:
        """Return (the landmarks used, their weights, the bias).

        Each round refits to the costless scores nearest the present ones, with Nesterov's momentum. Every round lowers
        a bound on the loss, and all share one factorisation.
        """
        system, design, values = self.gram + ridge * self.penalty, self.design, self.targets.values
        used = np.arange(len(system))
        if most is not None and most < len(used):
            used = _greedy(system, _correlate(design, values - self._level(values)), most)
            system, design = system[np.ix_(used, used)], design[:, used]
        factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
        scale = float(np.abs(values - self._level(values)).max()) or 1.0  # keeps float32 in range
        before = values
        for done in range(1 + rounds * (self.targets.low is not None)):
            level = self._level(values)
            weights = linalg.cho_solve(factor, _correlate(design, (values - level) / scale), check_finite=False)
            scores = (design @ weights.astype(np.float32)).astype(np.float64) * scale + level
            values, before = self.targets.nearest(scores + done / (done + 3) * (scores - before)), scores
        weights *= scale
        return used, weights, level if self.means is None else level - self.means[used] @ weights

    def _level(self, values: Array) -> Array:
        return np.asarray(values.mean(axis=0) * (self.means is not None))


def group_means(values: Array, groups: Array) -> Array:
    """For each row, the mean of its group."""
    shares = (1 / np.bincount(groups)[groups]).astype(values.dtype)
    return np.asarray((sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ values)[groups])


def _correlate(design: Array, values: Array) -> Array:
    """Ψᵀ values. Short float32 sums, added up in float64, lose little."""
    size = np.abs(values).max() or 1.0
    values = (values / size).astype(np.float32).T
    total = sum((values[:, block] @ design[block]).astype(np.float64) for block in blocks(len(design), 256))
    return np.asarray(total * size).T


def _penalty(among: Array) -> Array:
    """|K|: the matrix with its eigenvalues made positive, scaled so that a ridge means the same for any K.

    For a positive semi-definite K, αᵀKα is the squared norm that a kernel machine penalises.
    """
    matrix = (among.astype(np.float64) + among.T) / 2
    floor = 1e-5 * (np.abs(matrix).max() or 1) * np.eye(len(matrix))
    try:
        linalg.cholesky(matrix + floor, check_finite=False)
    except linalg.LinAlgError:
        negative, vectors = linalg.eigh(matrix, driver="evd")
        vectors = vectors[:, negative < 0] * np.sqrt(-2 * negative[negative < 0])
        matrix += vectors @ vectors.T
    matrix += 2 * floor
    return np.asarray(matrix * max(matrix.diagonal().mean() - matrix.mean(), floor[0, 0]))


def _greedy(system: Array, correlations: Array, most: int) -> Array:
    """Forward selection: add the landmark that lowers the loss most once all weights are refitted."""
    left, factor, used = system.diagonal().copy(), np.zeros((most, len(system))), np.zeros(len(system), bool)
    correlations = correlations / (np.abs(correlations).max() or 1)
    for step in range(most):
        best = np.where(used, -1, np.square(correlations).sum(axis=1) / left).argmax()
        factor[step] = (system[best] - factor[:step, best] @ factor[:step]) / np.sqrt(left[best])
        correlations -= np.outer(factor[step], correlations[best] / np.sqrt(left[best]))
        left, used[best] = np.maximum(left - factor[step] ** 2, 1e-14 * system.diagonal()), True
    return np.flatnonzero(used)
