"""Compares two rankers on held-out rows: a new one with the plain distance, or with the one that it would replace."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

import numpy as np

from simsearch.learners.supervision import Supervision
from simsearch.model.ranker import Ranker
from simsearch.model.trained import HeldOutFigures, Trained
from simsearch.numeric.arrays import Array
from simsearch.numeric.statistics import margin
from simsearch.tables import Table
from simsearch.training import fingerprints
from simsearch.training.holdout import Outcome, measure_for
from simsearch.training.plan import resolve
from simsearch.training.split import Split

_MIN_JUDGED = 5  # on fewer rows or pairs, a figure says nothing
# A margin allows for the choice of test rows. It leaves out the variance of training, and that each retrain tries again
# on the same rows with up to two measures. So a gain is clear only at about three standard errors.
_CLEAR_MARGINS = 1.5

Contender = tuple[Trained, Ranker]
"""A model, and its shadow."""


class MeasureChange(TypedDict):
    """One measure under the old model and the new. The margin is that of their difference, at 95%."""

    metric: str
    old: float
    new: float
    margin: float
    count: int


@dataclass(frozen=True)
class ModelComparison:
    outcome: Literal["better", "level", "worse", "too few", "no holdout"]
    figures: tuple[MeasureChange, ...] = ()
    """The labels are judged first. Where there are pairs too, a second figure judges those."""

    @property
    def no_worse(self) -> bool:
        if self.outcome == "level":
            return sum(map(_gain, self.figures)) >= 0
        return self.outcome == "better"


def compare_with_plain(split: Split, plain: Outcome, learned: Outcome) -> HeldOutFigures:
    return held_out_figures(measure_for(split.known), plain.values, learned.values, split.outcome_groups)


def held_out_figures(measure: str, plain: Array, learned: Array, groups: Array | None) -> HeldOutFigures:
    """From each side's value for each query or pair."""
    gains = learned - plain
    gain_margin = 0.0 if learned is plain else margin(measure, gains, groups)
    return {
        "metric": measure,
        "baseline": float(plain.mean()),
        "learned": float(learned.mean()),
        "baseline_margin": margin(measure, plain, groups),
        "learned_margin": margin(measure, learned, groups),
        "gain_margin": gain_margin,
        "helps": bool(gains.mean() > gain_margin),
        "count": len(gains),
    }


def compare_models(table: Table, known: Supervision, old: Contender, new: Contender) -> ModelComparison:
    """Evaluate the two shadows on the rows and pairs that the new one held out, and that the old one never saw."""
    if not resolve(new[0].options).general.holdout:
        return ModelComparison("no holdout")
    split = Split.as_trained(table, known, new[0])
    splits = [split]
    if split.holdout.on_labels and len(known.given):
        splits.append(replace(split, known=replace(Supervision.none(len(table)), given=known.given, items=known.items)))
    figures = tuple(change for each in splits if (change := _change(each, old, new)) is not None)
    if not figures:
        return ModelComparison("too few")
    if any(_gain(change) < -change["margin"] for change in figures):
        return ModelComparison("worse", figures)
    if any(_gain(change) > _CLEAR_MARGINS * change["margin"] for change in figures):
        return ModelComparison("better", figures)
    return ModelComparison("level", figures)


def _gain(change: MeasureChange) -> float:
    """A model that orders pairs worse than a coin does has learned nothing from them, however far it has come."""
    at_random = 0.5 if change["metric"] == "auc" else -math.inf
    return max(change["new"], at_random) - max(change["old"], at_random)


def _change(split: Split, old: Contender, new: Contender) -> MeasureChange | None:
    measure = measure_for(split.known)
    if measure == "auc":  # each pair is ranked against all the others, so the seen ones must go first
        unseen = _unseen_pairs(split, old[0])
        split = replace(split, known=replace(split.known, given=split.known.given.take(unseen)))
    if measure_for(split.known) != measure or not split.holdout.usable():
        return None
    fair = slice(None) if measure == "auc" else _unseen_queries(split, old[0])
    before, after = (
        split.holdout.evaluate(shadow.similarity, shadow.view.encode(split.table)).values[fair]
        for _, shadow in (old, new)
    )
    if len(after) < _MIN_JUDGED:
        return None
    groups = split.outcome_groups
    return {
        "metric": measure,
        "old": float(before.mean()),
        "new": float(after.mean()),
        "margin": margin(measure, after - before, None if groups is None else groups[fair]),
        "count": len(after),
    }


def _unseen_pairs(split: Split, old: Trained) -> Array:
    given = split.known.given
    hashes = np.where(split.holdout.held, split.hashes.order, np.inf)
    return old.experience.unseen(fingerprints.of_pairs(split, given), hashes[given.first])


def _unseen_queries(split: Split, old: Trained) -> Array:
    queries = split.holdout.queries
    if split.holdout.on_labels:
        return old.experience.unseen(fingerprints.of_rows(split, queries), split.hashes.order[queries])
    return ~np.isin(queries, split.known.given.first[~_unseen_pairs(split, old)])
