"""What a whole file teaches with no labels: a row seldom matches two different things, nor an item two.

Where many rows have just one candidate that stands out in some way, that way marks a match. So EM alternates between
each pair's chance, given its rivals, and a regression on those chances. It also finds what share of the rows match.
"""

from typing import NamedTuple

import numpy as np

from simsearch.matching.correction import Correction, Regression, probability_of
from simsearch.matching.profiles import OTHER_CANDIDATES
from simsearch.matching.shortlists import USUALLY_MATCHED, Shortlists, highest
from simsearch.numeric.arrays import Array

_MOST_MATCHED = 0.99
_ROUNDS = 40
_PASSES = 3  # of messages between rows and items
_CERTAIN = 20.0  # log-odds


class Learned(NamedTuple):
    correction: Correction
    matched: Array
    """The share of the queries that have a match, and that of the items."""


class Rivalry:
    """The pairs of some shortlists, as the queries see them and as the items do."""

    def __init__(self, shortlists: Shortlists, verdicts: Array) -> None:
        """`verdicts` has 1 or -1 for a judged pair, and else 0."""
        self._shortlists = shortlists
        self._verdicts = verdicts
        self._described = shortlists.described()
        ends = (shortlists.first, shortlists.second)
        self._sides = [(owners, self._groups(owners, others)) for owners, others in (ends, ends[::-1])]

    def _groups(self, owners: Array, others: Array) -> Array:
        """Equal for an owner's best pair and those whose other ends are its duplicates, since these are no rivals."""
        shortlists = self._shortlists
        order = np.lexsort((-shortlists.likeness, owners))
        best = order[np.searchsorted(owners[order], owners)]
        groups = np.arange(len(owners))
        rest = np.flatnonzero(best != groups)
        same = rest[shortlists.scorer.terms(shortlists.profile, others[rest], others[best[rest]]).sum(axis=1) > 0]
        groups[same] = best[same]
        return groups

    def _gains(self, log_odds: Array, matched: Array) -> tuple[Array, Array]:
        """(what each pair's log-odds gain by belief propagation over the pairings, whether it leads a group)."""
        log_odds = np.where(self._verdicts, self._verdicts * _CERTAIN, log_odds.astype(np.float64))
        odds = np.exp(log_odds.clip(-_CERTAIN, _CERTAIN))
        factors = np.ones((2, len(odds)))
        for side in (0, 1) * _PASSES:
            owners, groups = self._sides[side]
            offers = odds * factors[1 - side]
            rivals = np.bincount(owners, offers)[owners] - np.bincount(groups, offers)[groups]
            factors[side] = 1 / (1 - matched[side] + rivals.clip(0))
        # A duplicate of the best is not held back by it, but must stand on its own evidence.
        leading = np.array([odds > 0.999 * highest(groups, odds) for _, groups in self._sides])
        return np.log(np.where(leading, factors, factors.clip(max=1))).sum(axis=0), leading[0] & leading[1]

    def learn(self) -> Learned:
        shortlists = self._shortlists
        verdicts = self._verdicts
        counts = np.array([len(shortlists.rows), shortlists.scorer.items])
        taught = np.bincount(shortlists.first, verdicts != 0) > 0
        weight_of_a_verdict = np.sqrt(len(taught) / max(taught.sum(), 1))
        regression = Regression(shortlists.evidence, self._described, taught[shortlists.first])
        log_odds = shortlists.hinted().sum(axis=1)
        matched = USUALLY_MATCHED * np.minimum(counts[0] / counts, 1)
        for _ in range(_ROUNDS):
            gains, leading = self._gains(log_odds, matched)
            chances = np.where(verdicts, verdicts > 0, probability_of(log_odds + gains))
            found = [np.bincount(owners, chances).clip(max=1).sum() for owners, _ in self._sides]
            matched = np.minimum(found / (counts + 1), _MOST_MATCHED)
            regression.step(chances, np.where(verdicts, weight_of_a_verdict, leading))
            log_odds = regression.log_odds
        return Learned(regression.correction(), matched)

    def terms(self, learned: Learned) -> Array:
        """The pairs' log-odds, in shape (pairs, terms)."""
        names = self._shortlists.scorer.profiler.terms
        terms = learned.correction.terms(self._shortlists.evidence, self._described, names)
        terms[:, names.index(OTHER_CANDIDATES)] += self._gains(terms.sum(axis=1), learned.matched)[0]
        return terms
