"""Calibrates the served ranker on what its shadow made of the held-out rows.

Only the shadow has rows that it never saw. The served ranker was trained again, and may score on another scale.
Both saw the training rows, so their scores among the same few of those tie the two scales together.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simsearch.answers.calibration import Calibration, ScoreMap, rescaled
from simsearch.answers.classes import MIN_ANSWERABLE, Classes
from simsearch.answers.kind import DEFAULT_K, MAX_K
from simsearch.answers.neighbors import HeldOut, Neighborhoods
from simsearch.answers.novelty import NoveltyDetector
from simsearch.encoders import Encoding
from simsearch.encoders.gaps import vocabulary_shares
from simsearch.index import ranking
from simsearch.index.nearest import nearest, paired
from simsearch.model.ranker import Ranker
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, sample
from simsearch.numeric.pairs import Pairs
from simsearch.protocols import Similarity
from simsearch.similarities.landmarks import is_costly
from simsearch.tables import Table
from simsearch.training.split import Split, Validation

_ENOUGH_HELD_OUT = 400  # past this, four more trainings cost more and gain less
_PROBES = 400
_GALLERY = 3000
_COSTLY_SHARE = 0.1  # of both, for a costly similarity
_SAMPLED_PAIRS = 20_000  # of which the held-out ones set the threshold
_SLOPE_GRID = np.geomspace(0.1, 100, 61)  # in log odds for each standard deviation of the scores

TrainShadow = Callable[[Split], Ranker]


def calibrate(
    split: Split, validation: Validation, shadow: Ranker, served: Ranker, train_shadow: TrainShadow, learned: bool
) -> Calibration:
    if validation.neighbors is None:
        calibration = default_calibration(split, served)
    else:
        score_map = _score_map(split, shadow, served)
        rows = HeldOut(rescaled(validation.neighbors, score_map), split.truth, split.outcome_groups)
        rule = split.kind.calibrated(_cross_validated(rows, split, served, train_shadow))
        queries = split.table.take(split.holdout.queries)
        rule = replace(rule, detector=replace(rule.detector, max_norm=_max_norm(served, queries)))
        vocabulary = None
        if learned and isinstance(shadow.view, Encoding) and shadow.view.sparse:
            vocabulary = NoveltyDetector(np.sort(vocabulary_shares(shadow.view, queries)))
        calibration = Calibration(rule, score_map=score_map, vocabulary=vocabulary)

    pairs = _held_out_pairs(split)
    if not len(pairs):
        return calibration
    shadow_scores = _pair_scores(shadow, split.table, pairs)
    served_scores = shadow_scores if served is shadow else _pair_scores(served, split.table, pairs)
    threshold, slope = fit_threshold(shadow_scores, served_scores, pairs.similar)
    return replace(calibration, threshold=threshold, slope=slope)


def default_calibration(split: Split, ranker: Ranker) -> Calibration:
    """Where no labelled rows were held out. The ranker has seen the others, which show only the scale of its scores."""
    gallery, probes = _samples(split, ranker)
    if len(gallery) < 2:
        return Calibration(split.kind())
    scores, hits = _around(ranker.similarity, ranker.view.encode(split.table.take(gallery)), probes)
    labels = split.labels
    sizes = np.bincount(labels.codes[labels.rows], minlength=len(labels.values))
    neighbors = Neighborhoods(scores, labels.codes[gallery[hits]], labels.values, sizes)
    return Calibration(split.kind.uncalibrated(neighbors))


def _cross_validated(rows: HeldOut, split: Split, served: Ranker, train_shadow: TrainShadow) -> HeldOut:
    """Where few rows were held out, five-fold cross-validation adds the others.

    An accuracy measured on 150 rows is often off by 0.03, and a confidence fitted to them is off by as much.
    """
    if split.kind.numeric or len(rows.truth) >= _ENOUGH_HELD_OUT or is_costly(served.similarity):
        return rows
    if split.kind is Classes and split.answerable.mean() < MIN_ANSWERABLE:
        return rows  # once folds are joined, a row that took its whole class with it would pass for a miss
    if split.kind.multilabel and len(split.holdout.gallery) < MAX_K:
        return rows  # all rows vote on each query, so one that is left out only counts against its own tags

    def validate(fold: Split) -> HeldOut:
        shadow = train_shadow(fold)
        neighbors = fold.evaluate(shadow).neighbors
        assert neighbors is not None
        return HeldOut(rescaled(neighbors, _score_map(fold, shadow, served)), fold.truth, fold.outcome_groups)

    neighbors, truths, groups = zip(rows, *parallel.run(validate, split.other_folds()), strict=True)
    joined_groups = None if rows.groups is None else np.concatenate(groups)
    return HeldOut(Neighborhoods.joined(neighbors), np.concatenate(truths), joined_groups)


def _max_norm(ranker: Ranker, rows: Table) -> float | None:
    if ranker.space.metric != "ip":
        return None
    return float(np.linalg.norm(ranker.embed(rows).vectors, axis=1).max())


def _score_map(split: Split, shadow: Ranker, served: Ranker) -> ScoreMap | None:
    gallery, probes = _samples(split, served)
    if served is shadow or len(gallery) < 2:
        return None
    rows = split.table.take(gallery)
    others = (probes + np.random.default_rng(0).integers(1, len(gallery), len(probes))) % len(gallery)

    def near_and_far(ranker: Ranker) -> Array:
        """A learned map pulls its own rows together, and a new row may fall anywhere between near and far."""
        features = ranker.view.encode(rows)
        near = _around(ranker.similarity, features, probes)[0]
        far = paired(ranker.similarity, features[probes], features[others])
        return np.concatenate([near.ravel(), far.repeat(near.shape[1])])

    return ScoreMap.between(near_and_far(shadow), near_and_far(served))


def _samples(split: Split, ranker: Ranker) -> tuple[Array, Array]:
    """(some labelled rows that were not held out, the places of a few among them)."""
    share = _COSTLY_SHARE if is_costly(ranker.similarity) else 1
    rng = np.random.default_rng(0)
    rows = split.labels.rows[~split.holdout.held[split.labels.rows]]
    gallery = rows[sample(len(rows), int(share * _GALLERY), rng)]
    return gallery, sample(len(gallery), int(share * _PROBES), rng)


def _around(similarity: Similarity, features: Features, probes: Array) -> tuple[Array, Array]:
    """(scores, places) of each probe's nearest other rows."""
    scores, hits, _ = nearest(similarity, features[probes], features, DEFAULT_K + 1)
    return ranking.without((scores, hits), probes)


def _held_out_pairs(split: Split) -> Pairs:
    if split.known.obstacle() is not None:
        return Pairs()
    first, second, signs = split.known.pairs(_SAMPLED_PAIRS, np.random.default_rng(0))
    return Pairs(first, second, signs > 0).take(split.holdout.held[first])


def _pair_scores(ranker: Ranker, table: Table, pairs: Pairs) -> Array:
    rows, places = np.unique([pairs.first, pairs.second], return_inverse=True)
    first, second = places.reshape(2, -1)
    features = ranker.view.encode(table.take(rows))
    return paired(ranker.similarity, features[first], features[second])


def fit_threshold(shadow_scores: Array, served_scores: Array, similar: Array) -> tuple[float, float]:
    """(threshold, slope) for the served model: a pair's log-odds of being similar are slope · (score − threshold).

    Only the shadow has not seen these pairs, but its scores may be on another scale. So it decides how many pairs
    pass, and each pair takes the served score of the same rank. Both kinds of pair weigh alike.
    """
    scores = np.empty(len(similar))
    scores[np.argsort(shadow_scores, kind="stable")] = np.sort(served_scores)
    threshold = _best_threshold(scores, similar)
    spread = float(scores.std()) or 1.0
    margins = np.where(similar, 1, -1) * (scores - threshold) / spread
    losses = np.logaddexp(0, -np.outer(_SLOPE_GRID, margins)) @ _balanced_weights(similar)
    return threshold, float(_SLOPE_GRID[losses.argmin()] / spread)


def _best_threshold(scores: Array, similar: Array) -> float:
    """The score above which to call a pair similar, for the best balanced accuracy."""
    distinct, places = np.unique(scores, return_inverse=True)
    gains = np.bincount(places, np.where(similar, -1, 1) * _balanced_weights(similar)).cumsum()
    best = int(gains.argmax())
    return float(distinct[best : best + 2].mean())


def _balanced_weights(similar: Array) -> Array:
    sizes = np.bincount(similar, minlength=2)
    return np.asarray(1 / sizes[similar.astype(int)])
