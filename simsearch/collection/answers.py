"""What a collection answers with."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.arrays import Array
from simsearch.storage.state import State
from simsearch.tables import Table


class Hits:
    """Each query's hits, best first. What is read later still comes from the state that was searched."""

    ids: Array
    """Strings, of shape (queries, hits)."""
    scores: Array
    """Higher is more alike; of shape (queries, hits)."""

    def __init__(self, state: State, queries: Table, scores: Array, positions: Array, ids: Array) -> None:
        self.ids, self.scores = ids, scores
        self._state, self._queries, self._positions = state, queries, positions

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Hits(ids={self.ids!r}, scores={self.scores!r})"

    @functools.cached_property
    def labels(self) -> Array:
        """Of shape (queries, hits), with None for an item that has none."""
        return self._state.labels(self._positions)

    @functools.cached_property
    def fields(self) -> list[list[dict[str, Any]]]:
        """The stored row of each hit."""
        rows, width = self._state.fields(self._positions.ravel()), self.ids.shape[1]
        return [rows[query * width : (query + 1) * width] for query in range(len(self))]

    @functools.cached_property
    def explanations(self) -> list[list[dict[str, float]]]:
        """For each hit, what each column adds to its score: positive draws it near, negative pushes it away."""
        from simsearch.collection.explaining import explain

        return [
            explain(self._state, self._queries.take(slice(row, row + 1)), self._positions[row])
            for row in range(len(self))
        ]

    def to_dicts(self, *, fields: bool = True, explain: bool = False) -> list[dict[str, Any]]:
        """One dict for each query, as `simsearch query --json` prints it."""
        columns: dict[str, Any] = {
            "id": self.ids.tolist(),
            "score": self.scores.tolist(),
            "label": self.labels.tolist(),
        }
        if fields:
            columns["fields"] = self.fields
        if explain:
            columns["explanation"] = self.explanations
        return [
            {"hits": [dict(zip(columns, hit, strict=True)) for hit in zip(*query, strict=True)]}
            for query in zip(*columns.values(), strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Classification:
    labels: Array
    """One for each query; None means unknown."""
    confidence: Array
    """The chance that the label is right; 0 where it is unknown."""
    neighbors: Array
    """The ids of the items that voted, of shape (queries, k), nearest first."""

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each query, as `simsearch classify --json` prints it."""
        answers = zip(self.labels.tolist(), self.confidence.tolist(), self.neighbors.tolist(), strict=True)
        return [{"label": label, "confidence": confidence, "neighbors": ids} for label, confidence, ids in answers]


@dataclass(frozen=True, eq=False)
class Comparison:
    scores: Array
    threshold: float

    @property
    def similar(self) -> Array:
        return np.asarray(self.scores > self.threshold)

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each pair, as `simsearch compare --json` prints it."""
        return [{"score": score, "similar": score > self.threshold} for score in self.scores.tolist()]
