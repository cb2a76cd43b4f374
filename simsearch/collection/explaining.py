"""Which columns matter, for any model: swap a column's cell for other items' cells, and see what the score loses."""

import numpy as np

from simsearch.arrays import Array, blocks
from simsearch.encoders.views import kept_with
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import is_costly
from simsearch.storage.state import State
from simsearch.tables import Table

_COLUMNS_AT_ONCE = 64


def _swapped(rows: Table, donors: Table, columns: tuple[str, ...]) -> Table:
    """The rows once for each column, with that column's cells taken from the donors."""
    copies = rows.take(np.tile(np.arange(len(rows)), len(columns)))
    for number, column in enumerate(columns):
        for name in (column, kept_with(column)) if kept_with(column) in rows.others else (column,):
            copies.column(name)[number * len(rows) : (number + 1) * len(rows)] = donors.column(name)
    return copies


def _donors(state: State, most: int) -> Table:
    return state.table(state.sample(most // 8 if is_costly(state.model.similarity) else most))


def explain(state: State, query: Table, hits: Array) -> list[dict[str, float]]:
    """For each hit, how much more it scores with the query's own cell than with a typical one, strongest first."""
    if not len(hits):
        return []
    metric, donors = state.model, _donors(state, 32)
    columns, items = metric.schema.features, metric.view.encode(state.table(hits))

    def scores(table: Table) -> Array:
        return pairwise(metric.similarity, metric.view.encode(table), items)

    repeated = query.take(np.zeros(len(donors), int))
    typical = [
        scores(_swapped(repeated, donors, columns[block])).reshape(-1, len(donors), len(hits)).mean(axis=1)
        for block in blocks(len(columns), _COLUMNS_AT_ONCE)
    ]
    effects = (scores(query) - np.concatenate(typical)).T
    return [{columns[i]: float(own[i]) for i in np.argsort(-np.abs(own), kind="stable")} for own in effects]


def column_weights(state: State) -> dict[str, float]:
    """Each column's share in what a row's score with itself loses when that cell is another row's."""
    metric = state.model
    columns = metric.schema.features
    if len(columns) == 1 or state.live < 2:
        return dict.fromkeys(columns, 1 / len(columns))
    rows = _donors(state, int(np.clip(8000 // len(columns), 16, 256)))
    donors, own = rows.take(np.roll(np.arange(len(rows)), len(rows) // 3 + 1)), metric.paired(rows, rows)
    losses = []
    for block in blocks(len(columns), _COLUMNS_AT_ONCE):
        originals = rows.take(np.tile(np.arange(len(rows)), len(columns[block])))
        scores = metric.paired(_swapped(rows, donors, columns[block]), originals).reshape(-1, len(rows))
        losses.append(np.abs(own - scores).mean(axis=1))
    shares = np.concatenate(losses)
    return dict(zip(columns, (shares / (shares.sum() or 1)).tolist(), strict=True))
