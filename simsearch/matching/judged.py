"""The user's verdicts by position, so that the scorer can learn from them and every answer can respect them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simsearch.matching.blocking import pair_keys
from simsearch.matching.clusters import Edges, components
from simsearch.numeric.arrays import Array
from simsearch.storage.judgements import row_keys
from simsearch.storage.pairs import Findable
from simsearch.storage.state import Feedback, State
from simsearch.tables import Table

# Labels name single things, rather than classes, only if there are many of them and each has few rows.
_FEWEST_THINGS = 20
_MOST_ROWS_OF_A_THING = 50


@dataclass(frozen=True, eq=False)
class Judged:
    """Pairs whose items still exist. With `queries`, `first` holds row numbers of that table."""

    first: Array
    second: Array
    similar: Array
    queries: Table | None = None

    def __len__(self) -> int:
        return len(self.first)

    def take(self, pairs: Array) -> "Judged":
        return Judged(self.first[pairs], self.second[pairs], self.similar[pairs], self.queries)

    @property
    def edges(self) -> Edges:
        return Edges(self.first, self.second, self.similar)

    def verdicts(self, first: Array, second: Array) -> Array:
        """For each pair 1 if it was judged the same, -1 if different, and else 0."""
        wanted = self._keys(first, second)
        keys = self._keys(self.first, self.second)
        return np.isin(wanted, keys[self.similar]).astype(np.int8) - np.isin(wanted, keys[~self.similar])

    def implied(self, first: Array, second: Array) -> Array:
        """The same, where two items that were each judged the same as a third are the same too."""
        verdicts = self.verdicts(first, second)
        if self.queries is not None or not self.similar.any() or not first.size:
            return verdicts
        count = 1 + max(positions.max() for positions in (first, second, self.first, self.second))
        groups = components(count, self.first[self.similar], self.second[self.similar])
        return np.where((verdicts == 0) & (groups[first] == groups[second]), 1, verdicts)

    def _keys(self, first: Array, second: Array) -> Array:
        if self.queries is None:
            return pair_keys(first, second)
        return np.asarray(first.astype(np.int64) << 32 | second)


def has_classes(state: State) -> bool:
    """Whether the labels plainly stand for kinds of thing, so that "similar" cannot mean "the same thing"."""
    sizes = state.class_sizes[state.live_classes]
    if not len(sizes):
        return False
    if state.trained.options.task in ("tags", "regress"):
        return True
    return bool(len(sizes) < _FEWEST_THINGS or sizes.mean() > _MOST_ROWS_OF_A_THING)


def between_items(items: Findable, feedback: Sequence[Feedback]) -> Judged:
    for each in feedback:
        if each.queries is None:
            judged = Judged(items.find(each.first), items.find(each.second), each.similar)
            return judged.take((judged.first >= 0) & (judged.second >= 0) & (judged.first != judged.second))
    return _none(None)


def with_stored_queries(items: Findable, feedback: Sequence[Feedback]) -> Judged:
    for each in feedback:
        if each.queries is not None:
            judged = Judged(each.first, items.find(each.second), each.similar, each.queries)
            return judged.take(judged.second >= 0)
    return _none(None)


def with_queries(state: State, feedback: Sequence[Feedback], queries: Table) -> Judged:
    """The verdicts on some query rows, which are known by their cells and not by their ids."""
    stored = with_stored_queries(state, feedback)
    if stored.queries is None:
        return _none(queries)
    features = state.ranker.schema.features
    stored_rows = {key: row for row, key in enumerate(row_keys(stored.queries, features))}
    rows = np.array([stored_rows.get(key, -1) for key in row_keys(queries, features)], np.int64)

    stored = stored.take(np.argsort(stored.first, kind="stable"))
    starts = np.searchsorted(stored.first, rows)
    counts = np.searchsorted(stored.first, rows, "right") - starts
    pairs = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return Judged(np.repeat(np.arange(len(rows)), counts), stored.second[pairs], stored.similar[pairs], queries)


def _none(queries: Table | None) -> Judged:
    return Judged(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool), queries)
