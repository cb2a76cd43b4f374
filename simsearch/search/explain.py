"""Permutation importance, for any model: what a score loses when a cell is swapped for another item's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simsearch.encoders.costly import costly_names
from simsearch.model.own_vectors import KEY, without_keys
from simsearch.numeric.arrays import Array, blocks, concatenate
from simsearch.search.item_scores import compared_columns, scorer_like
from simsearch.similarities.landmarks import is_costly
from simsearch.storage.state import State
from simsearch.tables import Table

# Each swap scores whole rows, so swapping every column would cost the square of their number.
_MOST_SWAPS = 800
_SWAPS_WHEN_WIDE = 128  # in each round of narrowing down
_BLOCK_CELLS = 1 << 21  # of swapped rows, at a time

# Donors are the items whose cells are swapped in. More of them give steadier figures, and a wide table affords fewer.
_EXPLANATION_DONORS = 32
_FEWEST_DONORS = 16
_MOST_WEIGHT_DONORS = 256
_WEIGHT_SWAPS = 8000  # donors times columns
_COSTLY_SAVING = 8  # times fewer, for a costly similarity

_EVENTS = "(events)"  # stands beside the columns, for what the query's own events add

Group = Sequence[str]


def explain(state: State, query: Table, hits: Array) -> list[dict[str, float]]:
    """For each hit, how much more it scores with the query's own cell than with a typical one, strongest first.

    Only the columns that the query was compared on have a part in it.
    """
    columns = compared_columns(state, query)
    if not (len(hits) and columns):
        return [{} for _ in hits]
    names = columns
    if state.ranker.has_own_vector(query)[0]:
        names = (*columns, _EVENTS)
        columns = (*columns, KEY)
    scores = scorer_like(state, query, hits)
    donors = _donors(state, _EXPLANATION_DONORS if len(columns) <= _MOST_SWAPS else _FEWEST_DONORS)
    repeated = query.take(np.zeros(len(donors), int))
    own = scores(query)

    def losses(groups: Sequence[Group]) -> Array:
        return np.asarray(own - scores(_swapped(repeated, donors, groups)))

    explanations = []
    for effects in _mean_losses(columns, losses, _cells(repeated)).T:
        strongest = np.argsort(-np.abs(effects), kind="stable")
        explanations.append({names[place]: float(effects[place]) for place in strongest})
    return explanations


def column_weights(state: State) -> dict[str, float]:
    """Each column's share in what a row's score with itself loses when that cell is another row's."""
    ranker = state.ranker
    columns = ranker.schema.features
    if len(columns) == 1 or state.live < 2:
        return dict.fromkeys(columns, 1 / len(columns))
    rows = _donors(state, int(np.clip(_WEIGHT_SWAPS // len(columns), _FEWEST_DONORS, _MOST_WEIGHT_DONORS)))
    rows = without_keys(rows)  # where events place an item, its columns have nearly no part
    numbers = np.arange(len(rows))
    donors = rows.take(np.roll(numbers, len(rows) // 3 + 1))  # not the next row, which may be of the same class
    own = ranker.paired(rows, rows)

    def losses(groups: Sequence[Group]) -> Array:
        repeats = np.tile(numbers, len(groups))
        scores = ranker.paired(_swapped(rows, donors, groups), rows.take(repeats))
        return np.asarray(np.abs(own[repeats] - scores)[:, None])

    shares = _mean_losses(columns, losses, _cells(rows))[:, 0]
    shares /= shares.sum() or 1
    return dict(zip(columns, shares.tolist(), strict=True))


def _mean_losses(columns: Sequence[str], losses: Callable[[Sequence[Group]], Array], cells: int) -> Array:
    """Each column's mean loss, of shape (columns, scores). `losses` gives a row for each group and donor.

    `cells`, the size of one group's swapped rows, sets how many groups are swapped at a time.

    A wide table's columns are swapped in groups. The stronger half of the groups is split and swapped again, down
    to single columns, and the columns of a weaker group share its loss equally.
    """
    count = len(columns) if len(columns) <= _MOST_SWAPS else _SWAPS_WHEN_WIDE
    groups = np.array_split(np.arange(len(columns)), count)
    means = None
    while groups:
        names = [[columns[place] for place in group] for group in groups]
        parts = [losses(names[block]) for block in blocks(len(names), _BLOCK_CELLS // cells)]
        measured = np.concatenate(parts).reshape(len(groups), -1, parts[0].shape[1])
        if means is None:
            means = np.zeros((len(columns), measured.shape[2]))
        for group, mean in zip(groups, measured.mean(axis=1), strict=True):
            means[group] = mean / len(group)
        # By their squares, since within a group losses of opposite sign would hide each other.
        strongest = np.argsort(-np.square(measured).sum(axis=(1, 2)), kind="stable")[: _SWAPS_WHEN_WIDE // 2]
        groups = [half for place in strongest if len(groups[place]) > 1 for half in np.array_split(groups[place], 2)]
    assert means is not None
    return means


def _swapped(rows: Table, donors: Table, groups: Sequence[Group]) -> Table:
    """The rows once for each group of columns, with those columns' cells taken from the donors."""
    own = np.tile(np.arange(len(rows)), len(groups))
    copies = rows.take(own)
    others = dict(copies.others)
    for group, block in zip(groups, blocks(len(copies), len(rows)), strict=True):
        for column in group:
            if column not in others:
                copies.column(column)[block] = donors.column(column)
            for name in {column, *costly_names(column)} & others.keys() & donors.others.keys():
                chosen = own.copy()
                chosen[block] += len(rows)  # among the rows with the donors under them
                others[name] = concatenate([rows.others[name], donors.others[name]])[chosen]
    return replace(copies, others=others)


def _cells(rows: Table) -> int:
    return max(1, rows.numbers.size + sum(cells.size for cells in rows.others.values()))


def _donors(state: State, count: int) -> Table:
    if is_costly(state.ranker.similarity):
        count //= _COSTLY_SAVING
    return state.table(state.sample(count))
