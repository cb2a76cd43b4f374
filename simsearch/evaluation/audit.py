"""How doubtful each label is, to models that never saw its row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simsearch import progress
from simsearch.answers.calibration import Calibration
from simsearch.answers.fitting import calibrate
from simsearch.answers.measures import exactly_right
from simsearch.answers.neighbors import Neighbors, as_values
from simsearch.answers.score_map import ScoreMap
from simsearch.answers.tags import tags_in
from simsearch.answers.vote import USUAL_VOTERS
from simsearch.encoders import Encoding
from simsearch.errors import SimsearchError
from simsearch.index.nearest import nearest
from simsearch.learners.landmark import LandmarkLearner
from simsearch.learners.plain import Unlearned
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, objects, sample
from simsearch.training.choice import choose_recipe
from simsearch.training.holdout import Holdout
from simsearch.training.plan import Plan, resolve
from simsearch.training.recipe import Recipe
from simsearch.training.split import Split
from simsearch.training.train import task_of

_FOLDS = 5
_MOST_TRAINING_ROWS = 50_000
_MOST_CALIBRATING_ROWS = 4000
_COMPARED = 5  # of the nearest rows, and of the nearest in a row's own class; one alone may be mislabelled too

# The best classifiers of text are so sure of themselves that a hard case looks as far from its class as a wrong label.
# A well-damped regression keeps the two apart.
_TEXT_LEARNER = LandmarkLearner(landmarks=2000, ridge=0.3, steps=0)


@dataclass(frozen=True, eq=False)
class Doubts:
    """The rows whose label the other rows speak against, most doubtful first."""

    rows: Array
    suggested: Array
    confidence: Array
    """The chance that a row like this has the suggested label; NaN for a quantity."""
    neighbors: Array
    """Row numbers, of shape (rows, neighbours)."""


@dataclass(frozen=True, eq=False)
class _JudgedRows:
    """Rows, and what a model that never saw them found for them."""

    rows: Array
    neighbors: Neighbors
    hits: Array
    own_scores: Array
    """For classes, the mean score of the nearest rows that have the row's own label."""


class _Verdicts(NamedTuple):
    doubted: Array
    doubt: Array
    suggested: Array
    confidence: Array


@parallel.serial_blas()
def find_doubts(split: Split, trained: Trained) -> Doubts:
    """Train on all folds but one, and let their rows answer for that one."""
    plan = resolve(trained.options)
    recipe = _recipe(split, trained, plan)
    holdouts = _holdouts(split)
    folds = []
    with progress.step("Training without each part of the rows", len(holdouts)) as advance:
        for holdout in holdouts:
            folds.append(_judge_fold(split, holdout, recipe, plan, trained.ranker))
            advance(1)
    joined = _joined(folds)

    truth = split.labels.values[split.labels.codes[joined.rows]]
    some = sample(len(truth), _MOST_CALIBRATING_ROWS, np.random.default_rng(0))
    groups = split.draws.groups(joined.rows[some])
    calibration = calibrate(split.kind, joined.neighbors.take(some), truth[some], groups, trained.learned)
    verdicts = _JUDGES[split.kind](calibration, joined, truth)
    doubted = np.flatnonzero(verdicts.doubted)
    order = doubted[np.argsort(-verdicts.doubt[doubted], kind="stable")]
    neighbors = joined.hits[order, :USUAL_VOTERS]
    return Doubts(joined.rows[order], verdicts.suggested[order], verdicts.confidence[order], neighbors)


def _recipe(split: Split, trained: Trained, plan: Plan) -> Recipe:
    if not trained.learned:
        return Recipe(Unlearned(plan.similarity))
    view = trained.ranker.view
    left_to_us = plan.options.learner == "auto" and plan.similarity is None
    if left_to_us and split.kind == "classify" and isinstance(view, Encoding) and view.sparse:
        return Recipe(_TEXT_LEARNER)
    rows = _at_most_training_rows(np.arange(len(split.table)))
    task = task_of(split, rows, trained.ranker.schema, plan, view)
    return choose_recipe(plan, task, split.draws.for_folds(rows))


def _at_most_training_rows(rows: Array) -> Array:
    return np.asarray(rows[sample(len(rows), _MOST_TRAINING_ROWS, np.random.default_rng(0))])


def _holdouts(split: Split) -> list[Holdout]:
    """Groups stay together, and under a time column a fold is a stretch of time."""
    order = split.draws.order
    folds = np.searchsorted(np.sort(order), order) * _FOLDS // len(order)
    if not folds.any():
        raise SimsearchError("Nearly all the items are one row, or of one group or time, so none can judge the others.")
    return [Holdout(split.known, folds == fold) for fold in np.unique(folds)]


def _judge_fold(split: Split, holdout: Holdout, recipe: Recipe, plan: Plan, served: Ranker) -> _JudgedRows:
    task = task_of(split, _at_most_training_rows(holdout.training), served.schema, plan, served.view)
    if task.known.obstacle() is not None:
        recipe = Recipe(Unlearned(plan.similarity))
    ranker = Ranker(served.schema, task.view, recipe.train(task))
    features = ranker.view.encode(split.table)
    judged = split.judge_fold(holdout, ranker, features)
    assert judged.neighbors is not None and judged.outcome.hits is not None
    own_scores = judged.neighbors.scores[:, -1].copy()  # for a row whose class has no others
    if split.kind == "classify":
        for places, members in _classes(split.labels.codes[holdout.queries], split.labels.codes[holdout.gallery]):
            queries = features[holdout.queries[places]]
            scores = nearest(ranker.similarity, queries, features[holdout.gallery[members]], _COMPARED)[0]
            own_scores[places] = scores.mean(axis=1)
    return _JudgedRows(holdout.queries, judged.neighbors, judged.outcome.hits, own_scores)


def _classes(first: Array, second: Array) -> Iterator[tuple[Array, Array]]:
    """For each code that is in both arrays, its places in each."""
    shared = np.intersect1d(first, second)

    def places(codes: Array) -> list[Array]:
        rows = np.flatnonzero(np.isin(codes, shared))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        return np.split(rows, np.searchsorted(codes[rows], shared))[1:]

    return zip(places(first), places(second), strict=True)


def _joined(folds: list[_JudgedRows]) -> _JudgedRows:
    """Each fold's model scores on a scale of its own, so all are carried to that of the first."""
    parts = []
    own_scores = []
    for fold in folds:
        rescale = ScoreMap.between(fold.neighbors.scores, folds[0].neighbors.scores) or np.asarray
        parts.append(replace(fold.neighbors, scores=rescale(fold.neighbors.scores)))
        own_scores.append(rescale(fold.own_scores))

    neighbors = Neighbors.joined(parts)
    depth = neighbors.scores.shape[1]
    rows = np.concatenate([fold.rows for fold in folds])
    hits = np.concatenate([fold.hits[:, :depth] for fold in folds])
    return _JudgedRows(rows, neighbors, hits, np.concatenate(own_scores))


def _judge_classes(calibration: Calibration, fold: _JudgedRows, truth: Array) -> _Verdicts:
    """A hard case lies near its own class as well as another, and a wrong label does not. So the gap ranks them."""
    vote = calibration.vote
    neighbors = fold.neighbors
    winners = vote.winners(neighbors.scores, neighbors.codes, sizes=neighbors.sizes)
    suggested = neighbors.labels[winners]
    confidence = vote.confidence(neighbors, winners)
    gaps = neighbors.scores[:, :_COMPARED].mean(axis=1) - fold.own_scores
    return _Verdicts(~exactly_right(suggested, truth), gaps, suggested, confidence)


def _judge_tags(calibration: Calibration, fold: _JudgedRows, truth: Array) -> _Verdicts:
    """A row is as doubtful as its least likely decision: a tag that it has, or one that it lacks."""
    assert calibration.tags is not None
    answers = calibration.tags.decide(fold.neighbors)
    doubts = []
    for chances, label in zip(answers.ranked(), truth, strict=True):
        has = tags_in(label)
        against = [1 - chances.get(tag, 0.0) for tag in has]
        against += [chance for tag, chance in chances.items() if tag not in has]
        doubts.append(max(against))
    suggested = answers.labels()
    return _Verdicts(~exactly_right(suggested, truth), np.array(doubts), suggested, answers.confidence)


def _judge_quantities(calibration: Calibration, fold: _JudgedRows, truth: Array) -> _Verdicts:
    """A value is doubted by how many widths it lies outside its interval."""
    assert calibration.estimate is not None
    estimates = calibration.estimate.decide(fold.neighbors)
    values = as_values(truth)
    outside = np.maximum(estimates.low - values, values - estimates.high)
    widths = (estimates.high - estimates.low).clip(min=1e-12)
    suggested = objects(estimates.values.tolist())
    return _Verdicts(outside > 0, outside / widths, suggested, np.full(len(truth), np.nan))


_JUDGES = {"classify": _judge_classes, "tags": _judge_tags, "regress": _judge_quantities}
