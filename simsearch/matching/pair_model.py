"""Teaches the pair scorer from judged pairs.

The rule without labels is the starting point, and the prior: a few labels bend it, and thousands replace it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse

from simsearch.matching.profiles import Description
from simsearch.matching.scorer import PairModel, probability_of
from simsearch.matching.shortlists import Claims, Shortlists
from simsearch.numeric.arrays import Array, sample
from simsearch.numeric.pairs import Pairs

# The precision of each weight's Gaussian prior, for standardised features.
_INTERCEPT_PENALTY = 2.0
_SCALE_PENALTY = 1.0
_FEATURE_PENALTY = 4.0
_WORD_PENALTY = 3.0
_LEAST_SPREAD = 0.15  # a feature that hardly varies in these pairs must not be blown up
_NEAR_LOG_ODDS = -5.0  # pairs below are too plainly different to set a feature's scale
_ANCHOR_PAIRS = 8  # the rule without labels has the say of so many judged pairs at the boundary
_MOST_ITERATIONS = 150
_LEAST_DOUBT = 0.005  # what a pair adds to the curvature that whitens the features, however sure it looks now
_WORD_STEP = 0.5  # the optimiser's unit for word weights, to match the whitened ones
_LEAST_WORD_WEIGHT = 1e-3  # smaller ones are not stored

_EMPTIEST_SHARE = 0.02  # of the pairs that a model saw; it is trusted less on any emptier than these
_MOST_UNJUDGED = 20_000
_FEWEST_UNJUDGED_A_ROW = 3
_SCARCE_NEAR_MISSES = 0.2  # with fewer near pairs judged different, for each match, the labels are "matches only"
_ROUNDS_IF_MATCHES_ONLY = 3
_SURENESS_POWER = 4  # of a probability, so that only sure matches count towards the share that is marked
_UNMATCHED_FOR_EACH_MATCHED = 0.5  # the least number of queries with no match that a model should expect
_RUNNERS_UP = 4  # the candidates that could be taken for the match, were that absent


@dataclass(frozen=True, eq=False)
class Lessons:
    """The pairs that a model is fitted to: the judged ones first, and then unjudged candidates."""

    pairs: Description
    judged: Pairs
    """As rows of the shortlists' table. Each first row has a shortlist."""
    presumed: Array
    """For each unjudged pair, its weight as a presumed non-match. 0 where nothing is presumed."""
    imagined: Array
    """For each unjudged pair, whether it is seen as if its query's match were not in the collection."""


def gather_lessons(shortlists: Shortlists, judged: Pairs, claims: Claims | None, known: Array) -> Lessons:
    """`claims` is None for pairs of items. `known` marks the candidates that are judged, with 1 or -1, or else 0."""
    first, second = shortlists.pairs
    count = len(shortlists.candidates)
    matched = np.bincount(judged.first[judged.similar], minlength=count) > 0
    matches_only = np.count_nonzero(known < 0) < _SCARCE_NEAR_MISSES * np.count_nonzero(judged.similar)

    ranks = np.argsort(-shortlists.likeness, axis=1, kind="stable").argsort(axis=1)
    depth = max(_MOST_UNJUDGED // count, _FEWEST_UNJUDGED_A_ROW)
    unjudged = np.flatnonzero((known == 0) & (ranks < depth))
    presumed = (matched[first[unjudged]] & matches_only).astype(float)
    left = np.concatenate([judged.first, first[unjudged]])
    right = np.concatenate([judged.second, second[unjudged]])
    if claims is None:
        return Lessons(shortlists.profile.describe(left, right), judged, presumed, np.zeros(len(presumed), bool))

    # If nearly every judged query has a match, the best candidate would always seem to be one.
    # So the runners-up are shown once more, as non-matches, as they would look were the match absent.
    unmatched = len(np.unique(judged.first)) - matched.sum()
    weight = max(_UNMATCHED_FOR_EACH_MATCHED - unmatched / max(matched.sum(), 1), 0)
    runners_up = (known < 0) | ((known == 0) & matches_only)
    runners_up = np.flatnonzero(runners_up & matched[:, None] & (ranks < _RUNNERS_UP) & (weight > 0))
    runners_up = runners_up[sample(len(runners_up), _MOST_UNJUDGED, np.random.default_rng(0))]
    as_they_are = shortlists.describe(left, right, claims)
    imagined = shortlists.describe(first[runners_up], second[runners_up], claims, absent=known > 0)
    pairs = Description(
        np.concatenate([as_they_are.evidence, imagined.evidence]),
        np.concatenate([as_they_are.features, imagined.features]),
        as_they_are.terms,
        sparse.vstack([as_they_are.words, imagined.words], format="csr"),
        np.append(as_they_are.filled, imagined.filled),
    )
    presumed = np.append(presumed, np.full(len(runners_up), weight))
    return Lessons(pairs, judged, presumed, np.arange(len(presumed)) >= len(unjudged))


def fit_pair_model(lessons: Lessons, used: Array | None = None) -> tuple[PairModel, Array]:
    """(the model, its log-odds for the judged pairs). `used` marks those of them that it may learn from."""
    judged = lessons.judged
    count = len(judged)
    if used is None:
        used = np.ones(count, bool)
    design = _Design(lessons.pairs)
    prior = probability_of(design.evidence[count:])
    presumed = lessons.presumed > 0

    # Unjudged pairs hold the model to the rule without labels, with the say of a few judged ones.
    doubt = float((4 * prior * (1 - prior))[~presumed].sum())
    weights = np.concatenate([used, np.where(presumed, lessons.presumed, _ANCHOR_PAIRS / max(doubt, _ANCHOR_PAIRS))])
    targets = np.concatenate([judged.similar, prior])
    log_odds = design.evidence
    for _ in range(_ROUNDS_IF_MATCHES_ONLY if presumed.any() else 1):
        targets[count:][presumed] = _chances_if_unjudged(lessons, probability_of(log_odds))[presumed]
        log_odds = design.fit(targets, weights)
    least_filled = float(np.quantile(lessons.pairs.filled, _EMPTIEST_SHARE))
    return replace(design.model(), least_filled=least_filled), log_odds[:count]


def _chances_if_unjudged(lessons: Lessons, probabilities: Array) -> Array:
    """For the other candidates of a row that has a judged match (Elkan and Noto, KDD 2008).

    If the user has marked a share c of the matches, one that is not marked has the chance (1 − c)·p / (1 − c·p).
    """
    count = len(lessons.judged)
    others = probabilities[count:]
    marked = probabilities[:count][lessons.judged.similar] ** _SURENESS_POWER
    unmarked = others[(lessons.presumed > 0) & ~lessons.imagined] ** _SURENESS_POWER
    share = marked.sum() / (marked.sum() + unmarked.sum() + 1)
    return np.where(lessons.imagined, 0, (1 - share) * others / (1 - share * others))


class _Design:
    """A logistic regression whose offset is the evidence without labels."""

    def __init__(self, pairs: Description) -> None:
        self.evidence = pairs.evidence.sum(axis=1, dtype=np.float64)
        self._doubt = probability_of(self.evidence) * probability_of(-self.evidence) + 1e-9
        present = ~np.isnan(pairs.features)
        self._centres = self._doubt @ np.nan_to_num(pairs.features) / np.maximum(self._doubt @ present, 1e-12)
        centred = np.nan_to_num(pairs.features - self._centres)
        near = (self.evidence > _NEAR_LOG_ODDS) + 1e-3
        self._spreads = np.maximum(np.sqrt(near @ centred**2 / near.sum()), _LEAST_SPREAD)
        self._dense = np.column_stack([np.ones(len(centred)), self.evidence, centred / self._spreads])

        self._word_places, columns = np.unique(pairs.words.indices, return_inverse=True)
        shape = (len(centred), len(self._word_places))
        self._words = sparse.csr_array((pairs.words.data.astype(np.float64), columns, pairs.words.indptr), shape)
        penalties = [_INTERCEPT_PENALTY, _SCALE_PENALTY, _FEATURE_PENALTY, _WORD_PENALTY]
        self._penalties = np.repeat(penalties, [1, 1, len(self._spreads), shape[1]])
        self._weights = np.zeros(len(self._penalties))

    def _log_odds(self, weights: Array) -> Array:
        dense, words = np.split(weights, [self._dense.shape[1]])
        return np.asarray(self.evidence + self._dense @ dense + self._words @ words)

    def fit(self, targets: Array, pair_weights: Array) -> Array:
        """Returns the pairs' log-odds."""
        # The dense features are strongly correlated. L-BFGS needs far fewer steps once they are whitened.
        width = self._dense.shape[1]
        doubt = pair_weights * (self._doubt + _LEAST_DOUBT)
        curvature = (self._dense.T * doubt) @ self._dense + np.diag(self._penalties[:width])
        root = np.linalg.cholesky(curvature).T
        whitening = np.linalg.inv(root)

        def unwhitened(point: Array) -> Array:
            return np.concatenate([whitening @ point[:width], point[width:] * _WORD_STEP])

        def loss(point: Array) -> tuple[float, Array]:
            weights = unwhitened(point)
            log_odds = self._log_odds(weights)
            softplus = np.logaddexp(0, log_odds)
            errors = pair_weights * (np.exp(log_odds - softplus) - targets)
            gradient = np.concatenate([errors @ self._dense, errors @ self._words]) + self._penalties * weights
            value = pair_weights @ (softplus - targets * log_odds) + self._penalties @ weights**2 / 2
            return float(value), np.concatenate([gradient[:width] @ whitening, gradient[width:] * _WORD_STEP])

        start = np.concatenate([root @ self._weights[:width], self._weights[width:] / _WORD_STEP])
        options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-6}
        self._weights = unwhitened(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
        return self._log_odds(self._weights)

    def model(self) -> PairModel:
        (intercept, scale), features, words = np.split(self._weights, [2, self._dense.shape[1]])
        said = np.abs(words) > _LEAST_WORD_WEIGHT
        return PairModel(
            1 + float(scale),
            float(intercept),
            self._centres.astype(np.float32),
            (features / self._spreads).astype(np.float32),
            self._word_places[said],
            words[said].astype(np.float32),
            np.zeros(0, np.uint64),
        )
