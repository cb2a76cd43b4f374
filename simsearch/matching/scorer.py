"""The pair scorer: the log-odds that two rows are the same thing, as a sum of terms that can be shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from simsearch.matching.correction import Correction
from simsearch.matching.mixture import Mixture
from simsearch.matching.profiles import Description, Profile, Profiler
from simsearch.numeric.arrays import Array, blocks

_BLOCK_PAIRS = 20_000


@dataclass(frozen=True, eq=False)
class Scorer:
    profiler: Profiler
    mixture: Mixture
    items: int
    """How many the collection had."""
    between_items: Correction | None = None
    """Learned from pairs of two items."""
    with_queries: Correction | None = None
    """Learned from pairs of a query row and an item."""
    claims: Mapping[int, float] = field(default_factory=dict)
    """By an item's key, its likeness to the query row that was judged its match. It seldom has a second."""
    judged: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    """A key for each judged pair that it learned from, so that it is never measured on those."""
    same_kind: bool = False
    """Whether the collection's labels or pairs join things of one kind, rather than records of one thing."""

    @property
    def untaught(self) -> "Scorer":
        return Scorer(self.profiler, self.mixture, self.items, same_kind=self.same_kind)

    def terms(self, profile: Profile, first: Array, second: Array) -> Array:
        """The log-odds of pairs of items, in shape (pairs, profiler.terms). They depend on the two rows alone."""
        terms = np.empty((len(first), len(self.profiler.terms)), np.float32)
        for block in blocks(len(first), _BLOCK_PAIRS):
            if self.between_items is None:
                terms[block] = self.mixture.terms(profile.agreements(first[block], second[block]), self.profiler)
            else:
                pairs = profile.describe(first[block], second[block])
                terms[block] = self.corrected(self.mixture.terms(pairs.agreements, self.profiler), pairs)
        return terms

    def corrected(self, evidence: Array, pairs: Description) -> Array:
        """The mixture's evidence, with whatever pairs of items have taught."""
        if self.between_items is None:
            return evidence
        return self.between_items.terms(evidence, pairs, self.profiler.terms)

    def explained_at(self, rows: Array, terms: Array, count: int) -> list[dict[str, float]]:
        """For each of `count` rows: the explanation of its pair if it is among `rows`, and else an empty one."""
        explanations = dict(zip(rows.tolist(), self.explained(terms), strict=True))
        return [explanations.get(row, {}) for row in range(count)]

    def explained(self, terms: Array) -> list[dict[str, float]]:
        """For each pair, the terms that said something, from the most in favour to the most against."""
        named = [zip(self.profiler.terms, row, strict=True) for row in terms.tolist()]
        return [{name: value for name, value in sorted(row, key=lambda term: -term[1]) if value} for row in named]
