"""Finds label errors by cross-validation: each row is answered by a model that never saw it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simsearch import progress
from simsearch.answers.calibration import ScoreMap
from simsearch.answers.classes import Classes
from simsearch.answers.kind import DEFAULT_K
from simsearch.answers.neighbors import HeldOut, Neighborhoods
from simsearch.encoders import Encoding
from simsearch.errors import SimsearchError
from simsearch.index.nearest import nearest
from simsearch.learners.landmark import LandmarkLearner
from simsearch.learners.plain import Unlearned
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, sample
from simsearch.numeric.folds import k_fold
from simsearch.training.choice import choose_recipe
from simsearch.training.plan import Plan, resolve
from simsearch.training.recipe import Recipe
from simsearch.training.split import Split
from simsearch.training.train import task_of

_FOLDS = 5
_MAX_TRAINING_ROWS = 50_000
_MAX_CALIBRATION_ROWS = 4000
_COMPARED = 5  # of the nearest rows, and of the nearest in a row's own class; one alone may be mislabelled too

# The best classifiers of text are so overconfident that a hard case looks as far from its class as a wrong label.
# A strongly regularised regression keeps the two apart.
_TEXT_LEARNER = LandmarkLearner(landmarks=2000, ridge=0.3, steps=0)


class LabelErrors(NamedTuple):
    """The rows whose label the other rows contradict, the likeliest error first."""

    rows: Array
    suggested: Array
    confidence: Array
    neighbors: Array
    """Row numbers, of shape (rows, neighbours)."""


class _OutOfFold(NamedTuple):
    """Rows, and what a model that never saw them found for them."""

    rows: Array
    neighbors: Neighborhoods
    hits: Array
    own_scores: Array
    """For classes, the mean score of the nearest rows that have the row's own label."""


@parallel.serial_blas()
def find_label_errors(split: Split, trained: Trained) -> LabelErrors:
    plan = resolve(trained.options)
    recipe = _recipe(split, trained, plan)
    folds = _folds(split)
    parts = []
    with progress.step("Cross-validating", len(folds)) as advance:
        for fold in folds:
            parts.append(_out_of_fold(fold, recipe, plan, trained.ranker))
            advance(1)
    rows, neighbors, hits, own_scores = _joined(parts)

    given = split.labels.values[split.labels.codes[rows]]
    some = sample(len(rows), _MAX_CALIBRATION_ROWS, np.random.default_rng(0))
    held_out = HeldOut(neighbors.take(some), given[some], split.hashes.groups(rows[some]))
    answers = split.kind.calibrated(held_out).decide(neighbors)
    is_error, scores = answers.label_errors(given, neighbors.scores[:, :_COMPARED].mean(axis=1) - own_scores)
    errors = np.flatnonzero(is_error)
    order = errors[np.argsort(-scores[errors], kind="stable")]
    suggested = answers.labels[order].astype(object)
    return LabelErrors(rows[order], suggested, answers.confidence[order], hits[order, :DEFAULT_K])


def _recipe(split: Split, trained: Trained, plan: Plan) -> Recipe:
    if not trained.learned:
        return Recipe(Unlearned(plan.similarity))
    view = trained.ranker.view
    is_auto = plan.options.learner == "auto" and plan.similarity is None
    if is_auto and split.kind is Classes and isinstance(view, Encoding) and view.sparse:
        return Recipe(_TEXT_LEARNER)
    rows = _subsample(np.arange(len(split.table)))
    task = task_of(split, rows, trained.ranker.schema, plan, view)
    return choose_recipe(plan, task, split.hashes.for_folds(rows))


def _subsample(rows: Array) -> Array:
    return np.asarray(rows[sample(len(rows), _MAX_TRAINING_ROWS, np.random.default_rng(0))])


def _folds(split: Split) -> list[Split]:
    """Groups stay together, and under a time column a fold is a stretch of time."""
    folds = [replace(split, test=test) for _, test in k_fold(split.hashes.order, _FOLDS, "rank") if test.any()]
    if len(folds) < 2:
        raise SimsearchError("Nearly all the items are one row, or of one group or time, so none can judge the others.")
    return folds


def _out_of_fold(split: Split, recipe: Recipe, plan: Plan, served: Ranker) -> _OutOfFold:
    holdout = split.holdout
    task = task_of(split, _subsample(holdout.training), served.schema, plan, served.view)
    if task.known.obstacle() is not None:
        recipe = Recipe(Unlearned(plan.similarity))
    ranker = Ranker(served.schema, task.view, recipe.train(task))
    features = ranker.view.encode(split.table)
    found = split.evaluate(ranker, features=features)
    assert found.neighbors is not None and found.outcome.hits is not None
    own_scores = found.neighbors.scores[:, -1].copy()  # for a row whose class has no others
    if split.kind is Classes:
        for places, members in _classes(split.labels.codes[holdout.queries], split.labels.codes[holdout.gallery]):
            queries = features[holdout.queries[places]]
            scores = nearest(ranker.similarity, queries, features[holdout.gallery[members]], _COMPARED)[0]
            own_scores[places] = scores.mean(axis=1)
    return _OutOfFold(holdout.queries, found.neighbors, found.outcome.hits, own_scores)


def _classes(first: Array, second: Array) -> Iterator[tuple[Array, Array]]:
    """For each code that is in both arrays, its places in each."""
    shared = np.intersect1d(first, second)

    def places(codes: Array) -> list[Array]:
        rows = np.flatnonzero(np.isin(codes, shared))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        return np.split(rows, np.searchsorted(codes[rows], shared))[1:]

    return zip(places(first), places(second), strict=True)


def _joined(folds: list[_OutOfFold]) -> _OutOfFold:
    """Each fold's model scores on a scale of its own, so all are carried to that of the first."""
    parts = []
    own_scores = []
    for fold in folds:
        rescale = ScoreMap.between(fold.neighbors.scores, folds[0].neighbors.scores) or np.asarray
        parts.append(replace(fold.neighbors, scores=rescale(fold.neighbors.scores)))
        own_scores.append(rescale(fold.own_scores))

    neighbors = Neighborhoods.joined(parts)
    depth = neighbors.scores.shape[1]
    rows = np.concatenate([fold.rows for fold in folds])
    hits = np.concatenate([fold.hits[:, :depth] for fold in folds])
    return _OutOfFold(rows, neighbors, hits, np.concatenate(own_scores))
