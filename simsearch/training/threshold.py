"""Settles the score that parts similar pairs from different ones, on held-out pairs."""

import numpy as np

from simsearch.numeric.arrays import Array

_SLOPES = np.geomspace(0.1, 100, 61)  # those tried, in log-odds for each standard deviation of the scores


def fit_threshold(shadow_scores: Array, served_scores: Array, similar: Array) -> tuple[float, float]:
    """(threshold, slope) for the served model: a pair's log-odds of being similar are slope · (score − threshold).

    Only the shadow has not seen these pairs, but its scores may be on another scale. So it decides how many pairs
    pass, and each pair takes the served score of the same rank. Both kinds of pair weigh alike.
    """
    scores = np.empty(len(similar))
    scores[np.argsort(shadow_scores, kind="stable")] = np.sort(served_scores)
    threshold = best_threshold(scores, similar)
    spread = float(scores.std()) or 1.0
    margins = np.where(similar, 1, -1) * (scores - threshold) / spread
    losses = np.logaddexp(0, -np.outer(_SLOPES, margins)) @ _balanced_weights(similar)
    return threshold, float(_SLOPES[losses.argmin()] / spread)


def best_threshold(scores: Array, similar: Array) -> float:
    """The score above which to call a pair similar, for the best balanced accuracy."""
    distinct, places = np.unique(scores, return_inverse=True)
    gains = np.bincount(places, np.where(similar, -1, 1) * _balanced_weights(similar)).cumsum()
    best = int(gains.argmax())
    return float(distinct[best : best + 2].mean())


def _balanced_weights(similar: Array) -> Array:
    sizes = np.bincount(similar, minlength=2)
    return np.asarray(1 / sizes[similar.astype(int)])
