"""From a similarity to the K that a rule uses: its width, and what is known of it."""

from dataclasses import replace
from typing import Literal

import numpy as np

from simsearch.arrays import Array, Features
from simsearch.protocols import Similarity
from simsearch.registry import name_of, registry
from simsearch.similarities.calls import adapt
from simsearch.similarities.landmarks import Decay, is_distance
from simsearch.similarities.vectors import Rbf

Scaling = Literal["none", "standard", "tamed", "weighted", "mixed"]


def make_kernel(similarity: Similarity, features: Features, sharpness: float | None, seed: int) -> Similarity:
    """The similarity adapted to the features. `sharpness` is the exponent of `rbf` or of a distance, at the mean."""
    if sharpness and isinstance(similarity, Rbf):
        similarity = replace(similarity, sharpness=sharpness)
    similarity = adapt(similarity, features, seed)
    if sharpness and is_distance(similarity):
        return Decay.fit(similarity, features, sharpness, np.random.default_rng(seed))
    return similarity


def is_psd(matrix: Array) -> bool:
    """Whether a similarity matrix is symmetric with no negative eigenvalue, up to float32 rounding."""
    matrix = matrix.astype(np.float64)
    rounding = 1e-6 * len(matrix) * np.abs(matrix).max()
    return bool(np.abs(matrix - matrix.T).max() <= rounding and np.linalg.eigvalsh(matrix)[0] >= -rounding)


def title(kernel: Similarity) -> str:
    return name_of(_core(kernel)) if registry().offer_of(_core(kernel)) else "learned"


def _core(kernel: Similarity) -> Similarity:
    """The similarity inside any wrappers."""
    return kernel if registry().offer_of(kernel) or not hasattr(kernel, "similarity") else _core(kernel.similarity)
