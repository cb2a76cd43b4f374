"""Outliers, such as 999999 written for "unknown": finding them, and keeping them out of a column's statistics.

A cell is an outlier when a wide, empty gap parts it from the bulk of its column. A long but unbroken tail has none, and
a column without outliers is treated exactly as if this module did not exist.
"""

from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array, thinned

_GAP = 10.0  # an outlier is this many times further from the median than any inlier
MOST_ISOLATED_SHARE = 0.01  # the share of a column that may be outliers with values of their own, like typing errors
_MOST_SENTINELS = 3  # more outliers than that must repeat this few values, as codes for "unknown" do
_MOST_OUTLYING_SHARE = 0.3  # past this share, they are a second mode
_FEWEST_INLIERS = 10  # cells off the median; among fewer, wide gaps are common by chance
_SAMPLE_ROWS = 512
_SOFTNESS = 0.25  # of a standard deviation: the largest float32 ends about one deviation past its limit


@dataclass(frozen=True, eq=False)
class Limits:
    """Softly clips the cells of some columns that lie outside [low, high]. Logarithms preserve their order."""

    columns: Array
    low: Array
    high: Array
    softness: Array

    def __call__(self, values: Array) -> Array:
        cells = values[:, self.columns].astype(np.float64)
        inside = cells.clip(self.low, self.high)
        excess = (cells - inside) / self.softness
        clipped = values.astype(np.result_type(values, np.float32))
        clipped[:, self.columns] = inside + self.softness * np.sign(excess) * np.log1p(np.log1p(np.abs(excess)))
        return clipped


def outlier_masks(values: Array) -> dict[int, Array]:
    """For each column of (rows, columns) values that has outliers, a mask of them. NaN is an empty cell."""
    if len(values) <= _FEWEST_INLIERS:
        return {}
    masks = {int(column): _outliers_in(values[:, column].astype(np.float64)) for column in _suspects(values)}
    return {column: mask for column, mask in masks.items() if mask.any()}


def _suspects(values: Array) -> Array:
    """The columns worth sorting: those in which a sample is mostly near the median, compared with the furthest cell."""
    sampled = thinned(values, _SAMPLE_ROWS).astype(np.float64)
    present = np.count_nonzero(~np.isnan(sampled), axis=0)
    median = np.sort(sampled, axis=0)[present // 2, np.arange(values.shape[1])]  # NaN sorts last
    reach = np.maximum(np.fmax.reduce(values, axis=0) - median, median - np.fmin.reduce(values, axis=0))
    gaps = np.abs(sampled - median)
    far = np.count_nonzero(gaps > reach / _GAP, axis=0)
    near = np.count_nonzero((gaps > 0) & (gaps <= reach / _GAP), axis=0)
    return np.flatnonzero((near > far / 2) & (far <= 1.5 * _MOST_OUTLYING_SHARE * present))


def _outliers_in(column: Array) -> Array:
    cells = column[~np.isnan(column)]
    median = np.median(cells)
    gaps = np.sort(np.abs(cells - median))
    varied = gaps[gaps > 0]  # in a column of mostly zeros, only the other cells tell what is ordinary
    for last in np.flatnonzero(varied[1:] > _GAP * varied[:-1]):
        beyond = varied[last + 1 :]
        if last + 1 < max(len(beyond), _FEWEST_INLIERS) or len(beyond) > _MOST_OUTLYING_SHARE * len(cells):
            continue
        if len(beyond) <= MOST_ISOLATED_SHARE * len(cells) or len(np.unique(beyond)) <= _MOST_SENTINELS:
            return np.asarray(np.abs(column - median) > varied[last])
    return np.zeros(len(column), bool)


def robust_means(values: Array) -> Array:
    """Each column's mean, without its empty cells and outliers. It is 0 where there are no others."""
    counted = ~np.isnan(values)
    for column, outlying in outlier_masks(values).items():
        counted[outlying, column] = False
    return np.asarray(values.sum(axis=0, where=counted, dtype=np.float64) / counted.sum(axis=0).clip(min=1))


def robust_moments(values: Array, among: Array | None = None) -> tuple[Array, Array, Limits | None]:
    """(means, standard deviations, limits) of finite columns. Outliers are sought in the columns marked `among`."""
    means = values.mean(axis=0, dtype=np.float64)
    deviations = values.std(axis=0, dtype=np.float64)
    if among is not None and not among.any():
        return means, deviations, None
    inliers = {
        column: values[~outlying, column].astype(np.float64)
        for column, outlying in outlier_masks(values).items()
        if among is None or among[column]
    }
    if not inliers:
        return means, deviations, None
    columns = np.array(list(inliers))
    means[columns] = [cells.mean() for cells in inliers.values()]
    deviations[columns] = [cells.std() for cells in inliers.values()]
    margins = deviations[columns]  # later rows may lie a little outside those seen
    low = np.array([cells.min() for cells in inliers.values()]) - margins
    high = np.array([cells.max() for cells in inliers.values()]) + margins
    return means, deviations, Limits(columns, low, high, _SOFTNESS * margins)
