"""Standard errors and confidence intervals of means over held-out rows."""

from collections.abc import Mapping

import numpy as np

from simsearch.numeric.arrays import Array, standard_error

Z_95 = 1.96


def clustered_error(values: Array, groups: Array | None) -> float:
    """The cluster-robust standard error of a mean: the rows of a group err together, and count as one observation."""
    if groups is None:
        return standard_error(values)
    members = np.unique(groups, return_inverse=True)[1]
    deviations = np.bincount(members, values - values.mean())
    return standard_error(deviations * len(deviations) / len(values))


def gain_margins(plain: Mapping[str, Array], learned: Mapping[str, Array], groups: Array | None) -> dict[str, float]:
    """For each measure that both sides have a value of for every query or pair, the margin of their difference."""
    shared = [name for name in learned if name in plain]
    return {name: margin(name, np.subtract(learned[name], plain[name], dtype=float), groups) for name in shared}


def margin(measure: str, values: Array, groups: Array | None) -> float:
    """The half-width of a 95% interval."""
    return Z_95 * error_of(measure, values, groups)


def error_of(measure: str, values: Array, groups: Array | None) -> float:
    """The standard error of a measure, from its value for each query or pair."""
    error = clustered_error(values, groups)
    if measure == "auc":
        return 2 * error  # each pair counts on one side only (DeLong)
    return error
