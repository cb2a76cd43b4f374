"""What is known of the kernel K that a rule uses."""

import numpy as np

from simsearch.numeric.arrays import Array
from simsearch.protocols import Similarity
from simsearch.registry.lookup import name_of, registry
from simsearch.similarities.landmarks import Wrapping

_ROUNDING = 1e-6  # of the largest value, for each row: what float32 similarities lose


def is_psd(matrix: Array) -> bool:
    """Whether a similarity matrix is symmetric with no negative eigenvalue, up to float32 rounding."""
    matrix = matrix.astype(np.float64)
    rounding = _ROUNDING * len(matrix) * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > rounding:
        return False
    return bool(np.linalg.eigvalsh(matrix)[0] >= -rounding)


def title(kernel: Similarity) -> str:
    """The name of the similarity inside any wrappers, or "learned" for a collection's."""
    while isinstance(kernel, Wrapping):
        kernel = kernel.similarity
    if registry().offer_of(kernel) is None:
        return "learned"
    return name_of(kernel)
