"""A pair of a query row and an item, seen beside its rivals: the query's other candidates, and the item's."""

import functools
from dataclasses import dataclass

import numpy as np

from simsearch.matching.profiles import OTHER_CANDIDATES, WHOLE_ROW, Description, Profile
from simsearch.numeric.arrays import Array
from simsearch.numeric.pairs import with_each

_CLAIMS_FOR_EACH_ITEM = 4
# Without labels, a candidate gains or loses this many log-odds for each unit of likeness between it and the best other.
_LEAD_WEIGHT = 20.0
_MOST_LEAD = 0.15  # a wider lead shows only that nothing else is near, as is so when the true match is absent
_MOST_LAG = 0.3
_CODE_LOG_ODDS = 3.0  # two catalogues may agree on little but a model number
_AMPLE_WEIGHT = 20.0  # that of two telling columns; where rows have more to go by, these hints fade


@dataclass(frozen=True, eq=False)
class Claims:
    """For some items, the judged query rows that are most like them. An item that has its match seldom has another."""

    ids: Array
    """Of the items, ascending."""
    keys: Array
    """Of the query rows, in shape (items, claims)."""
    likeness: Array
    """Of the same shape, with 0 for no claim."""

    def against(self, ids: Array, keys: Array) -> Array:
        """For each pair of an item and a query row, the likeness of the other rows that claim the item."""
        places = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        rival = (self.ids[places] == ids)[:, None] & (self.keys[places] != keys[:, None])
        return np.where(rival, self.likeness[places], 0)


@dataclass(frozen=True, eq=False)
class Shortlists:
    """Query rows with their candidates, in one profile: the queries are its first rows, and items follow."""

    profile: Profile
    candidates: Array
    """Rows of the profile, in shape (queries, candidates)."""
    positions: Array
    """The same candidates, as positions in the collection."""
    keys: Array
    """A number for each query, the same whenever its cells are."""
    item_ids: Array
    """For each row of the profile after the queries."""

    @functools.cached_property
    def pairs(self) -> tuple[Array, Array]:
        """Each query with each of its candidates."""
        return with_each(np.arange(len(self.candidates)), self.candidates)

    @functools.cached_property
    def likeness(self) -> Array:
        return self.profile.likeness(*self.pairs).reshape(self.candidates.shape)

    def claims(self) -> Claims:
        first, second = self.pairs
        ids, items = np.unique(self.item_ids[second - len(self.keys)], return_inverse=True)
        order = np.lexsort((-self.likeness.ravel(), items))
        ranks = np.arange(len(order)) - np.searchsorted(items[order], items[order])
        best = order[ranks < _CLAIMS_FOR_EACH_ITEM]
        places = (items[best], ranks[ranks < _CLAIMS_FOR_EACH_ITEM])
        claims = Claims(ids, *np.zeros((2, len(ids), _CLAIMS_FOR_EACH_ITEM)))
        claims.keys[places] = self.keys[first[best]]
        claims.likeness[places] = self.likeness.ravel()[best]
        return claims

    def _rivals(self, first: Array, second: Array, absent: Array | None = None) -> Array:
        """The likeness of each pair's query to its other candidates, with 0 in place of the pair's own item."""
        ignored = self.candidates[first] == second[:, None]
        if absent is not None:
            ignored |= absent[first]
        return np.where(ignored, 0, self.likeness[first])

    def evidence(self, first: Array, second: Array) -> Array:
        """`Profile.evidence`, with hints from the query's other candidates and from model numbers."""
        closeness = self.profile.closeness(first, second)
        lead = self.profile.likeness(first, second, closeness) - self._rivals(first, second).max(axis=1, initial=0)
        return self._with_hints(self.profile.evidence(first, second, closeness), first, second, lead)

    def _with_hints(self, evidence: Array, first: Array, second: Array, lead: Array) -> Array:
        profiler = self.profile.profiler
        strength = (_AMPLE_WEIGHT / max(profiler.weights.sum(), _AMPLE_WEIGHT)) ** 2
        by_lead = _LEAD_WEIGHT * lead.clip(-_MOST_LAG, _MOST_LEAD)
        by_code = _CODE_LOG_ODDS * self.profile.share_a_code(first, second)
        evidence[:, profiler.terms.index(OTHER_CANDIDATES)] = strength * by_lead
        evidence[:, profiler.terms.index(WHOLE_ROW)] += strength * by_code
        return evidence

    def describe(self, first: Array, second: Array, claims: Claims, absent: Array | None = None) -> Description:
        """`Profile.describe`, with the rivals. `absent` marks candidates to imagine gone from the collection."""
        alone = self.profile.describe(first, second)
        likeness = self.profile.likeness(first, second)
        candidates = self._rivals(first, second, absent)
        claimants = claims.against(self.item_ids[second - len(self.keys)], self.keys[first])

        features = [likeness - np.median(candidates, axis=1)]
        for rivals in (candidates, claimants):
            lead = likeness - rivals.max(axis=1)
            ahead = np.count_nonzero(rivals > likeness[:, None] + 1e-6, axis=1)
            features += [lead, lead.clip(-_MOST_LEAD, _MOST_LEAD), np.log1p(ahead)]
        term = self.profile.profiler.terms.index(OTHER_CANDIDATES)
        return Description(
            self._with_hints(alone.evidence, first, second, likeness - candidates.max(axis=1)),
            np.column_stack([alone.features, *features]).astype(np.float32),
            np.append(alone.terms, np.full(len(features), term)),
            alone.words,
            alone.filled,
        )
