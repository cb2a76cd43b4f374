"""The linear model on landmark similarities Ψ.

It minimises Σ dist(Ψα + b, [low, high])² + ridge · αᵀ|K|α, where K is the landmarks' own similarity matrix. By the
choice of intervals that is ridge regression, the squared hinge, the squared ε-insensitive loss or an ordinal margin.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from simsearch.numeric.algebra import group_means
from simsearch.numeric.arrays import Array, blocks
from simsearch.predictors.tasks import Targets

_GRAM_ROWS = 2048  # rows widened to float64 at a time
_SUM_ROWS = 256  # rows summed in float32 before the sum moves to float64
_ROUNDING = 1e-11  # of the Gram matrix's trace. Ψ is float32, so weaker directions are rounding
_EIGENVALUE_FLOOR = 1e-5  # of the largest similarity. It keeps the penalty positive definite
_LEAST_RESIDUAL = 1e-14  # of a landmark's own squared length, where others already span it


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """What all ridges share. `design` is Ψ less its means."""

    design: Array
    means: Array | None
    gram: Array
    penalty: Array
    targets: Targets

    @classmethod
    def of(cls, design: Array, landmark_kernel: Array, targets: Targets, bias: bool, groups: Array | None) -> Self:
        """`design` is overwritten. Each of `groups` has its own bias, so only differences within it are fitted."""
        means = None
        if bias:
            means = design.mean(axis=0, dtype=np.float64).astype(np.float32)
            design -= means
        if groups is not None:
            design -= group_means(design, groups)[groups]
        return cls(design, means, _gram(design), _penalty(landmark_kernel), targets)

    def solve(self, ridge: float, most: int | None, iterations: int) -> tuple[Array, Array, Array]:
        """Return (the landmarks used, their weights, the bias).

        By majorisation-minimisation with Nesterov's momentum: each iteration refits to the nearest scores that have no
        loss. All iterations share one factorisation.
        """
        system = self.gram + ridge * self.penalty
        design = self.design
        values = self.targets.values
        used = np.arange(len(system))
        if most is not None and most < len(used):
            used = _forward_selection(system, _correlate(design, values - self._intercept(values)), most)
            system = system[np.ix_(used, used)]
            design = design[:, used]
        factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
        scale = float(np.abs(values - self._intercept(values)).max()) or 1.0  # keeps float32 in range
        if self.targets.low is None:  # plain ridge regression is solved at once
            iterations = 0
        previous = values
        for done in range(1 + iterations):
            intercept = self._intercept(values)
            correlations = _correlate(design, (values - intercept) / scale)
            weights = linalg.cho_solve(factor, correlations, check_finite=False)
            scores = (design @ weights.astype(np.float32)).astype(np.float64) * scale + intercept
            momentum = done / (done + 3)
            values = self.targets.nearest(scores + momentum * (scores - previous))
            previous = scores
        weights *= scale
        if self.means is None:
            return used, weights, intercept
        return used, weights, intercept - self.means[used] @ weights

    def _intercept(self, values: Array) -> Array:
        """Of the centred design."""
        if self.means is None:
            return np.zeros(values.shape[1])
        return np.asarray(values.mean(axis=0))


def _gram(design: Array) -> Array:
    """ΨᵀΨ in float64."""
    width = design.shape[1]
    gram: Array = np.zeros((width, width), order="F")
    for block in blocks(len(design), _GRAM_ROWS):
        rows = design[block].astype(np.float64)
        gram = linalg.blas.dsyrk(1.0, rows.T, 1.0, gram, overwrite_c=True)
    gram += np.triu(gram, 1).T
    gram[np.diag_indices_from(gram)] += _ROUNDING * np.trace(gram) or 1
    return gram


def _correlate(design: Array, values: Array) -> Array:
    """Ψᵀ values. Short float32 sums, added up in float64, lose little."""
    size = np.abs(values).max() or 1.0
    values = (values / size).astype(np.float32).T
    total = np.zeros((len(values), design.shape[1]))
    for block in blocks(len(design), _SUM_ROWS):
        total += values[:, block] @ design[block]
    return np.asarray(total * size).T


def _penalty(landmark_kernel: Array) -> Array:
    """|K|: the matrix with its eigenvalues made positive, scaled so that a ridge means the same for any K.

    For a positive semi-definite K, αᵀKα is the squared norm that a kernel machine penalises.
    """
    matrix = (landmark_kernel.astype(np.float64) + landmark_kernel.T) / 2
    floor = _EIGENVALUE_FLOOR * (np.abs(matrix).max() or 1) * np.eye(len(matrix))
    try:
        linalg.cholesky(matrix + floor, check_finite=False)
    except linalg.LinAlgError:
        values, vectors = linalg.eigh(matrix, driver="evd")
        negative = values < 0
        flips = vectors[:, negative] * np.sqrt(-2 * values[negative])
        matrix += flips @ flips.T
    matrix += 2 * floor
    variance = matrix.diagonal().mean() - matrix.mean()
    return np.asarray(matrix * max(variance, floor[0, 0]))


def _forward_selection(system: Array, correlations: Array, most: int) -> Array:
    """Greedily add the landmark that lowers the loss most once all weights are refitted."""
    residuals = system.diagonal().copy()
    factor = np.zeros((most, len(system)))  # the Cholesky factor, one row for each landmark added
    used = np.zeros(len(system), bool)
    correlations = correlations / (np.abs(correlations).max() or 1)
    for step in range(most):
        gains = np.square(correlations).sum(axis=1) / residuals
        best = np.where(used, -1, gains).argmax()
        pivot = np.sqrt(residuals[best])
        factor[step] = (system[best] - factor[:step, best] @ factor[:step]) / pivot
        correlations -= np.outer(factor[step], correlations[best] / pivot)
        residuals = np.maximum(residuals - factor[step] ** 2, _LEAST_RESIDUAL * system.diagonal())
        used[best] = True
    return np.flatnonzero(used)
