"""Wild cells, such as 999999 written for "unknown": finding them, and sparing a column's other cells their pull.

A cell is wild when a wide, empty gap parts it from the bulk of its column. A long but unbroken tail is not wild, and
a column without wild cells is treated exactly as if this module did not exist.
"""

from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array

GAP = 10.0  # a wild cell is this many times further from the median than any ordinary cell
MOST_STRAYS = 0.01  # the share of a column that may be wild with values of their own, like typing errors
MOST_CODES = 3  # more wild cells than that must repeat this few values, as codes for "unknown" do
MOST_WILD = 0.3  # past this share, they are a second kind of ordinary cell
FEWEST_ORDINARY = 10  # cells off the median; among fewer, wide gaps are common by chance
_GLANCE_ROWS = 512
_SOFTNESS = 0.25  # of a standard deviation: the largest float32 ends about one deviation past its limit


@dataclass(frozen=True, eq=False)
class Limits:
    """Pulls in the cells of some columns that lie outside [low, high]. Logarithms preserve their order."""

    columns: Array
    low: Array
    high: Array
    softness: Array

    def __call__(self, values: Array) -> Array:
        cells = values[:, self.columns].astype(np.float64)
        inside = cells.clip(self.low, self.high)
        excess = (cells - inside) / self.softness
        pulled = values.astype(np.result_type(values, np.float32))
        pulled[:, self.columns] = inside + self.softness * np.sign(excess) * np.log1p(np.log1p(np.abs(excess)))
        return pulled


def wild_cells(values: Array) -> dict[int, Array]:
    """For each column of (rows, columns) values that has wild cells, a mask of them. NaN is an empty cell."""
    if len(values) <= FEWEST_ORDINARY:
        return {}
    masks = {int(column): _wild_in(values[:, column].astype(np.float64)) for column in _suspects(values)}
    return {column: mask for column, mask in masks.items() if mask.any()}


def _suspects(values: Array) -> Array:
    """The columns worth sorting: those in which a sample is mostly near the median, compared with the furthest cell."""
    glance = values[:: max(1, len(values) // _GLANCE_ROWS)].astype(np.float64)
    present = np.count_nonzero(~np.isnan(glance), axis=0)
    median = np.sort(glance, axis=0)[present // 2, np.arange(values.shape[1])]  # NaN sorts last
    reach = np.maximum(np.fmax.reduce(values, axis=0) - median, median - np.fmin.reduce(values, axis=0))
    gaps = np.abs(glance - median)
    far = np.count_nonzero(gaps > reach / GAP, axis=0)
    near = np.count_nonzero((gaps > 0) & (gaps <= reach / GAP), axis=0)
    return np.flatnonzero((near > far / 2) & (far <= 1.5 * MOST_WILD * present))


def _wild_in(column: Array) -> Array:
    cells = column[~np.isnan(column)]
    median = np.median(cells)
    gaps = np.sort(np.abs(cells - median))
    varied = gaps[gaps > 0]  # in a column of mostly zeros, only the other cells tell what is ordinary
    for last in np.flatnonzero(varied[1:] > GAP * varied[:-1]):
        beyond = varied[last + 1 :]
        if last + 1 < max(len(beyond), FEWEST_ORDINARY) or len(beyond) > MOST_WILD * len(cells):
            continue
        if len(beyond) <= MOST_STRAYS * len(cells) or len(np.unique(beyond)) <= MOST_CODES:
            return np.asarray(np.abs(column - median) > varied[last])
    return np.zeros(len(column), bool)


def tame_means(values: Array) -> Array:
    """Each column's mean, without its empty and wild cells. It is 0 where there are no others."""
    counted = ~np.isnan(values)
    for column, wild in wild_cells(values).items():
        counted[wild, column] = False
    return np.asarray(values.sum(axis=0, where=counted, dtype=np.float64) / counted.sum(axis=0).clip(min=1))


def tame_moments(values: Array, among: Array | None = None) -> tuple[Array, Array, Limits | None]:
    """(means, standard deviations, limits) of finite columns. Wild cells are sought in the columns marked `among`."""
    means = values.mean(axis=0, dtype=np.float64)
    deviations = values.std(axis=0, dtype=np.float64)
    if among is not None and not among.any():
        return means, deviations, None
    ordinary = {
        column: values[~wild, column].astype(np.float64)
        for column, wild in wild_cells(values).items()
        if among is None or among[column]
    }
    if not ordinary:
        return means, deviations, None
    columns = np.array(list(ordinary))
    means[columns] = [cells.mean() for cells in ordinary.values()]
    deviations[columns] = [cells.std() for cells in ordinary.values()]
    margins = deviations[columns]  # later rows may lie a little outside those seen
    low = np.array([cells.min() for cells in ordinary.values()]) - margins
    high = np.array([cells.max() for cells in ordinary.values()]) + margins
    return means, deviations, Limits(columns, low, high, _SOFTNESS * margins)
