"""The pair scorer: the log-odds that two rows are the same thing, as a sum of terms that can be shown."""

import functools
from dataclasses import dataclass

import numpy as np

from simsearch.matching import cell_grams
from simsearch.matching.profiles import PRIOR, WHOLE_ROW, Description, Profile, Profiler
from simsearch.matching.shortlists import Claims, Shortlists
from simsearch.numeric.arrays import Array, blocks

_BLOCK_PAIRS = 20_000


def probability_of(log_odds: Array) -> Array:
    """Slower than `sigmoid`, but tiny probabilities keep their digits, and so their order."""
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds.astype(np.float64))))


@dataclass(frozen=True, eq=False)
class PairModel:
    """What judged pairs add to the evidence without labels: a logistic regression on its errors."""

    scale: float
    """Of the evidence without labels."""
    intercept: float
    centres: Array
    """Each feature's value in a doubtful pair. There, or where a cell is empty, it says nothing."""
    weights: Array
    word_places: Array
    """The columns of `Description.words` that have a weight. "Upgrade" in one title alone may say much."""
    word_weights: Array
    judged: Array
    """A key for each judged pair that it learned from, so that it is never measured on those."""
    least_filled: float = 0.0
    """It has hardly seen pairs with less of `Description.filled`, so there it fades towards the rule without labels."""

    @functools.cached_property
    def _all_word_weights(self) -> Array:
        weights = np.zeros(2 * cell_grams.BUCKETS, np.float32)
        weights[self.word_places] = self.word_weights
        return weights

    def terms(self, pairs: Description, names: tuple[str, ...]) -> Array:
        """The log-odds, in shape (pairs, names)."""
        membership = pairs.terms[:, None] == np.arange(len(names))
        terms = self.scale * pairs.evidence
        terms += np.nan_to_num(pairs.features - self.centres) @ (self.weights[:, None] * membership)
        terms[:, names.index(WHOLE_ROW)] += pairs.words @ self._all_word_weights
        terms[:, names.index(PRIOR)] += self.intercept
        emptier = np.flatnonzero(pairs.filled < self.least_filled)
        trust = (pairs.filled[emptier, None] / self.least_filled) ** 2
        terms[emptier] = trust * terms[emptier] + (1 - trust) * pairs.evidence[emptier]
        return terms


@dataclass(frozen=True, eq=False)
class Scorer:
    profiler: Profiler
    between_items: PairModel | None = None
    """Learned from pairs of two items."""
    with_queries: PairModel | None = None
    """Learned from pairs of a query row and an item. It weighs the rivals too."""
    claims: Claims | None = None
    """There when `with_queries` is."""
    same_kind: bool = False
    """Whether the collection's labels or pairs join things of one kind, rather than records of one thing."""

    def item_terms(self, profile: Profile, first: Array, second: Array) -> Array:
        """The log-odds of pairs of items, in shape (pairs, profiler.terms). They depend on the two rows alone."""
        terms = np.empty((len(first), len(self.profiler.terms)), np.float32)
        for block in blocks(len(first), _BLOCK_PAIRS):
            if self.between_items is None:
                terms[block] = profile.evidence(first[block], second[block])
            else:
                pairs = profile.describe(first[block], second[block])
                terms[block] = self.between_items.terms(pairs, self.profiler.terms)
        return terms

    def query_terms(self, shortlists: Shortlists, first: Array, second: Array) -> Array:
        """The same for pairs of a query row and an item. They do not depend on the other queries."""
        if self.with_queries is None and self.between_items is not None:
            return self.item_terms(shortlists.profile, first, second)
        terms = np.empty((len(first), len(self.profiler.terms)), np.float32)
        for block in blocks(len(first), _BLOCK_PAIRS):
            if self.with_queries is None or self.claims is None:
                terms[block] = shortlists.evidence(first[block], second[block])
            else:
                pairs = shortlists.describe(first[block], second[block], self.claims)
                terms[block] = self.with_queries.terms(pairs, self.profiler.terms)
        return terms

    def explained_at(self, rows: Array, terms: Array, count: int) -> list[dict[str, float]]:
        """For each of `count` rows: the explanation of its pair if it is among `rows`, and else an empty one."""
        explanations = dict(zip(rows.tolist(), self.explained(terms), strict=True))
        return [explanations.get(row, {}) for row in range(count)]

    def explained(self, terms: Array) -> list[dict[str, float]]:
        """For each pair, the terms that said something, from the most in favour to the most against."""
        named = [zip(self.profiler.terms, row, strict=True) for row in terms.tolist()]
        return [{name: value for name, value in sorted(row, key=lambda term: -term[1]) if value} for row in named]
