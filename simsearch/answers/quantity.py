"""A number for each row: k-NN regression, with a prediction interval."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simsearch.answers.kind import MILD, Answers, Figures, LabelKind, score_gap, softmax_weights
from simsearch.answers.labels import as_values
from simsearch.answers.neighbors import HeldOut, Neighborhoods
from simsearch.numeric.arrays import Array
from simsearch.numeric.statistics import margin

_COVERAGE = 0.9
_Z_90 = 1.645  # the standard deviations within which 90% of a normal variable lies
_SPREAD_NEIGHBORS = 20  # the spread of ten values is too noisy to set a width by
_MIN_SPREAD = 0.25  # as a share of the mean spread
_MIN_CALIBRATION_ROWS = 19  # with fewer, no row lies beyond the 5% at either end


@dataclass(frozen=True, eq=False)
class Quantity(LabelKind):
    """The weighted mean of the k nearest items' values.

    The interval is a normalised split conformal one (Lei et al., JASA 2018): it extends so many local spreads each
    way that 5% of the held-out rows fell off either end.
    """

    name = "regress"
    description = "a quantity"
    numeric = True

    least_spread: float = 0.0
    """Added to every spread, since neighbours can agree by accident."""
    below: float = _Z_90
    above: float = _Z_90
    never_negative: bool = False
    conformal: bool = False
    """Whether enough rows were held out to calibrate `below` and `above`."""

    @property
    def depth(self) -> int:
        return max(self.k, _SPREAD_NEIGHBORS)

    def decide(self, neighbors: Neighborhoods, k: int | None = None) -> "Estimates":
        """Another k moves the estimate, but not the interval, which was calibrated for our own.

        The interval of a novel query grows with its distance, as the error of any extrapolation does.
        """
        estimates, centres, below, above = self._intervals(neighbors, k)
        low = centres - below * (1 + neighbors.novelty)
        high = centres + above * (1 + neighbors.novelty)
        if self.never_negative:
            low = low.clip(min=0)
        no_confidence = np.full(len(estimates), np.nan)
        return Estimates(estimates, no_confidence, np.minimum(low, estimates), np.maximum(high, estimates))

    def _means(self, neighbors: Neighborhoods, k: int | None = None) -> Array:
        nearest = slice(k or self.k)
        weights = softmax_weights(neighbors.scores[:, nearest], self.temperature)
        return np.asarray((weights * neighbors.values[:, nearest]).sum(axis=1) / weights.sum(axis=1))

    def _spreads(self, neighbors: Neighborhoods, means: Array) -> Array:
        deviations = neighbors.values[:, : self.depth] - means[:, None]
        return np.asarray(np.sqrt(np.square(deviations).mean(axis=1)) + self.least_spread)

    def _intervals(self, neighbors: Neighborhoods, k: int | None) -> Array:
        """Four rows: the estimates, the intervals' centres, and how far those extend below and above."""
        centres = self._means(neighbors)
        spreads = self._spreads(neighbors, centres)
        intervals = np.array([self._means(neighbors, k), centres, self.below * spreads, self.above * spreads])
        if (imputed := neighbors.imputed) is not None:
            completed = self._intervals(imputed.neighbors, k).reshape(4, -1, imputed.completions)
            # Rubin's rule: the variance between the completions adds to that within each.
            between = _Z_90**2 * completed[1].var(axis=1) * (1 + 1 / imputed.completions)
            intervals[:2, imputed.rows] = completed[:2].mean(axis=2)
            intervals[2:, imputed.rows] = np.sqrt(np.square(completed[2:]).mean(axis=2) + between)
        return intervals

    @classmethod
    def uncalibrated(cls, neighbors: Neighborhoods) -> Self:
        values = as_values(neighbors.labels[neighbors.sizes > 0])
        return cls(temperature=MILD * score_gap(neighbors.scores), never_negative=bool(values.min() >= 0))

    def _fitted(self, rows: HeldOut) -> Self:
        neighbors = rows.neighbors
        truth = as_values(rows.truth)

        def squared_errors(rule: Quantity) -> Array:
            return np.asarray(np.square(rule._means(neighbors) - truth))

        unit = float(squared_errors(self).mean()) or 1.0
        rule = self._grid_search(score_gap(neighbors.scores), lambda each: -squared_errors(each) / unit, rows.groups)
        if len(truth) < _MIN_CALIBRATION_ROWS:
            return rule

        means = rule._means(neighbors)
        least_spread = _MIN_SPREAD * float(rule._spreads(neighbors, means).mean()) or math.sqrt(unit)
        rule = replace(rule, least_spread=least_spread)
        residuals = np.sort((truth - means) / rule._spreads(neighbors, means))
        beyond = max(int((1 - _COVERAGE) / 2 * (len(truth) + 1)), 1)
        return replace(
            rule,
            below=-float(residuals[beyond - 1]),
            above=float(residuals[-beyond]),
            never_negative=self.never_negative and bool(truth.min() >= 0),
            conformal=True,
        )


@dataclass(frozen=True, eq=False)
class Estimates(Answers):
    low: Array
    high: Array

    def figures(self, truth: Array) -> Figures:
        from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

        truth = as_values(truth)
        rmse = float(root_mean_squared_error(truth, self.labels))
        return {
            "rmse": rmse,
            "mae": float(mean_absolute_error(truth, self.labels)),
            "r2": float(r2_score(truth, self.labels) if len(truth) > 1 else rmse == 0),  # JSON has no NaN
            "interval_coverage": float(((self.low <= truth) & (truth <= self.high)).mean()),
            "interval_width": float((self.high - self.low).mean()),
        }

    def margins(self, baseline: Self, truth: Array, groups: Array | None) -> dict[str, float]:
        """They are found in standard deviations of the label, since a standard error allows for values of about 1."""
        truth = as_values(truth)
        unit = float(truth.std()) or 1.0
        before, after = (np.abs(each.labels - truth) / unit for each in (baseline, self))
        r2 = margin("r2", after**2 - before**2, groups)
        sum_of_rmses = float(np.sqrt(np.mean(before**2)) + np.sqrt(np.mean(after**2))) or 1.0
        # a − b = (a² − b²) / (a + b)
        return {"rmse": unit * r2 / sum_of_rmses, "mae": unit * margin("mae", after - before, groups), "r2": r2}

    def label_errors(self, given: Array, class_gaps: Array) -> tuple[Array, Array]:
        """A value ranks by how many widths it lies outside its interval."""
        values = as_values(given)
        outside = np.maximum(self.low - values, values - self.high)
        return outside > 0, outside / (self.high - self.low).clip(min=1e-12)
