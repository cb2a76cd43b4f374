"""Gathering what a model learns from: a bounded sample of the items, and the rows that pairs name."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simsearch.arrays import Array, sample
from simsearch.errors import warn
from simsearch.learners.holdout import row_draws
from simsearch.learners.labels import Labels
from simsearch.learners.supervision import Pairs, Supervision
from simsearch.storage.shard import Batch, Items
from simsearch.storage.state import Feedback, State
from simsearch.tables import Schema, Table

MOST_TRAINING_ROWS = 62_000
_MOST_PAIRED_ROWS = 200_000

Examples = tuple[Table, Supervision, Array]
"""(the items' rows and then any query rows, what is known of them, the items' positions)."""


@dataclass(frozen=True)
class _Source:
    """Items by position, whether they are stored yet or not."""

    schema: Schema
    table: Callable[[Array], Table]
    labels: Callable[[Array], Array]
    find: Callable[[Array], Array]


def of_batch(batch: Batch, schema: Schema, feedback: Sequence[Feedback], seed: int) -> Examples:
    count = len(batch.ids)
    items = functools.cache(lambda: Items.of(batch.ids, None))  # it sorts every id, which only pairs need
    source = _Source(
        schema,
        lambda rows: batch.table if len(rows) == count else batch.table.take(rows),
        lambda rows: np.full(len(rows), None) if batch.labels is None else batch.labels[rows],
        lambda ids: items().find(ids),
    )
    return _gather(source, np.arange(count), feedback, seed)


def of_state(state: State, feedback: Sequence[Feedback]) -> Examples:
    source, seed = _Source(state.model.schema, state.table, state.labels, state.find), state.indexing.seed
    return _gather(source, state.sample(20 * MOST_TRAINING_ROWS, seed), feedback, seed)


def _gather(source: _Source, candidates: Array, feedback: Sequence[Feedback], seed: int) -> Examples:
    rng, has_label = np.random.default_rng(seed), np.not_equal(source.labels(candidates), np.array(None))
    labelled, others = candidates[has_label], candidates[~has_label]
    labelled = labelled[sample(len(labelled), MOST_TRAINING_ROWS, rng)]
    others = others[sample(len(others), MOST_TRAINING_ROWS - len(labelled), rng)]

    pairs, queries = _merged(feedback, source)
    if len(np.union1d(pairs.first, pairs.second)) > _MOST_PAIRED_ROWS:
        pairs = pairs.take(sample(len(pairs), _MOST_PAIRED_ROWS // 2, rng))
    positions = np.unique(np.concatenate([labelled, others, pairs.first[pairs.first >= 0], pairs.second]))
    table, labels = source.table(positions), source.labels(positions)
    if queries is not None:  # these have only the features, so they lead, and decide which columns are kept
        table = Table.concatenate([queries.take(slice(0)), table, queries])
        labels = np.concatenate([labels, np.full(len(queries), None)])
    first = np.where(pairs.first < 0, len(positions) - 1 - pairs.first, np.searchsorted(positions, pairs.first))
    pairs = Pairs(first, np.searchsorted(positions, pairs.second), pairs.similar)
    _warn_of_equal_rows(table, source.schema, pairs)
    return table, Supervision(Labels.of(labels), pairs, len(positions)), positions


def _merged(feedback: Sequence[Feedback], source: _Source) -> tuple[Pairs, Table | None]:
    """(all pairs whose items still exist, their distinct query rows). A first of −1 − i is the ith query row."""
    if not feedback:
        return Pairs(), None
    tables = [each.queries for each in feedback if each.queries is not None]
    queries, rows = Table.concatenate(tables) if tables else None, np.zeros(0, int)
    if queries is not None:  # a query that came again is the same query
        draws = row_draws(queries, source.schema.features, 0)
        _, distinct, rows = np.unique(draws, return_index=True, return_inverse=True)
        queries = queries.take(distinct)
    batches = []
    for number, each in enumerate(feedback):
        second = source.find(each.second)
        if each.queries is None:
            first = source.find(each.first)
            exists = (first >= 0) & (second >= 0)
        else:
            first, rows, exists = -1 - rows[each.first], rows[len(each.queries) :], second >= 0
        batches.append(np.column_stack([first, second, each.similar, np.full(len(first), number)])[exists])
    judged = np.concatenate(batches)
    first, second, similar, _ = (judged if len(feedback) == 1 else _latest(judged)).T
    return Pairs(first, second, similar > 0), queries


def _latest(judged: Array) -> Array:
    """Of rows (first, second, similar, batch), those of the last batch that judged each pair."""
    same = np.unique(np.sort(judged[:, :2]), axis=0, return_inverse=True)[1].ravel()
    newest = np.zeros(len(judged), int)
    np.maximum.at(newest, same, judged[:, 3])
    return np.asarray(judged[judged[:, 3] == newest[same]])


def _warn_of_equal_rows(table: Table, schema: Schema, pairs: Pairs) -> None:
    if pairs.similar.all():
        return
    draws = row_draws(table, schema.features, 0)
    equal = draws[pairs.first] == draws[pairs.second]
    if (equal & ~pairs.similar).any():
        warn(
            f"{equal.sum():,} pairs join rows with equal features, and {(equal & ~pairs.similar).sum():,} of them "
            "are labelled different. No similarity can part those; check their labels, or add a column."
        )
