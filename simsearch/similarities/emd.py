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

from simsearch.arrays import Array
from simsearch.errors import SimsearchError
from simsearch.progress import note
from simsearch.protocols import Space
from simsearch.settings import setting
from simsearch.similarities.vectors import minus
from simsearch.tables.matrix import read_matrix

_MOST_GRID_BINS = 4096  # the costs are a square matrix of this side
_MOST_PIVOTS = 10_000_000


@dataclass(frozen=True, eq=False)
class EarthMover:
    """Minus the least work that turns one histogram into another: the mass moved, times how far it goes.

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
        if not self.costly and side >= 5 and side * side == items.shape[1]:
            note(f"emd puts the {side * side} bins on a line. If they are pixels, give --set grid={side}x{side}.")
        self._masses(items)
        return self if self.cost is None else replace(self, ground=self._costs)

    def pairwise(self, queries: Array, items: Array) -> Array:
        if not self.costly:
            return minus(faiss.pairwise_distances(self._cumulative(queries), self._cumulative(items), faiss.METRIC_L1))
        sources, targets = self._masses(queries), self._masses(items)
        work = (self._transport(source, target) for source in sources for target in targets)
        return minus(np.fromiter(work, np.float64).reshape(len(sources), len(targets)))

    def space(self) -> Space | None:
        """On a line, the distance is exactly the L1 distance between cumulative sums."""
        return None if self.costly else Space("l1", self._cumulative, self._cumulative, minus)

    def _cumulative(self, histograms: Array) -> Array:
        return self._masses(histograms).cumsum(axis=1).astype(np.float32)

    def _masses(self, histograms: Array) -> Array:
        masses = histograms.astype(np.float64)
        if self.costly and len(self._costs) != masses.shape[1]:
            raise SimsearchError(
                f"emd has {len(self._costs)} bins from {f'grid={self.grid}' if self.grid else self.cost}, but the rows "
                f"have {masses.shape[1]} features. Change that setting, or pick the bins with --columns."
            )
        if (masses < 0).any():
            row, column = np.argwhere(masses < 0)[0]
            raise SimsearchError(
                f"emd compares histograms, but a row has the negative mass {masses[row, column]:g} in feature "
                f"{column + 1} of {masses.shape[1]}. Pick the bins with --columns, or use manhattan for signed values."
            )
        masses[~masses.any(axis=1)] = 1
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    @functools.cached_property
    def _costs(self) -> Array:
        if self.grid is None:
            return _read_costs(Path(self.cost or "")) if self.ground is None else self.ground
        shape = [int(side) for side in self.grid.split("x")]
        if math.prod(shape) > _MOST_GRID_BINS:
            raise SimsearchError(f"grid={self.grid} has more than {_MOST_GRID_BINS:,} bins. Shrink the images first.")
        return np.asarray(np.sqrt(sum(np.subtract.outer(axis, axis).astype(float) ** 2 for axis in _axes(shape))))

    def _transport(self, source: Array, target: Array) -> float:
        from ot import emd

        if self.grid:  # under a metric, the mass that both have stays put, which leaves a far smaller problem
            source, target = source - target, target - source
        senders, receivers = source > 0, target > 0
        if not (senders.any() and receivers.any()):
            return 0.0
        costs = np.ascontiguousarray(self._costs[senders][:, receivers])
        plan = emd(source[senders], target[receivers], costs, _MOST_PIVOTS, center_dual=False, check_marginals=False)
        return float(np.vdot(plan, costs))


def _axes(shape: list[int]) -> Array:
    return np.indices(shape).reshape(len(shape), -1)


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
