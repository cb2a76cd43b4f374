"""The linear algebra that training needs. Spectra are taken in float64, with tolerances relative to the largest.

SciPy is imported where it is used, because a stored learner's module, and so this one, is loaded to answer a query.
"""

import numpy as np

from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, blocks, sample, thinned

_SPECTRUM_ROWS = 8000
_NOISE = 1e-7  # of the largest eigenvalue: below this, float32 data holds only rounding
_LARGEST_EXACT = 1024  # features; a full float64 spectrum of more takes seconds
_SPARE_DIRECTIONS = 16  # subspace iteration gets its last few directions wrong
_COLUMNS_AT_ONCE = 36  # their product with a million rows takes 144 MB
_PSD_ROUNDING = 1e-6  # of the largest value, for each row: what float32 similarities lose


def is_psd(matrix: Array) -> bool:
    """Whether a similarity matrix is symmetric with no negative eigenvalue, up to float32 rounding."""
    matrix = matrix.astype(np.float64)
    rounding = _PSD_ROUNDING * len(matrix) * np.abs(matrix).max()
    return bool(np.abs(matrix - matrix.T).max() <= rounding and np.linalg.eigvalsh(matrix)[0] >= -rounding)


def psd_root(matrix: Array) -> Array:
    """L with LᵀL the nearest positive semi-definite matrix: A = V Λ Vᵀ gives L = Λ₊^½ Vᵀ, without its zero rows."""
    values, vectors = np.linalg.eigh((matrix + matrix.T).astype(np.float64) / 2)
    large = values > max(values[-1], 0) * len(values) * np.finfo(np.float64).eps
    if not large.any():
        return np.zeros((1, len(values)))
    return np.asarray((vectors[:, large] * np.sqrt(values[large])).T[::-1])


def bilinear_factors(matrix: Array) -> tuple[Array, Array]:
    """(Q, R) with A = Q Rᵀ: A = U Σ Vᵀ gives U Σ^½ and V Σ^½."""
    left, values, right = np.linalg.svd(matrix.astype(np.float64))
    rank = max(1, int((values > values[0] * 1e-10).sum()))
    return left[:, :rank] * np.sqrt(values[:rank]), right[:rank].T * np.sqrt(values[:rank])


def spectrum(covariance: Array, most: int) -> tuple[Array, Array]:
    """The leading (eigenvalues, eigenvectors as columns), at most `most`, and at least one."""
    from scipy import linalg

    size = len(covariance)
    if size > max(2 * most, _LARGEST_EXACT):  # subspace iteration
        small = covariance.astype(np.float32)
        basis = np.random.default_rng(0).standard_normal((size, most + _SPARE_DIRECTIONS), dtype=np.float32)
        for _ in range(2):
            basis = linalg.qr(small @ basis, mode="economic", check_finite=False)[0]
        values, vectors = spectrum(basis.T @ small @ basis, most)
        return values, basis @ vectors
    precision = np.float64 if size <= _LARGEST_EXACT else np.float32
    values, vectors = linalg.eigh(covariance.astype(precision), driver="evd")
    rank = max(1, min(most, int((values > values[-1] * _NOISE).sum())))
    return np.maximum(values[::-1][:rank], 1e-30).astype(np.float64), vectors[:, ::-1][:, :rank]


def gram_factor(matrix: Features, rank: int, seed: int) -> Array:
    """Z with at most `rank` columns and Z Zᵀ ≈ AᵀA, by randomised subspace iteration (Halko et al., 2011).

    A is sparse and AᵀA is never formed, so the work grows with A's entries, however long a row is.
    """
    from scipy import linalg

    def product(basis: Array) -> Array:
        def of_some(columns: slice) -> Array:
            return np.asarray(matrix.T @ (matrix @ basis[:, columns]))

        return np.hstack(parallel.run(of_some, blocks(basis.shape[1], _COLUMNS_AT_ONCE)))

    width = min(rank + _SPARE_DIRECTIONS, matrix.shape[1])
    basis = np.random.default_rng(seed).standard_normal((matrix.shape[1], width), dtype=np.float32)
    for _ in range(2):
        basis = linalg.qr(product(basis), mode="economic", check_finite=False)[0]
    image = product(basis)
    values, vectors = spectrum(basis.T @ image, rank)
    return np.asarray(image @ (vectors / np.sqrt(values)).astype(np.float32))  # Nyström's form gains an iteration


def moments(features: Array) -> tuple[Array, Array]:
    """(mean, covariance), from float32 products summed in float64."""
    mean = features.mean(axis=0, dtype=np.float64)

    def product(block: slice) -> Array:
        centred = features[block] - mean.astype(np.float32)
        return np.asarray(centred.T @ centred)

    total = np.zeros((len(mean), len(mean)))
    parts = list(blocks(len(features), 2048))
    for group in blocks(len(parts), parallel.thread_count()):
        for part in parallel.run(product, parts[group]):
            total += part
    return mean, total / len(features)


def group_means(values: Features, groups: Array) -> Features:
    """The mean row of each group. The groups are numbered from 0, with no gaps."""
    from scipy import sparse

    shares = (1 / np.bincount(groups)[groups]).astype(values.dtype)
    return sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ values


def principal(features: Array, most: int) -> tuple[Array, Array, Array]:
    """(mean, variances, directions) of a sample of the rows."""
    mean, covariance = moments(features[sample(len(features), _SPECTRUM_ROWS, np.random.default_rng(0))])
    return mean, *spectrum(covariance, most)


def spread(vectors: Array) -> float:
    """The root of the total variance, or 1 where there is none."""
    some = thinned(vectors, _SPECTRUM_ROWS)
    return float(np.sqrt(some.var(axis=0, dtype=np.float64).sum())) or 1.0


def ridge(covariance: Array, cross: Array, penalty: float) -> Array:
    """Solve (C + λI) W = cross, with λ relative to the mean variance. A singular float32 C gets a larger λ."""
    from scipy import linalg

    scale = np.trace(covariance) / len(covariance) or 1
    while True:
        shifted = covariance.astype(np.float64)
        shifted.flat[:: len(shifted) + 1] += penalty * scale
        try:
            return np.asarray(linalg.cho_solve(linalg.cho_factor(shifted, overwrite_a=True), cross))
        except linalg.LinAlgError:
            penalty *= 10
