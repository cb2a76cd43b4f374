"""From neighbours to a label, a calibrated confidence, and "unknown". All of it is settled on held-out rows."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from simsearch.arrays import Array, blocks, standard_error
from simsearch.errors import SimsearchError, warn
from simsearch.serialization import storable

MOST_VOTERS = 50
_FAMILIAR_HITS = 3
_PRIOR = np.array([0.0, 0.5, 0.5, 0.0])  # the weights under which confidence is about the share of the vote


@storable("vote")
@dataclass(frozen=True, eq=False)
class Vote:
    """A neighbour's vote weighs exp((score − best score) / temperature); all weigh alike when that is infinite."""

    k: int = 10
    temperature: float | None = None
    weights: Array = field(default_factory=_PRIOR.copy)
    """Of the logistic regression from the evidence to the chance of being right."""
    familiarities: Array = field(default_factory=lambda: np.zeros(0))
    """Of held-out known items, ascending."""
    longest: float | None = None
    """The longest of their vectors. Under an inner product, a far query scores high, and only its length shows it."""

    @property
    def depth(self) -> int:
        return max(self.k, 10)

    def shares(self, scores: Array, codes: Array, k: int, sizes: Array | None = None) -> Array:
        """For each of the first k hits, its label's share of their vote.

        With each class's size, only so many vote that the nearest item's class could win, however new and small it is.
        """
        scores, codes = scores[:, :k], codes[:, :k]
        weights = np.exp((scores - scores[:, :1]) / self.temperature) if self.temperature else np.ones(scores.shape)
        if sizes is not None:
            weights *= np.arange(codes.shape[1]) < 2 * sizes[codes[:, :1]].clip(min=1) - 1
        totals = np.empty(scores.shape)
        for block in blocks(len(codes), 4_000_000 // codes.shape[1] ** 2):
            totals[block] = np.einsum("qij,qj->qi", codes[block, :, None] == codes[block, None, :], weights[block])
        return np.asarray(totals / weights.sum(axis=1, keepdims=True))

    def winners(self, scores: Array, codes: Array, k: int | None = None, sizes: Array | None = None) -> Array:
        """Each query's label code. A tie goes to the nearest item's."""
        places = self.shares(scores, codes, k or self.k, sizes).round(12).argmax(axis=1)
        return np.asarray(codes[np.arange(len(codes)), places])

    def confidence(self, scores: Array, codes: Array, winners: Array) -> Array:
        return _sigmoid(self._evidence(scores, codes, winners) @ self.weights)

    def unfamiliar(self, scores: Array, vectors: Array | None, rate: float) -> Array:
        """Marks the queries less familiar than all but `rate` of the held-out known items."""
        if not len(self.familiarities):
            raise SimsearchError(
                "Abstaining needs labelled items that were held out of training. Add some, and retrain."
            )
        if rate == 0:
            return np.zeros(len(scores), bool)
        known = self.familiarities
        place = rate * (len(known) + 1)
        threshold = known[int(np.clip(place - 1, 0, len(known) - 1))]
        if place < 1:  # beyond the least familiar of them, assume an exponential tail
            warn(f"Only {len(known)} rows were held out, so a rate under {1 / (len(known) + 1):.2g} is a rough guess.")
            threshold += math.log(place) * max(known.std(), 0.1 * abs(known[0]))
        too_long = (
            np.linalg.norm(vectors, axis=1) > 1.5 * self.longest if self.longest and vectors is not None else False
        )
        return np.asarray((_familiarity(scores) < threshold) | too_long)

    def _evidence(self, scores: Array, codes: Array, winners: Array) -> Array:
        """A constant, the log odds of the winner's weighted and plain shares, and the query's rank in familiarity."""
        agree = codes[:, : self.depth] == winners[:, None]
        weighted = (self.shares(scores, codes, self.depth) * agree).max(axis=1)
        known = self.familiarities
        rank = (np.searchsorted(known, _familiarity(scores)) + 0.5) / (len(known) + 1)
        return np.column_stack(
            [np.ones(len(scores)), _logit(weighted, 0.02), _logit(agree.mean(axis=1), 0.03), _logit(rank, 0.002)]
        )


def _familiarity(scores: Array) -> Array:
    return np.asarray(scores[:, :_FAMILIAR_HITS].mean(axis=1))


def _logit(shares: Array, softening: float) -> Array:
    return np.asarray(np.log((shares + softening) / (1 - shares + softening)))


def _sigmoid(values: Array) -> Array:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


def calibrate(scores: Array, codes: Array, relevant: Array, lengths: Array | None) -> Vote:
    """Settle a vote from held-out queries: their hits' scores and label codes, and which hits share their label."""
    gap = float(np.median(scores[:, 0] - scores[:, :10][:, -1])) or float(scores.std()) or 1.0
    usual = Vote(10, 2 * gap)
    rivals = [
        Vote(k, temperature) for k in (3, 5, 10, 20, MOST_VOTERS) for temperature in (gap / 8, gap / 2, 2 * gap, None)
    ]

    def right(vote: Vote) -> Array:
        return np.asarray((relevant & (codes == vote.winners(scores, codes)[:, None])).any(axis=1), float)

    best = max(rivals, key=lambda vote: right(vote).mean())
    gains = right(best) - right(usual)
    vote = best if gains.mean() > standard_error(gains) else usual
    vote = replace(
        vote, familiarities=np.sort(_familiarity(scores)), longest=None if lengths is None else float(lengths.max())
    )
    return replace(vote, weights=_logistic(vote._evidence(scores, codes, vote.winners(scores, codes)), right(vote)))


def _logistic(evidence: Array, outcomes: Array) -> Array:
    """Newton's method, with a pull towards the prior that matters only when the rows are few.

    Evidence may only raise confidence. The shares are nearly collinear, and weights of opposite sign would not carry
    over to the whole collection, where each class has more items.
    """
    weights, pull = np.zeros(len(_PRIOR)), np.diag([0.5, 4.0, 4.0, 4.0])
    for _ in range(30):
        chances = _sigmoid(evidence @ weights)
        curvature = evidence.T @ (evidence * (chances * (1 - chances))[:, None]) + pull
        step = np.linalg.solve(curvature, evidence.T @ (chances - outcomes) + pull @ (weights - _PRIOR))
        weights -= step / max(1.0, math.hypot(*step))
    worst = 1 + int(weights[1:].argmin())
    if weights[worst] < -1e-9:
        used = np.arange(len(weights)) != worst
        return np.asarray(_logistic(evidence * used, outcomes) * used)
    return weights


def best_threshold(scores: Array, similar: Array) -> float:
    """The score above which to call a pair similar, for the best balanced accuracy."""
    distinct, places = np.unique(scores, return_inverse=True)
    gains = np.bincount(places, np.where(similar, -1 / max(similar.sum(), 1), 1 / max((~similar).sum(), 1))).cumsum()
    best = int(gains.argmax())
    return float(distinct[best : best + 2].mean())
