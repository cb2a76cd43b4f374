"""A task's folds for cross-validation, by the rows' split hashes.

Rows with one hash, such as repeated rows and the rows of a group, always fall on one side. With --time, the lower a
row's number the later it is, and a fold learns only from rows earlier than its queries.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from simsearch.learners.task import Task
from simsearch.numeric.arrays import Array, Features
from simsearch.numeric.folds import FoldMasks, k_fold
from simsearch.training.holdout import Holdout, measure_for, on_labels, possible_queries

_FOLDS = 4
_TIME_SLICES = 6  # the latest three are tested, so that every fold learns from half of the rows or more


@dataclass(frozen=True, eq=False)
class Fold:
    task: Task
    """Without the held-out rows."""
    holdout: Holdout
    inputs: Features
    """Of all the rows that the holdout numbers."""
    hashes: Array
    """Those rows' split hashes."""


@dataclass(frozen=True)
class FoldSize:
    rows: int
    """At most this many labelled rows take part."""
    queries: int
    """Folds are made until this many rows have been held out."""
    classes: int | None = None
    """Only rows of so many of the largest classes take part, so that a few rows still hold several of each."""


def make_folds(task: Task, hashes: Array, size: FoldSize, by_time: bool = False) -> list[Fold]:
    """Those on which something can be learned and measured: perhaps none."""
    rows = _sampled_rows(task, hashes, size)
    testable = np.isin(rows, possible_queries(task.known))
    cut = _masks_by_time if by_time else _masks_by_hash
    masks = cut(hashes[rows], testable, size.queries)
    folds = [_fold(task, hashes, rows[train | test], test[train | test]) for train, test in masks]
    return [fold for fold in folds if fold.holdout.usable() and fold.task.known.obstacle() is None]


def _digits(hashes: Array, place: int) -> Array:
    """A fresh number in [0, 1) for each hash. The first digits chose the rows that the build holds out."""
    return np.asarray(hashes * 10**place % 1)


def _sampled_rows(task: Task, hashes: Array, size: FoldSize) -> Array:
    if not on_labels(task.known):
        return np.arange(len(hashes))
    labelled = task.known.labels.rows
    most = size.rows
    if size.classes and measure_for(task.known) == "p@10":
        largest = np.argsort(-np.bincount(task.labels[labelled]), kind="stable")[: size.classes]
        labelled = labelled[np.isin(task.labels[labelled], largest)]
    order = _digits(hashes[labelled], 6)
    if len(labelled) > most and len(np.unique(order)) < most:  # a few large groups would fill the sample
        order = np.random.default_rng(task.seed).random(len(labelled))
    return np.sort(labelled[np.argsort(order, kind="stable")[:most]])


def _masks_by_hash(hashes: Array, testable: Array, queries: int) -> list[FoldMasks]:
    """A fold tests at most twice the wanted queries, and the rows that share their hashes."""
    count = math.ceil(_FOLDS * queries / max(testable.sum(), 1))
    folds = k_fold((_digits(hashes, 3) * _FOLDS).astype(int), _FOLDS, among=testable)[:count]
    tests = [np.isin(hashes, hashes[fold.test][: 2 * queries]) for fold in folds]
    return [FoldMasks(~test, test) for test in tests]


def _masks_by_time(ages: Array, testable: Array, queries: int) -> list[FoldMasks]:
    count = min(_TIME_SLICES // 2, math.ceil(_TIME_SLICES * queries / max(testable.sum(), 1)))
    return k_fold(-ages, _TIME_SLICES, "time", among=testable)[:count]


def _fold(task: Task, hashes: Array, rows: Array, test: Array) -> Fold:
    holdout = Holdout(task.known.take(rows), test)
    inputs = task.inputs[rows] if len(rows) < len(hashes) else task.inputs
    training = holdout.training
    trial = replace(task, inputs=inputs[training], known=holdout.known.take(training), trial=True)
    return Fold(trial, holdout, inputs, hashes[rows])
