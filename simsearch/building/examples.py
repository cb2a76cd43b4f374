"""Gathering what a model learns from: a bounded sample of the items, and the rows that pairs or events name."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from simsearch.errors import warn
from simsearch.learners.labels import Labels
from simsearch.learners.supervision import Supervision
from simsearch.numeric.arrays import Array, find_sorted, not_none, sample
from simsearch.numeric.pairs import Pairs
from simsearch.storage.events import all_events, live_keys
from simsearch.storage.items import Items
from simsearch.storage.judgements import between_items, stored_queries, with_stored_queries
from simsearch.storage.pairs import Findable
from simsearch.storage.shard import Batch
from simsearch.storage.state import State
from simsearch.tables import Schema, Table
from simsearch.tables.events import Events, keys_of
from simsearch.tables.pairs import IdPairs
from simsearch.training.split_hash import row_hashes

MOST_TRAINING_ROWS = 62_000  # 60,000 to learn from, past which models gain little, and 2,000 to hold out
_MOST_PAIRED_ROWS = 200_000
_MOST_SEARCHED_FOR_LABELS = 20 * MOST_TRAINING_ROWS  # fills the sample even if only one item in twenty has a label


class Examples(NamedTuple):
    table: Table
    """The items' rows, and then any query rows."""
    known: Supervision
    positions: Array
    """Of the items."""


class _Log(NamedTuple):
    """Events, and the items that they may be for."""

    events: Events
    positions: Array
    keys: Array

    def busiest(self) -> Array:
        """The positions of those with the most events."""
        named, counts = np.unique(self.events.items, return_counts=True)
        places = find_sorted(named, self.keys)
        rows = np.flatnonzero(places >= 0)
        return np.asarray(self.positions[rows[np.argsort(-counts[places[rows]], kind="stable")[:_MOST_PAIRED_ROWS]]])


class _Items(Findable, Protocol):
    """Items by position, whether they are stored yet or not."""

    def table(self, positions: Array) -> Table: ...

    def labels(self, positions: Array) -> Array: ...


@dataclass(frozen=True)
class _Unstored:
    batch: Batch

    def table(self, positions: Array) -> Table:
        if len(positions) == len(self.batch.ids):
            return self.batch.table
        return self.batch.table.take(positions)

    def labels(self, positions: Array) -> Array:
        if self.batch.labels is None:
            return np.full(len(positions), None)
        return np.asarray(self.batch.labels[positions])

    def find(self, ids: Array) -> Array:
        return self._items.find(ids)

    @functools.cached_property
    def _items(self) -> Items:
        """This sorts every id, which only pairs need."""
        return Items.of(self.batch.ids, None)


def of_batch(
    batch: Batch, schema: Schema, feedback: Sequence[IdPairs], seed: int, events: Events | None = None
) -> Examples:
    """`feedback` holds the judgements that stand, as `storage.judgements.current` gives them."""
    positions = np.arange(len(batch.ids))
    log = None if events is None else _Log(events, positions, keys_of(batch.ids.tolist()))
    return _gather(_Unstored(batch), schema, positions, feedback, log, seed)


def of_state(state: State, feedback: Sequence[IdPairs]) -> Examples:
    seed = state.indexing.seed
    events = all_events(state)
    log = None if events is None else _Log(events, *live_keys(state))
    return _gather(state, state.ranker.schema, state.sample(_MOST_SEARCHED_FOR_LABELS, seed), feedback, log, seed)


def _gather(
    items: _Items, schema: Schema, candidates: Array, feedback: Sequence[IdPairs], log: _Log | None, seed: int
) -> Examples:
    rng = np.random.default_rng(seed)
    sampled = _labelled_first(items, candidates, rng)
    item_pairs = _bounded(between_items(items, feedback), rng)
    query_pairs = _bounded(with_stored_queries(items, feedback), rng)
    query_rows, query_numbers = np.unique(query_pairs.first, return_inverse=True)
    positions = np.unique(np.concatenate([sampled, item_pairs.first, item_pairs.second, query_pairs.second]))
    baskets = None
    if log is not None:
        positions = np.union1d(positions, log.busiest())
        baskets = log.events.among(log.keys[np.searchsorted(log.positions, positions)]) or None

    table = items.table(positions)
    labels = items.labels(positions)
    queries = stored_queries(feedback)
    if queries is not None and len(query_rows):
        table = _with_queries_under(table, queries.take(query_rows), schema)
        labels = np.concatenate([labels, np.full(len(query_rows), None)])

    pairs = Pairs(
        first=np.concatenate([np.searchsorted(positions, item_pairs.first), len(positions) + query_numbers]),
        second=np.searchsorted(positions, np.concatenate([item_pairs.second, query_pairs.second])),
        values=np.concatenate([item_pairs.similar, query_pairs.similar]),
    )
    _warn_of_equal_rows(table, schema, pairs)
    return Examples(table, Supervision(Labels.of(labels), pairs, len(positions), baskets=baskets), positions)


def _with_queries_under(items: Table, queries: Table, schema: Schema) -> Table:
    """Query rows have only the features, so the result has no other columns, but for those that shape a split."""
    numbers = queries.numbers
    names = queries.number_names
    others = dict(queries.others)
    for name in filter(None, (schema.group_column, schema.time_column)):
        if name in items.others and name not in others:
            others[name] = np.full(len(queries), None, items.others[name].dtype)
        elif name in items.number_names and name not in names:
            numbers = np.column_stack([numbers, np.full(len(queries), np.nan)])
            names = (*names, name)
    queries = replace(queries, numbers=numbers, number_names=names, others=others)
    return Table.concatenate([queries.take(slice(0)), items, queries])  # the first decides the columns


def _labelled_first(items: _Items, candidates: Array, rng: np.random.Generator) -> Array:
    """A sample of the labelled candidates, filled up with the others."""
    has_label = not_none(items.labels(candidates))
    labelled = candidates[has_label]
    labelled = labelled[sample(len(labelled), MOST_TRAINING_ROWS, rng)]
    others = candidates[~has_label]
    others = others[sample(len(others), MOST_TRAINING_ROWS - len(labelled), rng)]
    return np.concatenate([labelled, others])


def _bounded(pairs: Pairs, rng: np.random.Generator) -> Pairs:
    if len(np.union1d(pairs.first, pairs.second)) <= _MOST_PAIRED_ROWS:
        return pairs
    return pairs.take(sample(len(pairs), _MOST_PAIRED_ROWS // 2, rng))


def _warn_of_equal_rows(table: Table, schema: Schema, pairs: Pairs) -> None:
    if pairs.similar.all():
        return
    hashes = row_hashes(table, schema.features, 0)
    equal = hashes[pairs.first] == hashes[pairs.second]
    contradicted = equal & ~pairs.similar
    if contradicted.any():
        warn(
            f"{equal.sum():,} pairs join rows with equal features, and {contradicted.sum():,} of them "
            "are labelled different. No similarity can part those; check their labels, or add a column."
        )
