"""Pairs that users give by id, resolved to rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simsearch.arrays import Array
from simsearch.collection.changing import numbered
from simsearch.errors import SimsearchError
from simsearch.learners.metric import LearnedMetric
from simsearch.storage.shard import Items
from simsearch.storage.state import Feedback, State
from simsearch.tables import PairList, Schema, Table, read_like, read_pairs


@dataclass(frozen=True, eq=False)
class Resolved:
    """Pairs with the positions of their items. With `queries`, `first` holds row numbers of that table."""

    given: PairList
    first: Array
    second: Array
    queries: Table | None

    def first_rows(self, state: State) -> Table:
        return state.table(self.first) if self.queries is None else self.queries.take(self.first)

    def as_feedback(self) -> Feedback:
        """By id, which outlasts positions, and with only the query rows that are named."""
        if self.queries is None:
            return Feedback(self.given.first, self.given.second, self.given.similar)
        rows, first = np.unique(self.first, return_inverse=True)
        return Feedback(first, self.given.second, self.given.similar, self.queries.take(rows))


def resolve(pairs: Any, queries: Any, schema: Schema, items: State | Items) -> Resolved:
    given = pairs if isinstance(pairs, PairList) else read_pairs(pairs)
    second = _positions(given, given.second, items, "an item")
    if queries is None:
        return Resolved(given, _positions(given, given.first, items, "an item"), second, None)
    rows = read_like(queries, schema, stored=False)
    ids = numbered(0, len(rows.table)) if rows.ids is None else rows.ids
    if not len(ids):
        raise SimsearchError("The table of queries has no rows.")
    return Resolved(
        given, _positions(given, given.first, Items.of(ids, None), "a row of the queries"), second, rows.table
    )


def _positions(pairs: PairList, ids: Array, among: State | Items, what: str) -> Array:
    positions = among.find(ids)
    absent = np.flatnonzero(positions < 0)
    if len(absent):
        more = f" {len(absent) - 1:,} more pairs name unknown ids." if len(absent) > 1 else ""
        raise SimsearchError(
            f"{pairs.place(int(absent[0]))}: {str(ids[absent[0]])!r} is not the id of {what}.{more} "
            "Correct the id, or remove the pair; id_a names a row of --queries when that is given."
        )
    return positions


def with_kept(feedback: Feedback, metric: LearnedMetric) -> Feedback:
    """The same with its query rows' embeddings, so that no retrain computes them again."""
    return feedback if feedback.queries is None else replace(feedback, queries=metric.view.keep(feedback.queries))


def threshold_of(state: State) -> float:
    """The score that parts similar from different; without held-out pairs, the one that 5% of random pairs pass."""
    threshold = state.trained.calibration.threshold
    if threshold is None:
        rows = state.table(state.sample(500))
        others = rows.take(np.roll(np.arange(len(rows)), len(rows) // 3 + 1))
        threshold = float(np.quantile(state.model.paired(rows, others), 0.95))
    return threshold
