"""What a network's first layer sees.

A table's number comes squashed, and again as a few ramps between its quantiles, so that a threshold on it is easy to
learn (Gorishniy et al., 2022). Wide features are cut to their main directions. Sparse ones pass as they are.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.learners.mixing import whitener
from simsearch.learners.preparation import all_cosine, is_large
from simsearch.numeric.algebra import principal
from simsearch.numeric.arrays import Array, Features, is_sparse, thinned
from simsearch.protocols import Task

WIDE = 200  # features
_DIRECTIONS = 128
_DIRECTIONS_IF_LARGE = 96  # cutting a wide row to them is a quarter of a search's time
_WHITENING = 0.5  # in full, it would raise the noise to the size of the signal
_RAMPS = 8
_MOST_RAMPS = 400  # in all
_QUANTILE_ROWS = 8000
_NARROWEST_RAMP = 1e-6


def direction_count(task: Task) -> int:
    """How many directions wide features are cut to. An embedding's spectrum is too flat to spare any."""
    if is_large(task) and not all_cosine(task):
        return _DIRECTIONS_IF_LARGE
    return _DIRECTIONS


def fit(task: Task) -> tuple[dict[str, Any], Features]:
    """(the state for `prepare`, the features that it takes: wide ones come multiplied by the state's "basis")."""
    features = task.features
    if is_sparse(features):
        return {}, features
    if features.shape[1] > WIDE:
        mean, variances, directions = principal(features, direction_count(task))
        basis = whitener(mean, variances, directions, _WHITENING).matrix * np.sqrt(len(variances))
        basis = basis.astype(np.float32)
        return {"basis": basis}, features @ basis
    return _fit_ramps(features), features


def _fit_ramps(features: Array) -> dict[str, Any]:
    some = thinned(features, _QUANTILE_ROWS)
    graded = [column for column, cells in enumerate(some.T) if len(np.unique(cells)) > 2]
    count = min(_RAMPS, _MOST_RAMPS // max(len(graded), 1))
    edges = np.quantile(some[:, graded], np.linspace(0, 1, count + 1), axis=0) if graded else np.zeros((2, 0))
    lengths = np.diff(edges, axis=0)
    used = lengths > _NARROWEST_RAMP
    return {
        "ramp_columns": np.array(graded, int)[np.nonzero(used)[1]],
        "ramp_middles": (edges[:-1] + lengths / 2)[used].astype(np.float32),
        "ramp_slopes": (1 / lengths[used]).astype(np.float32),
    }


def prepare(features: Features, state: Mapping[str, Any]) -> Features:
    if "ramp_columns" not in state:
        return features
    ramps = (features[:, state["ramp_columns"]] - state["ramp_middles"]) * state["ramp_slopes"]
    return np.hstack([np.arcsinh(features), ramps.clip(-0.5, 0.5)])


def disturbed(batch: Features, noise: float, rng: np.random.Generator) -> Features:
    """A training batch with noise of that standard deviation added, or that share of its sparse values left out."""
    if not noise:
        return batch
    if is_sparse(batch):
        batch.data *= (rng.random(batch.nnz, np.float32) >= noise) / np.float32(1 - noise)
        batch.eliminate_zeros()
        return batch
    uniform: Array = rng.random(batch.shape, np.float32) - np.float32(0.5)  # thrice as quick to draw as normal noise
    return batch + uniform * np.float32(noise * np.sqrt(12))
