"""Cutting a task into folds for cross-validation, by the rows' draws.

Rows with one draw, such as repeated rows and the rows of a group, always fall on one side. With --time, the lower a
row's draw the later it is, and a fold learns only from rows earlier than its queries.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from simsearch.learners.task import Task
from simsearch.numeric.arrays import Array, Features
from simsearch.numeric.folds import FoldMasks, k_fold
from simsearch.training.holdout import Holdout, judged_rows, on_labels

FOLDS = 4
_TIME_SLICES = 6  # the latest three are queried in turn, so that every fold learns from half of the rows or more


@dataclass(frozen=True, eq=False)
class Fold:
    task: Task
    """Without the held-out rows."""
    holdout: Holdout
    inputs: Features
    """Of all the rows that the holdout numbers."""
    draws: Array


@dataclass(frozen=True)
class FoldSize:
    rows: int
    """At most this many labelled rows take part."""
    queries: int
    """Folds are made until this many rows have been held out."""


def make_folds(task: Task, draws: Array, size: FoldSize, by_time: bool = False) -> list[Fold]:
    """Those on which something can be learned and measured: perhaps none."""
    rows = _sampled_rows(task, draws, size.rows)
    judged = np.isin(rows, judged_rows(task.known))
    cut = _masks_by_time if by_time else _masks_by_hash
    masks = cut(draws[rows], judged, size.queries)
    folds = [_fold(task, draws, rows[train | test], test[train | test]) for train, test in masks]
    return [fold for fold in folds if fold.holdout.usable() and fold.task.known.obstacle() is None]


def _digits(draws: Array, place: int) -> Array:
    """A fresh number in [0, 1) for each draw. The first digits chose the rows that the build holds out."""
    return np.asarray(draws * 10**place % 1)


def _sampled_rows(task: Task, draws: Array, most: int) -> Array:
    if not on_labels(task.known):
        return np.arange(len(draws))
    labelled = task.known.labels.rows
    order = _digits(draws[labelled], 6)
    if len(labelled) > most and len(np.unique(order)) < most:  # a few large groups would fill the sample
        order = np.random.default_rng(task.seed).random(len(labelled))
    return np.sort(labelled[np.argsort(order, kind="stable")[:most]])


def _masks_by_hash(hashes: Array, judged: Array, queries: int) -> list[FoldMasks]:
    """A fold tests at most twice the wanted queries, and the rows that share their hashes."""
    count = math.ceil(FOLDS * queries / max(judged.sum(), 1))
    folds = k_fold((_digits(hashes, 3) * FOLDS).astype(int), FOLDS, among=judged)[:count]
    tests = [np.isin(hashes, hashes[fold.test][: 2 * queries]) for fold in folds]
    return [FoldMasks(~test, test) for test in tests]


def _masks_by_time(ages: Array, judged: Array, queries: int) -> list[FoldMasks]:
    count = min(_TIME_SLICES // 2, math.ceil(_TIME_SLICES * queries / max(judged.sum(), 1)))
    return k_fold(-ages, _TIME_SLICES, "time", among=judged)[:count]


def _fold(task: Task, draws: Array, rows: Array, held: Array) -> Fold:
    holdout = Holdout(task.known.take(rows), held)
    inputs = task.inputs[rows] if len(rows) < len(draws) else task.inputs
    training = holdout.training
    trial = replace(task, inputs=inputs[training], known=holdout.known.take(training), trial=True)
    return Fold(trial, holdout, inputs, draws[rows])
