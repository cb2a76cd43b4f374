"""What judged pairs, or a whole file's, add to the mixture's evidence: a logistic regression on its errors.

The evidence is the prior, so a few labels bend it and thousands replace it. A column may come to count for much more,
or for nothing, but agreeing on it never speaks against a pair.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from simsearch.matching import cell_grams
from simsearch.matching.profiles import PRIOR, WHOLE_ROW, Description
from simsearch.numeric.arrays import Array

# The precision of each weight's Gaussian prior, for standardised features.
_INTERCEPT_PENALTY = 0.5
_FEATURE_PENALTY = 4.0
_WORD_PENALTY = 3.0
_TAIL = 2.5  # a column's prior widens as its weights grow, so that consistent verdicts can let it decide alone
_USUAL_FEATURES = 8
_STEPS = 12
_LEAST_SPREAD = 0.15  # a feature that hardly varies in these pairs must not be blown up
_LEAST_DOUBT = 1e-3  # what any pair adds to the curvature, however sure it looks
_LEAST_WORD_WEIGHT = 1e-3  # smaller ones are not stored


def probability_of(log_odds: Array) -> Array:
    """Slower than `sigmoid`, but tiny probabilities keep their digits, and so their order."""
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds.astype(np.float64))))


def doubt_of(log_odds: Array) -> Array:
    """The variance of a verdict."""
    return np.asarray(probability_of(log_odds) * probability_of(-log_odds))


@dataclass(frozen=True, eq=False)
class Correction:
    intercept: float
    centres: Array
    """Each feature's value in a doubtful pair. There, or where a cell is empty, it says nothing."""
    weights: Array
    """Of the evidence's own terms, and then of the description's features."""
    word_places: Array
    """The columns of `Description.words` that have a weight. "Upgrade" in one title alone may say much."""
    word_weights: Array

    @functools.cached_property
    def _all_word_weights(self) -> Array:
        weights = np.zeros(2 * cell_grams.BUCKETS, np.float32)
        weights[self.word_places] = self.word_weights
        return weights

    def terms(self, evidence: Array, pairs: Description, names: tuple[str, ...]) -> Array:
        """The corrected log-odds, in the shape of the evidence: (pairs, names)."""
        owners = np.append(np.arange(len(names)), pairs.terms)
        membership = owners[:, None] == np.arange(len(names))
        features = np.nan_to_num(np.hstack([evidence, pairs.features]) - self.centres)
        terms = evidence + features @ (self.weights[:, None] * membership)
        terms[:, names.index(WHOLE_ROW)] += pairs.words @ self._all_word_weights
        terms[:, names.index(PRIOR)] += self.intercept
        return np.asarray(terms)


class Regression:
    """Is fitted by Newton's steps, between which the targets may change."""

    def __init__(self, evidence: Array, pairs: Description, worded: Array) -> None:
        """`worded` marks the pairs whose single words may get weights."""
        self.log_odds = evidence.sum(axis=1, dtype=np.float64)
        features = np.hstack([evidence, pairs.features])
        features[:, evidence.shape[1] - 2] = 0  # OTHER_CANDIDATES: on matches alone, a lead would seem to be proof
        doubt = doubt_of(self.log_odds) + _LEAST_DOUBT
        self._centres = doubt @ np.nan_to_num(features) / np.maximum(doubt @ ~np.isnan(features), 1e-12)
        centred = np.nan_to_num(features - self._centres)
        self._spreads = np.maximum(centred.std(axis=0), _LEAST_SPREAD)
        self.design = np.column_stack([np.ones(len(centred)), centred / self._spreads])
        self._terms = np.concatenate([[evidence.shape[1]], np.arange(evidence.shape[1]), pairs.terms])
        sizes = np.bincount(self._terms)
        # A term has one prior, however many features it is split into.
        self._first_penalties = (_FEATURE_PENALTY * np.maximum(sizes / _USUAL_FEATURES, 1))[self._terms]
        self._first_penalties[0] = _INTERCEPT_PENALTY
        self.penalties = self._first_penalties
        is_term = np.arange(len(self._spreads)) < evidence.shape[1]
        self._least = np.append(-np.inf, -self._spreads * is_term)
        self._weights = np.zeros(len(self.penalties))

        words = sparse.csr_array(pairs.words.multiply(worded[:, None]))
        words.eliminate_zeros()
        self._word_places, columns = np.unique(words.indices, return_inverse=True)
        self._words = sparse.csr_array((words.data, columns, words.indptr), (len(centred), len(self._word_places)))
        self._word_weights = np.zeros(len(self._word_places))

    def fit(self, targets: Array, pair_weights: Array) -> None:
        for _ in range(_STEPS):
            self.step(targets, pair_weights)

    def step(self, targets: Array, pair_weights: Array) -> None:
        def loss(log_odds: Array) -> float:
            return float(pair_weights @ (np.logaddexp(0, log_odds) - targets * log_odds))

        def descended(weights: Array, step: Array, least: Array | float, design: Array, penalties: Array) -> Array:
            before = loss(self.log_odds) + penalties @ weights**2 / 2
            for length in 0.5 ** np.arange(8):
                moved = np.maximum(weights - length * step, least)
                log_odds = self.log_odds + design @ (moved - weights)
                if loss(log_odds) + penalties @ moved**2 / 2 <= before:
                    self.log_odds = log_odds
                    return np.asarray(moved)
            return weights

        def slopes() -> tuple[Array, Array]:
            errors = probability_of(self.log_odds) - targets
            return pair_weights * errors, pair_weights * (doubt_of(self.log_odds) + _LEAST_DOUBT)

        errors, curvatures = slopes()
        gradient = errors @ self.design + self.penalties * self._weights
        free = (self._weights > self._least) | (gradient < 0)
        hessian = (self.design.T * curvatures) @ self.design + np.diag(self.penalties)
        step = np.zeros(len(free))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        self._weights = descended(self._weights, step, self._least, self.design, self.penalties)
        squares = (np.bincount(self._terms, self._weights**2) / np.bincount(self._terms)).clip(max=1)
        self.penalties = 1 / (1 / self._first_penalties + _TAIL * squares[self._terms] * (self._terms < self._terms[0]))
        if len(self._word_weights):
            errors, curvatures = slopes()
            penalties = np.full(len(self._word_weights), _WORD_PENALTY)
            step = _solve(self._words, curvatures, errors @ self._words + penalties * self._word_weights)
            self._word_weights = descended(self._word_weights, step, -np.inf, self._words, penalties)

    def correction(self) -> Correction:
        said = np.abs(self._word_weights) > _LEAST_WORD_WEIGHT
        return Correction(
            float(self._weights[0]),
            self._centres.astype(np.float32),
            (self._weights[1:] / self._spreads).astype(np.float32),
            self._word_places[said],
            self._word_weights[said].astype(np.float32),
        )


def _solve(words: Array, curvatures: Array, gradient: Array) -> Array:
    """Newton's step for the words, roughly. Their Hessian is too large to form."""
    from scipy.sparse.linalg import LinearOperator, cg

    def product(step: Array) -> Array:
        return np.asarray((curvatures * (words @ step)) @ words + _WORD_PENALTY * step)

    return np.asarray(cg(LinearOperator((len(gradient),) * 2, product, dtype=float), gradient, maxiter=8)[0])
