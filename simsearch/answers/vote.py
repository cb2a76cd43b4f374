"""From neighbours to a class, a calibrated confidence, and "unknown".

`answers/fitting.py` settles all of it on held-out rows. Stored models depend on the constants here.
"""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from simsearch.answers.neighbors import Neighbors
from simsearch.errors import SimsearchError, warn
from simsearch.numeric.arrays import Array, blocks
from simsearch.numeric.odds import logit, sigmoid

USUAL_VOTERS = 10
MOST_VOTERS = 50

_LEAST_LEAD = 1e-6  # by which the winner's chance passes an even share, so that it is the likeliest
_NEAR_SHARE = 0.25  # of a class: no more of its items can be counted on to lie near a query of its own
_FAMILIAR_HITS = 3
_NOVEL_RATE = 0.01  # of known queries: so few count as novel that their calibration hardly suffers
_LEAST_SPREAD = 1e-6  # where every held-out row had an exact copy
_LONGEST_FACTOR = 1.5  # a query may be this much longer than any held-out one, and still be known
_MOST_CELLS = 4_000_000  # of the (queries, k, k) array that is held at once
_NEAREST_RUNNER_UP = 0.99  # how far a loser's chance may go from an even share towards the winner's

# Added to both sides of a share before its log odds are taken, so that a unanimous vote stays finite.
_WEIGHTED_SOFTENING = 0.02
_COUNTED_SOFTENING = 0.03
_RANK_SOFTENING = 0.002


@dataclass(frozen=True, eq=False)
class Vote:
    """A neighbour's vote weighs exp((score − best score) / temperature). With no temperature, all weigh alike.

    Throughout, `scores` and `codes` are of shape (queries, neighbours), nearest first. A code stands for a class,
    and `sizes` gives the number of items with each code.
    """

    k: int = USUAL_VOTERS
    temperature: float | None = None
    weights: Array = field(default_factory=lambda: np.array([0.0, 0.5, 0.5, 0.0, 0.0]))
    """Of the logistic regression from the evidence to the chance of being right. By default, about the share."""
    familiarities: Array = field(default_factory=lambda: np.zeros(0))
    """Of held-out known items, ascending."""
    longest: float | None = None
    """The longest of their vectors. Under an inner product, a far query scores high, and only its length shows it."""
    sharp_temperature: float | None = None
    """A low one, at which a clearly nearest item stands out."""
    unvoted: float = 0.02
    """The share of a vote that is spread over all classes, so that none is impossible."""
    floor: float = 0.0
    """The least confidence. Where only two classes are ever confused, the worst answer is still right half the time."""
    caution: float = 0.0
    """In standard errors, how far below the asked rate the held-out rows put the line for "unknown"."""

    @property
    def depth(self) -> int:
        """How many neighbours the confidence reads."""
        return max(self.k, USUAL_VOTERS)

    def voter_weights(self, scores: Array, codes: Array, k: int, sizes: Array | None = None) -> Array:
        """Each of the first k neighbours' part of their vote.

        With `sizes`, only so many vote that the nearest item's class could win, however new and small it is.
        """
        weights = vote_weights(scores[:, :k], self.temperature)
        if sizes is not None:
            weights *= np.arange(weights.shape[1]) < self._most_voters(sizes[codes[:, :1]])
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _most_voters(self, class_sizes: Array) -> Array:
        winnable = 2 * class_sizes.clip(min=1) - 1
        return np.asarray(np.minimum(winnable, np.maximum(USUAL_VOTERS, _NEAR_SHARE * class_sizes)))

    def shares(self, scores: Array, codes: Array, k: int, sizes: Array | None = None) -> Array:
        """For each of the first k neighbours, its class's share of their vote."""
        weights = self.voter_weights(scores, codes, k, sizes)
        codes = codes[:, :k]
        totals = np.empty(codes.shape)
        for block in blocks(len(codes), _MOST_CELLS // codes.shape[1] ** 2):
            same_class = codes[block, :, None] == codes[block, None, :]
            totals[block] = np.einsum("qij,qj->qi", same_class, weights[block])
        return totals

    def winners(self, scores: Array, codes: Array, k: int | None = None, sizes: Array | None = None) -> Array:
        """Each query's class code."""
        places = winning_places(self.shares(scores, codes, k or self.k, sizes))
        return np.asarray(codes[np.arange(len(codes)), places])

    def confidence(self, neighbors: Neighbors, winners: Array) -> Array:
        """The chance that each winner is right. For a novel query, it falls towards an even share.

        Where cells were imputed, it is the mean over the completions.
        """
        confidence = self._confidence(neighbors.scores, neighbors.codes, winners, neighbors.sizes)
        even = min(1 / np.count_nonzero(neighbors.sizes) + _LEAST_LEAD, 1)
        if (imputed := neighbors.imputed) is not None:
            chances = self._chances_of(imputed.neighbors, winners[imputed.rows].repeat(imputed.completions))
            means = chances.reshape(-1, imputed.completions).mean(axis=1)
            confidence[imputed.rows] = means.clip(min=even)
        return np.asarray(confidence - (confidence - even).clip(min=0) * (1 - np.exp(-neighbors.novelty)))

    def _chances_of(self, neighbors: Neighbors, wanted: Array) -> Array:
        """For each query, the chance of one class, which need not win."""
        codes = neighbors.codes[:, : self.k]
        queries = np.arange(len(codes))
        shares = self.shares(neighbors.scores, codes, self.k, neighbors.sizes)
        confidence = self.confidence(neighbors, codes[queries, winning_places(shares)])
        voted, unvoted = self.chances(shares, codes, confidence, int(np.count_nonzero(neighbors.sizes)))
        is_wanted = codes == wanted[:, None]
        return np.where(is_wanted.any(axis=1), voted[queries, is_wanted.argmax(axis=1)], unvoted)

    def _confidence(self, scores: Array, codes: Array, winners: Array, sizes: Array) -> Array:
        log_odds = self.evidence(scores, codes, winners, sizes) @ self.weights
        confidence = self.floor + (1 - self.floor) * sigmoid(log_odds)
        classes = np.count_nonzero(sizes)
        if classes < 2:
            return confidence
        return np.asarray(confidence.clip(min=1 / classes + _LEAST_LEAD))  # as in `chances`

    def evidence(self, scores: Array, codes: Array, winners: Array, sizes: Array) -> Array:
        """A constant, and the log odds of the winner's shares and of the query's rank in familiarity."""
        scores = scores[:, : self.depth]
        agree = codes[:, : self.depth] == winners[:, None]
        boost = np.where(agree, self._boost(sizes[winners])[:, None], 1.0)
        weighted = _share(agree, boost * vote_weights(scores, self.temperature))
        counted = _share(agree, boost)
        sharp = _share(agree, vote_weights(scores, self.sharp_temperature))
        less_familiar = np.searchsorted(self.familiarities, familiarity(scores))
        rank = (less_familiar + 0.5) / (len(self.familiarities) + 1)
        columns = [
            np.ones(len(scores)),
            logit(weighted, _WEIGHTED_SOFTENING),
            logit(counted, _COUNTED_SOFTENING),
            logit(rank, _RANK_SOFTENING),
            logit(sharp, _WEIGHTED_SOFTENING),
        ]
        return np.column_stack(columns)

    def _boost(self, class_sizes: Array) -> Array:
        """A class of two items cannot fill ten places, so its votes count as if it could."""
        return np.asarray(USUAL_VOTERS / class_sizes.clip(1, USUAL_VOTERS))

    def chances(self, shares: Array, codes: Array, confidence: Array, classes: int) -> tuple[Array, Array]:
        """(the chance of each voter's class, shaped as `shares`; the chance of each class that got no vote).

        The winner has its confidence, but at least enough to stay ahead. The others divide the rest by their votes.
        """
        if classes == 1:
            return np.ones(shares.shape), np.zeros(len(shares))
        winner = winning_places(shares)[:, None]
        won = codes == np.take_along_axis(codes, winner, axis=1)
        top = np.maximum(confidence, 1 / classes + _LEAST_LEAD)[:, None]
        even = (1 - top) / (classes - 1)

        # The last column stands for any one class that got no vote.
        votes = np.pad(np.where(won, 0, shares), ((0, 0), (0, 1))) + self.unvoted / classes
        total = 1 - np.take_along_axis(shares, winner, axis=1) + self.unvoted * (classes - 1) / classes
        above_even = votes / total * (1 - top) - even
        # Where the runner-up would pass the winner, the losers are evened out until it does not.
        room = _NEAREST_RUNNER_UP * (top - even)
        losers = even + above_even * room / np.maximum(above_even.max(axis=1, keepdims=True), room)
        return np.where(won, top, losers[:, :-1]), losers[:, -1]

    def unfamiliar(self, scores: Array, vectors: Array | None, rate: float) -> Array:
        """Marks the queries less familiar than all but `rate` of the held-out known items."""
        if not len(self.familiarities):
            raise SimsearchError(
                "Abstaining needs labelled items that were held out of training. Add some, and retrain."
            )
        if rate == 0:
            return np.zeros(len(scores), bool)
        if rate < (finest := 1 / (len(self.familiarities) + 1)):
            warn(f"Only {len(self.familiarities)} rows were held out, so a rate under {finest:.2g} is a rough guess.")
        unfamiliar = familiarity(scores) < self._least_familiarity(rate)
        if self.longest and vectors is not None:
            unfamiliar |= np.linalg.norm(vectors, axis=1) > _LONGEST_FACTOR * self.longest
        return np.asarray(unfamiliar)

    def novelty(self, scores: Array) -> Array:
        """How far each query is less familiar than nearly all held-out items, in their standard deviations, or 0.

        Nothing was calibrated on such a query, however well its neighbours agree.
        """
        if not len(self.familiarities):
            return np.zeros(len(scores))
        return np.asarray((self._novel_below - familiarity(scores)).clip(min=0) / self._spread)

    @functools.cached_property
    def _novel_below(self) -> float:
        return self._least_familiarity(_NOVEL_RATE)

    @functools.cached_property
    def _spread(self) -> float:
        return float(max(self.familiarities.std(), 0.1 * abs(self.familiarities[0]), _LEAST_SPREAD))

    def _least_familiarity(self, rate: float) -> float:
        known = self.familiarities
        place = rate * (len(known) + 1)
        if place < 1:  # beyond the least familiar of them, assume an exponential tail
            return float(known[0] + math.log(place) * self._spread)
        place = max(1, place - self.caution * math.sqrt(place * (1 - rate)))
        return float(known[min(int(place), len(known)) - 1])


def vote_weights(scores: Array, temperature: float | None) -> Array:
    """What each neighbour weighs, where the nearest weighs 1."""
    if not temperature:
        return np.ones(scores.shape)
    return np.asarray(np.exp((scores - scores[:, :1]) / temperature))


def winning_places(shares: Array) -> Array:
    """The place of each winner's first voter. A tie goes to the nearest item's class."""
    return np.asarray(shares.round(12).argmax(axis=1))


def familiarity(scores: Array) -> Array:
    return np.asarray(scores[:, :_FAMILIAR_HITS].mean(axis=1))


def _share(agree: Array, weights: Array) -> Array:
    return np.asarray((weights * agree).sum(axis=1) / weights.sum(axis=1))
