"""The earth mover's distance between histograms."""

import csv
import functools
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import faiss
import numpy as np

from simsearch.errors import SimsearchError, option
from simsearch.numeric.arrays import Array
from simsearch.progress import note
from simsearch.protocols import Space
from simsearch.registry.settings import setting
from simsearch.similarities.vectors import minus
from simsearch.tables.formats.matrix import read_matrix

_MOST_GRID_BINS = 4096  # the costs are a square matrix of this side
_MOST_PIVOTS = 10_000_000  # the solver's own limit stops short of the optimum on large grids
_SMALLEST_PICTURE = 5  # from 5 x 5 on, a square number of bins is likely to be pixels


@dataclass(frozen=True, eq=False)
class EarthMover:
    """Minus the least cost that turns one histogram into another: the mass moved, times how far it goes.

    Each row is scaled to a total mass of 1, and a row of zeros counts as uniform. The bins are the columns, in order:
    one step apart on a line, unless `grid` or `cost` says otherwise.
    """

    accepts = "vector"
    distance = True
    grid: str | None = setting(None, "the bins are the pixels of an image of this shape, row by row, such as 8x8")
    cost: str | None = setting(None, "a .npy or header-less CSV file: the cost of moving from each bin to each other")
    ground: Array | None = None
    """What the `cost` file held, so that a stored model does not need the file."""

    def __post_init__(self) -> None:
        if self.grid is not None and self.cost is not None:
            raise SimsearchError("emd takes either grid or cost, not both. Leave one out.")
        if self.grid is not None and not re.fullmatch(r"[1-9]\d*(x[1-9]\d*)*", self.grid):
            raise SimsearchError(f"The setting grid cannot be {self.grid!r}: it takes ROWSxCOLUMNS, such as 8x8.")

    @property
    def costly(self) -> bool:
        """Whether each pair is a transport problem of its own, so that landmarks should be few."""
        return self.grid is not None or self.cost is not None or self.ground is not None

    def adapt(self, items: Array) -> Self:
        side = math.isqrt(items.shape[1])
        if not self.costly and side >= _SMALLEST_PICTURE and side * side == items.shape[1]:
            advice = option("--set", {"grid": f"{side}x{side}"})
            note(f"emd puts the {side * side} bins on a line. If they are pixels, give {advice}.")
        self._check_histograms(items)
        if self.cost is None:
            return self
        return replace(self, ground=self._costs)

    def pairwise(self, queries: Array, items: Array) -> Array:
        if not self.costly:
            sums = self._cumulative(queries), self._cumulative(items)
            return minus(faiss.pairwise_distances(*sums, faiss.METRIC_L1))
        sources = self._masses(queries)
        targets = self._masses(items)
        costs = (self._transport(source, target) for source in sources for target in targets)
        return minus(np.fromiter(costs, np.float64).reshape(len(sources), len(targets)))

    def space(self) -> Space | None:
        """On a line, the distance is exactly the L1 distance between cumulative sums."""
        if self.costly:
            return None
        return Space("l1", self._cumulative, self._cumulative, minus)

    def _cumulative(self, histograms: Array) -> Array:
        return self._masses(histograms).cumsum(axis=1).astype(np.float32)

    def _masses(self, histograms: Array) -> Array:
        self._check_histograms(histograms)
        masses = histograms.astype(np.float64)
        masses[~masses.any(axis=1)] = 1
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    def _check_histograms(self, histograms: Array) -> None:
        bins = histograms.shape[1]
        if self.costly and len(self._costs) != bins:
            source = self.cost or f"grid={self.grid}"
            raise SimsearchError(
                f"emd has {len(self._costs)} bins from {source}, but the rows have {bins} features. "
                f"Change that setting, or pick the bins with {option('--columns')}."
            )
        if (histograms < 0).any():
            row, column = np.argwhere(histograms < 0)[0]
            raise SimsearchError(
                f"emd compares histograms, but a row has the negative mass {histograms[row, column]:g} "
                f"in feature {column + 1} of {bins}. "
                f"Pick the bins with {option('--columns')}, or use manhattan for signed values."
            )

    @functools.cached_property
    def _costs(self) -> Array:
        if self.grid is not None:
            return _grid_costs(self.grid)
        if self.ground is not None:
            return self.ground
        return _read_costs(Path(self.cost or ""))

    def _transport(self, source: Array, target: Array) -> float:
        from ot import emd

        if self.grid:  # under a metric, the mass that both have stays put, which leaves a far smaller problem
            source = source - target
            target = -source
        senders = source > 0
        receivers = target > 0
        if not (senders.any() and receivers.any()):
            return 0.0
        costs = np.ascontiguousarray(self._costs[senders][:, receivers])
        plan = emd(source[senders], target[receivers], costs, _MOST_PIVOTS, center_dual=False, check_marginals=False)
        return float(np.vdot(plan, costs))


def _grid_costs(grid: str) -> Array:
    """The Euclidean distance between every two pixels."""
    shape = [int(side) for side in grid.split("x")]
    if math.prod(shape) > _MOST_GRID_BINS:
        raise SimsearchError(f"grid={grid} has more than {_MOST_GRID_BINS:,} bins. Shrink the images first.")
    axes = np.indices(shape, dtype=np.float64).reshape(len(shape), -1)
    return np.asarray(np.sqrt(sum(np.subtract.outer(axis, axis) ** 2 for axis in axes)))


def _read_costs(path: Path) -> Array:
    try:
        costs = read_matrix(path)
    except (OSError, ValueError, TypeError, EOFError, csv.Error) as error:
        raise SimsearchError(
            f"The cost file {path} cannot be read ({error}). Give a .npy file, or a CSV of numbers with no header."
        ) from None
    if costs.ndim != 2 or len(costs) != costs.shape[1] or not (np.isfinite(costs) & (costs >= 0)).all():
        raise SimsearchError(
            f"The cost file {path} holds an array of shape {costs.shape}. "
            "It must be square, with a row for each bin, and every cost must be finite and not negative."
        )
    return costs
