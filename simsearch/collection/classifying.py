"""Labels from the vote of the nearest labelled items."""

from dataclasses import dataclass

import numpy as np

from simsearch.arrays import Array
from simsearch.collection.answers import Classification
from simsearch.errors import SimsearchError
from simsearch.storage.filters import LABELLED
from simsearch.storage.searching import FanOut, Request, search, search_around
from simsearch.storage.state import State
from simsearch.tables import Schema, Table


@dataclass(frozen=True, eq=False)
class Ballot:
    """The neighbours of some queries, deep enough for the vote and for its confidence."""

    state: State
    queries: Table
    scores: Array
    positions: Array
    k: int
    sizes: Array | None
    """Of the classes, unless the caller chose k."""

    @classmethod
    def gather(cls, state: State, queries: Table | Array, k: int | None, fan_out: FanOut | None = None) -> "Ballot":
        """`queries` is a table, or the positions of items."""
        vote = state.trained.calibration.vote
        request = Request(max(k or 0, vote.depth), (LABELLED,))
        if isinstance(queries, Table):
            queries = state.model.view.keep(queries)
            scores, positions, _ = search(state, queries, request, fan_out)
        else:
            queries, scores, positions = search_around(state, queries, request, fan_out)
        if not positions.shape[1]:
            raise SimsearchError("No item has a label to vote with. Build with --label, or add labelled items.")
        return cls(state, queries, scores, positions, k or vote.k, None if k else state.class_sizes)

    def decide(self, abstain: float | None) -> Classification:
        state, vote = self.state, self.state.trained.calibration.vote
        codes = state.codes(self.positions)
        winners = vote.winners(self.scores, codes, self.k, self.sizes)
        unknown = _empty(self.queries, state.model.schema)
        if abstain is not None:
            unknown |= vote.unfamiliar(
                self.scores, state.model.embed(self.queries).vectors if vote.longest else None, abstain
            )
        labels, confidence = state.classes[winners], vote.confidence(self.scores, codes, winners)
        labels[unknown], confidence[unknown] = None, 0
        return Classification(labels, confidence, state.ids(self.positions[:, : self.k]))

    def shares(self) -> Array:
        """Each class's share of the vote, of shape (queries, state.classes). The winner's is the largest."""
        vote, codes = self.state.trained.calibration.vote, self.state.codes(self.positions)
        shares, rows = np.zeros((len(codes), len(self.state.classes))), np.arange(len(codes))
        shares[rows[:, None], codes[:, : self.k]] = vote.shares(self.scores, codes, self.k, self.sizes)
        shares[rows, vote.winners(self.scores, codes, self.k, self.sizes)] += 1e-9  # breaks a tie as the vote does
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _empty(table: Table, schema: Schema) -> Array:
    """Marks the rows in which every feature's cell is empty."""
    rows = np.arange(len(table))
    for name in schema.features:
        cells = table.column(name)[rows]
        if cells.dtype == object:
            rows = rows[np.array([not (cell.strip() if isinstance(cell, str) else cell) for cell in cells], bool)]
        else:
            rows = rows[np.isnan(cells if cells.ndim == 1 else cells[:, 0])]
        if not len(rows):
            break
    return np.bincount(rows, minlength=len(table)) > 0
