"""Query rows with their candidates, each of which is seen beside the others."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from simsearch.matching.linkage import BLOCK_QUERIES, Linkage
from simsearch.matching.profiles import OTHER_CANDIDATES, WHOLE_ROW, Description, Profile
from simsearch.matching.scorer import Scorer
from simsearch.numeric.arrays import Array, blocks
from simsearch.numeric.pairs import Pairs, ordered_keys, with_each
from simsearch.tables import Table

CANDIDATES = 10
_LEADERS = 2  # a query's other candidates show how alike its non-matches are
USUALLY_MATCHED = 0.5  # of query rows, until a file shows otherwise

# With nothing to learn from, a title that is well ahead of the others, or shares a model number, is probably the match.
_LOG_ODDS_A_LEAD = 40.0
_MOST_LEAD = 0.15  # a wider lead shows only that nothing else is near, as is so when the true match is absent
_LOG_ODDS_OF_A_CODE = 3.0


def ranks(owners: Array, values: Array) -> Array:
    """Of each value among those of its owner, from 0 for the highest."""
    order = np.lexsort((-values, owners))
    return np.asarray(order.argsort() - np.searchsorted(owners[order], owners))


def highest(owners: Array, values: Array) -> Array:
    """For each value, the highest of its owner's, or 0."""
    highest = np.zeros(owners.max(initial=0) + 1)
    np.maximum.at(highest, owners, values)
    return highest[owners]


@dataclass(frozen=True, eq=False)
class Shortlists:
    scorer: Scorer
    linkage: Linkage
    profile: Profile
    """The queries are its first rows, and the items follow."""
    rows: Array
    """For each query, its number in the linkage."""
    positions: Array
    """For each item, its position in the collection."""
    first: Array
    second: Array
    """The pairs, as rows of the profile."""
    background: Array
    """For each query, the likeness of its lesser candidates."""

    @classmethod
    def of(cls, scorer: Scorer, linkage: Linkage, rows: Array, wanted: Pairs) -> "Shortlists":
        """Of some query rows, ascending. The first pairs are the `wanted`, which are distinct and on those rows."""
        some, numbers = linkage.narrowed(rows)
        candidates = some.candidates(numbers)
        positions, places = np.unique(np.append(wanted.second, candidates), return_inverse=True)
        profile = Profile(scorer.profiler, Table.concatenate([some.left(numbers), linkage.state.table(positions)]))
        named, found = np.split(places + len(rows), [len(wanted)])
        found = found.reshape(candidates.shape)
        likeness = profile.agreements(*with_each(np.arange(len(rows)), found)).likeness.reshape(found.shape)
        best = np.argsort(-likeness, axis=1, kind="stable")[:, :CANDIDATES]
        background = np.take_along_axis(likeness, best, axis=1)[:, _LEADERS:].sum(axis=1) / (CANDIDATES - _LEADERS)

        first, second = with_each(np.arange(len(rows)), np.take_along_axis(found, best, axis=1))
        asking = np.searchsorted(rows, wanted.first)
        new = ~np.isin(ordered_keys(first, second), ordered_keys(asking, named))
        first = np.append(asking, first[new])
        return cls(scorer, linkage, profile, rows, positions, first, np.append(named, second[new]), background)

    @property
    def pairs(self) -> tuple[Array, Array]:
        """As (rows of the linkage, positions)."""
        return self.rows[self.first], self.positions[self.second - len(self.rows)]

    @functools.cached_property
    def _alone(self) -> Description:
        return self.profile.describe(self.first, self.second)

    @property
    def likeness(self) -> Array:
        return self._alone.agreements.likeness

    def described(self, *features: Array) -> Description:
        """With the queries' background, and further features that the other candidates give."""
        alone = self._alone
        added = [-self.background[self.first], *features]
        terms = np.append(alone.terms, np.full(len(added), self.scorer.profiler.terms.index(OTHER_CANDIDATES)))
        return alone._replace(features=np.column_stack([alone.features, *added]), terms=terms)

    @functools.cached_property
    def evidence(self) -> Array:
        """However few duplicates the items have, a query row may well have a match."""
        scorer = self.scorer
        mixture = replace(scorer.mixture, rates=scorer.mixture.rates.clip(USUALLY_MATCHED / scorer.items))
        return scorer.corrected(mixture.terms(self._alone.agreements, scorer.profiler), self._alone)

    @functools.cached_property
    def leads(self) -> Array:
        """How far each pair's likeness is ahead of that of its query's other candidates."""
        is_best = ranks(self.first, self.likeness) == 0
        runners_up = highest(self.first, np.where(is_best, 0, self.likeness))
        return np.asarray(self.likeness - np.where(is_best, runners_up, highest(self.first, self.likeness)))

    def hinted(self) -> Array:
        profiler = self.scorer.profiler
        by_lead = _LOG_ODDS_A_LEAD * self.leads.clip(-2 * _MOST_LEAD, _MOST_LEAD)
        by_code = _LOG_ODDS_OF_A_CODE * self.profile.share_a_code(self.first, self.second)
        terms = self.evidence.copy()
        terms[:, profiler.terms.index(OTHER_CANDIDATES)] += profiler.wordiness * by_lead
        terms[:, profiler.terms.index(WHOLE_ROW)] += profiler.wordiness * by_code
        return terms

    def with_leads(self, leads: Array, claims: Array) -> Description:
        """`claims` has, for each pair, the likeness of the item to another row that was judged to be its match."""
        gaps = (leads, self.likeness - claims)
        return self.described(*(each for gap in gaps for each in (gap, gap.clip(-_MOST_LEAD, _MOST_LEAD), gap >= 0)))

    def terms(self) -> Array:
        """The pairs' log-odds by the stored scorer, in shape (pairs, terms). The other queries play no part."""
        scorer = self.scorer
        if scorer.with_queries is None:
            return self.hinted()
        claims = np.array([scorer.claims.get(key, 0.0) for key in self.linkage.item_keys(self.pairs[1]).tolist()])
        return scorer.with_queries.terms(self.hinted(), self.with_leads(self.leads, claims), scorer.profiler.terms)


def pair_terms(scorer: Scorer, linkage: Linkage, first: Array, second: Array) -> Array:
    """The terms of each pair's log-odds."""
    if linkage.queries is None:
        return scorer.terms(*linkage.prepared(scorer.profiler, first, second))
    _, once, places = np.unique(ordered_keys(first, second), return_index=True, return_inverse=True)
    distinct = Pairs(first, second, np.zeros(len(first), bool)).take(once)
    terms = np.zeros((len(distinct), len(scorer.profiler.terms)), np.float32)
    rows = np.unique(first)
    for block in blocks(len(rows), BLOCK_QUERIES):
        own = np.isin(distinct.first, rows[block])
        terms[own] = Shortlists.of(scorer, linkage, rows[block], distinct.take(own)).terms()[: own.sum()]
    return terms[places]
