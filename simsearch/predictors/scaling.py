"""Ways to prepare numbers for a similarity, from leaving them alone to learning which of them matter."""

from typing import Literal

import numpy as np

from simsearch.errors import SimsearchError, listed
from simsearch.numeric.algebra import group_means
from simsearch.numeric.arrays import Array, is_sparse
from simsearch.predictors.feature_weights import learn_feature_weights
from simsearch.predictors.rows import LabelledRows
from simsearch.protocols import Similarity
from simsearch.similarities.landmarks import kernel_name
from simsearch.similarities.maps import Affine, Chain, Map, Rescale, chain, standardizer
from simsearch.similarities.scaling import tamed

Scaling = Literal["raw", "standard", "tamed", "weighted", "mixed"]

# The most features for the learned scalings. `mixed` learns their square.
_MOST_WEIGHTED = 1000
_MOST_MIXED = 128

# Beyond these sizes, the user's own units could overflow float32 in a kernel.
_SMALLEST_UNSCALED = 1e-4
_LARGEST_UNSCALED = 1e4


def scalings(rows: LabelledRows, similarity: Similarity, wanted: Scaling | None) -> list[Scaling]:
    """The scalings to try, the default first."""
    possible = _possible(rows)
    if wanted:
        if wanted not in possible:
            raise SimsearchError(
                f"scaling={wanted} does not apply to {kernel_name(similarity)!r} on these columns. "
                f"Choose from: {listed(possible)}."
            )
        return [wanted]
    if getattr(similarity, "gamma", None):  # a given gamma is meant for known units
        return possible[:1]
    if len(possible) > 1 and not _SMALLEST_UNSCALED < abs(rows.features).max() < _LARGEST_UNSCALED:
        possible.remove("raw")
    return possible


def _possible(rows: LabelledRows) -> list[Scaling]:
    if rows.scalable is None:
        return ["raw"]
    if is_sparse(rows.features):
        return ["standard", "raw"]
    possible: list[Scaling] = ["standard", "raw", "tamed"]
    if rows.features.shape[1] <= _MOST_WEIGHTED:
        possible.append("weighted")
    if rows.features.shape[1] <= _MOST_MIXED:
        possible.append("mixed")
    return possible


def fit_scaling(rows: LabelledRows, scaling: Scaling) -> Map:
    if rows.scalable is None:
        return Chain(())
    if scaling == "raw":
        return _clipping_outliers(rows, rows.scalable)
    if scaling == "standard":
        return standardizer(rows.features, rows.scalable)
    arcsinh = tamed(rows.features, rows.scalable, rows.seed)
    if scaling == "tamed":
        return arcsinh
    targets = rows.targets().values
    if rows.query_groups is not None:
        targets = targets - group_means(targets, rows.query_groups)[rows.query_groups]
    rng = np.random.default_rng(rows.seed)
    return chain(arcsinh, Affine(learn_feature_weights(arcsinh(rows.features), targets, scaling == "mixed", rng)))


def _clipping_outliers(rows: LabelledRows, scalable: Array) -> Map:
    standard = standardizer(rows.features, scalable)
    if standard.limits is None:
        return Chain(())
    ones = np.ones(rows.features.shape[1])
    if isinstance(standard, Rescale):
        return Rescale(ones, np.zeros_like(standard.center), standard.limits)
    return Affine(ones, limits=standard.limits)
