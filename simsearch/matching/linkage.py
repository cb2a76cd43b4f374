"""The two tables that pairs join, and the candidates that the index finds for a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simsearch.matching.profiles import Profile, Profiler
from simsearch.numeric.arrays import Array, mix
from simsearch.numeric.pairs import Pairs, components, ordered_keys, unordered_keys
from simsearch.search.pipeline import FanOut, find_hits, search_around
from simsearch.search.request import Request
from simsearch.search.session import Session
from simsearch.storage.judgements import between_items, on_queries
from simsearch.storage.state import State
from simsearch.tables import Table
from simsearch.tables.events import keys_of
from simsearch.tables.pairs import IdPairs
from simsearch.training.split_hash import row_hashes

BLOCK_QUERIES = 5000  # with their candidates, so many fit in memory at once
SEARCHED_ROWS = 1000  # their candidates stand for all pairs, at a cost that does not grow with the collection
_CANDIDATES = 20  # the ranker seldom puts a true match lower
_MOST_ITEMS_SEARCHED_IN_FULL = 20_000
_POSTINGS = 2000  # a query reads this many, from its rarest n-grams, so its cost does not grow with the items


@dataclass(frozen=True, eq=False)
class Linkage:
    """The right table is the items. The left is `queries` (record linkage) or else the items too (deduplication)."""

    state: State
    queries: Table | None = None
    fan_out: FanOut | None = None

    @classmethod
    def of(cls, session: Session, queries: Table | None = None) -> "Linkage":
        return cls(session.state, queries, session.fan_out)

    def left(self, rows: Array) -> Table:
        return self.state.table(rows) if self.queries is None else self.queries.take(rows)

    def narrowed(self, rows: Array) -> tuple["Linkage", Array]:
        """(a linkage in which just these left rows have had their costly features computed, their numbers there)."""
        if self.queries is None:
            return self, rows
        queries = self.state.ranker.view.with_costly_features(self.queries.take(rows))
        return replace(self, queries=queries), np.arange(len(rows))

    def item_keys(self, positions: Array) -> Array:
        """Hashes of the ids, by which a stored scorer knows items without naming them."""
        return keys_of(self.state.ids(positions).tolist())

    def keys(self, judged: Pairs) -> Array:
        """A hash for each judged pair, with its verdict."""
        if self.queries is None:
            left = self.item_keys(judged.first)
        else:
            left = row_hashes(self.left(judged.first), self.state.ranker.schema.features, 0).view(np.uint64)
        return np.asarray(mix(left) + mix(self.item_keys(judged.second)) + judged.similar)

    def ranker_scores(self, first: Array, second: Array) -> Array:
        return self.state.ranker.paired(self.left(first), self.state.table(second))

    def candidates(self, rows: Array) -> Array:
        """Positions, in shape (rows, candidates). An item is left out of its own."""
        state = self.state
        if self.queries is None:
            return _interleaved([search_around(state, rows, each, self.fan_out)[2] for each in _requests(state)])
        queries = state.ranker.view.with_costly_features(self.left(rows))
        return _interleaved([find_hits(state, queries, each, self.fan_out)[1] for each in _requests(state)])

    def prepared(self, profiler: Profiler, first: Array, second: Array) -> tuple[Profile, Array, Array]:
        """The rows of some pairs in one table, and the pairs as its row numbers."""
        if self.queries is None:
            positions, rows = np.unique(np.append(first, second), return_inverse=True)
            table = self.state.table(positions)
        else:
            rows = np.arange(2 * len(first))
            table = Table.concatenate([self.left(first), self.state.table(second)])
        return Profile(profiler, table), rows[: len(first)], rows[len(first) :]

    def judged(self, feedback: Sequence[IdPairs]) -> Pairs:
        """The stored judgements on pairs of these two tables."""
        if self.queries is None:
            return between_items(self.state, feedback)
        return on_queries(self.state, feedback, self.queries)

    def verdicts(self, judged: Pairs, first: Array, second: Array) -> Array:
        """For each pair 1 if it is among those judged the same, -1 if among the different, and else 0."""
        pair_keys = unordered_keys if self.queries is None else ordered_keys
        wanted = pair_keys(first, second)
        keys = pair_keys(judged.first, judged.second)
        return np.isin(wanted, keys[judged.similar]).astype(np.int8) - np.isin(wanted, keys[~judged.similar])

    def implied_verdicts(self, judged: Pairs, first: Array, second: Array) -> Array:
        """The same, with the transitive closure of the matches between items."""
        verdicts = self.verdicts(judged, first, second)
        if self.queries is not None or not judged.similar.any() or not first.size:
            return verdicts
        count = 1 + max(positions.max() for positions in (first, second, judged.first, judged.second))
        groups = components(count, judged.take(judged.similar))
        return np.where((verdicts == 0) & (groups[first] == groups[second]), 1, verdicts)


def _requests(state: State) -> list[Request]:
    """A ranker can be misled by a price or by its few labels, so the rarest words are asked as well."""
    schema = state.ranker.schema
    if not any(schema.types[name] == "text" for name in schema.features):
        return [Request(_CANDIDATES, model_only=False)]
    by_words = Request(_CANDIDATES, budget=_POSTINGS, text_only=True)
    if state.live <= _MOST_ITEMS_SEARCHED_IN_FULL:
        return [by_words, Request(_CANDIDATES)]
    by_ranker = Request(_CANDIDATES, budget=_POSTINGS)
    if not state.trained.learned:  # within a budget, a plain ranker goes by the rarest words itself
        return [by_ranker]
    return [by_words, by_ranker]


def _interleaved(lists: list[Array]) -> Array:
    """Each query's best candidate from each list, then its second best, and so on, without repeats."""
    count, width = lists[0].shape
    mixed = np.stack(lists, axis=2).reshape(count, width * len(lists))
    repeated = np.tril(mixed[:, :, None] == mixed[:, None, :], -1).any(axis=2)
    return np.take_along_axis(mixed, np.argsort(repeated, axis=1, kind="stable")[:, :width], axis=1)
