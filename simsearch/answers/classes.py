"""One class for each row: a weighted k-NN vote, whose confidence is a logistic regression (Platt scaling)."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from simsearch.answers import kind
from simsearch.answers.kind import DEFAULT_K, Figures, LabelAnswers, LabelKind, score_gap, softmax_weights
from simsearch.answers.labels import exact_matches, label_key
from simsearch.answers.logistic import fit_logistic
from simsearch.answers.neighbors import HeldOut, Neighborhoods
from simsearch.answers.novelty import inlier_scores
from simsearch.errors import listed, warn
from simsearch.numeric.arrays import Array, blocks, factorize, not_none
from simsearch.numeric.statistics import Z_95, clustered_error, logit, sigmoid

MIN_ANSWERABLE = 0.5  # the share of held-out rows whose class is among the training rows

# Stored models depend on these.
_MIN_LEAD = 1e-6  # by which the winner's probability exceeds 1 / classes, so that it is the likeliest
_NEAR_SHARE = 0.25  # of a class: no more of its items can be counted on to lie near a query of its own
_CLOSEST_RUNNER_UP = 0.99  # how far a loser's probability may go from an even share towards the winner's
_SMOOTHING = np.array([0.02, 0.03, 0.002, 0.02])  # added to both sides of each share, to keep its log odds finite

_PRIOR = np.array([0.0, 0.25, 0.25, 0.0, 0.5])  # under which confidence is about the share of the vote

_MAX_CELLS = 4_000_000  # of the (queries, k, k) array that is held at once
_TOP_CLASSES = 5
_RARE = 1 / 3  # of the size of the average row's class
_MIN_SUPPORT = 4  # the recall of a class with fewer rows says nothing


@dataclass(frozen=True, eq=False)
class Classes(LabelKind):
    name = "classify"
    description = "a class"

    weights: Array = field(default_factory=lambda: np.array([0.0, 0.5, 0.5, 0.0, 0.0]))
    """Of the logistic regression from `_features` to the probability of being right. By default, about the share."""
    sharp_temperature: float | None = None
    """A low one, at which a clearly nearest item stands out."""
    unvoted: float = 0.05
    """Additive smoothing: the share of a vote that is spread over all classes, so that none is impossible."""
    floor: float = 0.0
    """The least confidence. Only models of stored format 2 have one above 0."""

    @property
    def depth(self) -> int:
        return max(self.k, DEFAULT_K)

    def decide(self, neighbors: Neighborhoods, k: int | None = None) -> "ClassAnswers":
        """A novel query's confidence falls towards 1 / classes. An imputed one has the mean over its completions."""
        shares, winners = self._vote(neighbors, k)
        confidence = self._confidence(neighbors, winners)
        even = min(1 / np.count_nonzero(neighbors.sizes) + _MIN_LEAD, 1)
        if (imputed := neighbors.imputed) is not None:
            wanted = winners[imputed.rows].repeat(imputed.completions)
            probabilities = self._probability_of(imputed.neighbors, wanted).reshape(-1, imputed.completions)
            confidence[imputed.rows] = probabilities.mean(axis=1).clip(min=even)
        confidence -= np.maximum(confidence - even, 0) * (1 - np.exp(-neighbors.novelty))
        return ClassAnswers(neighbors.labels[winners], confidence, self, neighbors, shares, k)

    def _voter_weights(self, neighbors: Neighborhoods, k: int | None = None) -> Array:
        """Unless the user gave k, only so many vote that the nearest item's class could win, however small it is."""
        weights = softmax_weights(neighbors.scores[:, : k or self.k], self.temperature)
        if k is None:
            weights *= np.arange(weights.shape[1]) < self._max_voters(neighbors.sizes[neighbors.codes[:, :1]])
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _max_voters(self, class_sizes: Array) -> Array:
        winnable = 2 * np.maximum(class_sizes, 1) - 1
        return np.asarray(np.minimum(winnable, np.maximum(DEFAULT_K, _NEAR_SHARE * class_sizes)))

    def _vote(self, neighbors: Neighborhoods, k: int | None = None) -> tuple[Array, Array]:
        """(for each voter, its class's share of the vote; each query's winning code)."""
        weights = self._voter_weights(neighbors, k)
        codes = neighbors.codes[:, : weights.shape[1]]
        shares = np.empty(codes.shape)
        for block in blocks(len(codes), _MAX_CELLS // codes.shape[1] ** 2):
            same_class = codes[block, :, None] == codes[block, None, :]
            shares[block] = np.einsum("qij,qj->qi", same_class, weights[block])
        return shares, codes[np.arange(len(codes)), _winning_places(shares)]

    def _confidence(self, neighbors: Neighborhoods, winners: Array) -> Array:
        confidence = self.floor + (1 - self.floor) * sigmoid(self._features(neighbors, winners) @ self.weights)
        classes = np.count_nonzero(neighbors.sizes)
        if classes < 2:
            return confidence
        return np.asarray(np.maximum(confidence, 1 / classes + _MIN_LEAD))  # as in `probabilities`

    def _features(self, neighbors: Neighborhoods, winners: Array) -> Array:
        """A constant, and the log odds of: the winner's weighted share, its count, the inlier rank, its sharp share."""
        scores = neighbors.scores[:, : self.depth]
        agree = neighbors.codes[:, : self.depth] == winners[:, None]
        boost = np.where(agree, self._boost(neighbors.sizes[winners])[:, None], 1.0)
        weighted = boost * softmax_weights(scores, self.temperature)
        weights = np.array([weighted, boost, softmax_weights(scores, self.sharp_temperature)])
        shares = (weights * agree).sum(axis=2) / weights.sum(axis=2)
        ranks = self.detector.ranks(inlier_scores(scores))
        features = np.ones((len(scores), len(_PRIOR)))
        features[:, 1:] = logit(np.array([shares[0], shares[1], ranks, shares[2]]).T, _SMOOTHING)  # type: ignore[arg-type]
        return features

    def _boost(self, class_sizes: Array) -> Array:
        """A class of two items cannot fill ten places, so its votes count as if it could."""
        return np.asarray(np.maximum(DEFAULT_K / np.maximum(class_sizes, 1), 1))

    def probabilities(self, shares: Array, codes: Array, confidence: Array, classes: int) -> tuple[Array, Array]:
        """(that of each voter's class, shaped as `shares`; that of each class that got no vote).

        The winner has its confidence, but at least enough to stay ahead. The others divide the rest by their votes.
        """
        if classes == 1:
            return np.ones(shares.shape), np.zeros(len(shares))
        winner = _winning_places(shares)[:, None]
        won = codes == np.take_along_axis(codes, winner, axis=1)
        top = np.maximum(confidence, 1 / classes + _MIN_LEAD)[:, None]
        even = (1 - top) / (classes - 1)

        # The last column stands for any one class that got no vote.
        votes = np.pad(np.where(won, 0, shares), ((0, 0), (0, 1))) + self.unvoted / classes
        total = 1 - np.take_along_axis(shares, winner, axis=1) + self.unvoted * (classes - 1) / classes
        above_even = votes / total * (1 - top) - even
        # Where the runner-up would pass the winner, the losers are evened out until it does not.
        room = _CLOSEST_RUNNER_UP * (top - even)
        losers = even + above_even * room / np.maximum(above_even.max(axis=1, keepdims=True), room)
        return np.where(won, top, losers[:, :-1]), losers[:, -1]

    def _probability_of(self, neighbors: Neighborhoods, wanted: Array) -> Array:
        """For each query, that of one class, which need not win."""
        answers = self.decide(neighbors)
        classes = int(np.count_nonzero(neighbors.sizes))
        voted, unvoted = self.probabilities(answers.shares, answers.codes, answers.confidence, classes)
        is_wanted = answers.codes == wanted[:, None]
        return np.where(is_wanted.any(axis=1), voted[np.arange(len(voted)), is_wanted.argmax(axis=1)], unvoted)

    @classmethod
    def uncalibrated(cls, neighbors: Neighborhoods) -> Self:
        gap = score_gap(neighbors.scores)
        return cls(temperature=kind.MILD * gap, sharp_temperature=kind.SHARP * gap, weights=_PRIOR.copy())

    def _fitted(self, rows: HeldOut) -> Self:
        neighbors, labels, groups = rows
        gap = score_gap(neighbors.scores)
        truth = factorize([*neighbors.labels, *labels])[1][len(neighbors.labels) :]
        answerable = neighbors.sizes[truth] > 0
        if not answerable.any():
            return self
        if answerable.mean() < MIN_ANSWERABLE:
            # Most rows took their whole class with them. The served model has every class, so they say nothing of it.
            neighbors = neighbors.take(answerable)
            truth = truth[answerable]
            groups = None if groups is None else groups[answerable]

        rule = self._grid_search(gap, lambda candidate: candidate._merits(neighbors, truth), groups)
        _, winners = rule._vote(neighbors)
        right = winners == truth
        weights = fit_logistic(rule._features(neighbors, winners), right, _PRIOR)
        if groups is not None:
            weights = _shrunk_to_base_rate(weights, right, neighbors.sizes[winners] / neighbors.sizes.sum(), groups)
        return replace(rule, weights=weights)

    def _merits(self, neighbors: Neighborhoods, truth: Array) -> Array:
        """Being right, less the Brier score of the shares. Accuracy alone is so coarse that noise would choose."""
        shares, winners = self._vote(neighbors)
        weights = self._voter_weights(neighbors)
        is_true = neighbors.codes[:, : self.k] == truth[:, None]
        brier = 1 - 2 * (weights * is_true).sum(axis=1) + (weights * shares).sum(axis=1)
        return np.asarray((winners == truth) - brier)

    def warn_of_missed_classes(self, neighbors: Neighborhoods, truth: Array) -> None:
        """Accuracy and precision hardly move when a rare class is missed."""
        classes, sizes, recalls = _recalls(self.decide(neighbors).labels, truth)
        rare = (sizes <= _RARE * np.average(sizes, weights=sizes)) & (sizes >= _MIN_SUPPORT)
        missed = np.flatnonzero(rare & (recalls < 0.5))
        if not len(missed):
            return
        found = [f"{classes[code]!r} ({recalls[code]:.0%} of {sizes[code]:,} found)" for code in missed]
        warn(
            f"The classes are uneven, and a rare class is mostly missed: {listed(found, 3)}. Balanced accuracy is "
            f"{recalls.mean():.3f}. Add items of it, or act on its entry in `probabilities` before that reaches a half."
        )


@dataclass(frozen=True, eq=False)
class ClassAnswers(LabelAnswers):
    accuracy_name = "accuracy"

    rule: Classes
    neighbors: Neighborhoods
    shares: Array
    """For each voter, its class's share of the vote."""
    k: int | None
    """The user's own."""

    def voter_weights(self) -> Array:
        return self.rule._voter_weights(self.neighbors, self.k)

    @property
    def codes(self) -> Array:
        return self.neighbors.codes[:, : self.shares.shape[1]]

    @functools.cached_property
    def _present(self) -> Array:
        """The codes of the classes that some item has."""
        return np.flatnonzero(not_none(self.neighbors.labels) & (self.neighbors.sizes > 0))

    def top_probabilities(self) -> list[dict[Hashable, float]]:
        """Of the classes that got a vote. Where the classes are few, of all."""
        voted, unvoted = self.rule.probabilities(self.shares, self.codes, self.confidence, len(self._present))
        others = self.neighbors.labels[self._present].tolist() if len(self._present) <= _TOP_CLASSES else []
        order = np.argsort(-voted, axis=1, kind="stable")
        labels = self.neighbors.labels[np.take_along_axis(self.codes, order, axis=1)].tolist()
        probabilities = np.take_along_axis(voted, order, axis=1).tolist()
        top = []
        for own_labels, own_probabilities, rest in zip(labels, probabilities, unvoted.tolist(), strict=True):
            found = dict(zip(own_labels, own_probabilities, strict=True))
            found |= {label: rest for label in others if label not in found}
            top.append(dict(itertools.islice(found.items(), _TOP_CLASSES)))
        return top

    def probabilities_of(self, labels: Sequence[Hashable]) -> Array:
        voted, unvoted = self.rule.probabilities(self.shares, self.codes, self.confidence, len(self._present))
        places = {label: place for place, label in enumerate(self.neighbors.labels[self._present])}
        columns = np.array([places.get(label, len(places)) for label in labels], int)
        matrix = np.zeros((len(voted), len(places) + 1))  # the last column is for labels that no item has
        matrix[:, :-1] = unvoted[:, None]
        np.put_along_axis(matrix, np.searchsorted(self._present, self.codes), voted, axis=1)
        return matrix[:, columns]

    def figures(self, truth: Array) -> Figures:
        classes, sizes, recalls = _recalls(self.labels, truth)
        return {
            "accuracy": float(np.average(recalls, weights=sizes)),
            "balanced_accuracy": float(recalls.mean()),
            "class_recall": dict(sorted(zip(map(label_key, classes), recalls.tolist(), strict=True))),
        }

    def label_errors(self, given: Array, class_gaps: Array) -> tuple[Array, Array]:
        """A hard case lies near its own class as well as another, and a wrong label does not. So the gap ranks them."""
        return ~exact_matches(self.labels, given), class_gaps


def _winning_places(shares: Array) -> Array:
    """The place of each winner's first voter. A tie goes to the nearest item's class."""
    return np.asarray(shares.round(12).argmax(axis=1))


def _shrunk_to_base_rate(weights: Array, right: Array, base_rates: Array, groups: Array) -> Array:
    """James-Stein shrinkage. A few groups can be right by accident, so only a significant gain moves the confidence."""
    constant = np.zeros(len(weights))
    constant[0] = logit(base_rates.mean(), 1 / len(right))
    gains = right - base_rates
    margin = Z_95 * clustered_error(gains, groups)
    if gains.mean() <= margin:
        return constant
    return np.asarray(constant + (1 - (margin / gains.mean()) ** 2) * (weights - constant))


def _recalls(labels: Array, truth: Array) -> tuple[Array, Array, Array]:
    """(the true classes, their sizes, their recalls). A build needs these too, and so they avoid scikit-learn."""
    classes, codes = factorize(truth)
    sizes = np.bincount(codes)
    return classes, sizes, np.bincount(codes, exact_matches(labels, truth)) / sizes
