"""What a search answers with."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from simsearch.collection.results import Result
from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array, blocks, objects
from simsearch.search.columns.passages import Passage, Shown, best_passages, shown
from simsearch.search.shaping import Ranking
from simsearch.storage.state import State
from simsearch.tables import Table, query_names

_HITS_AT_ONCE = 200  # whose stored rows are loaded together: few, so that a server's other threads get a turn
_LAZY = ("labels", "fields", "_shown")


class Hits(Result):
    """Each query's hits, best first. What is read later still comes from the state that was searched.

    Where some queries have fewer hits than others, as under `min_score`, each array holds an array for each query.
    """

    _columns = ("query", "rank", "id", "score", "label")

    ids: Array
    """Strings, of shape (queries, hits)."""
    scores: Array
    """Higher is more alike; of shape (queries, hits)."""
    _passages: list[list[Passage | None]] | None = None
    """Where each hit is a passage."""

    def __init__(
        self,
        state: State,
        queries: Table,
        scores: Array,
        positions: Array,
        names: list[str] | None = None,
        min_score: float | None = None,
        counts: Array | None = None,
    ) -> None:
        self._state: State | None = state
        self._queries: Table | None = queries
        self._names = names
        self._positions = positions
        self.scores = scores
        self.ids = ids = state.ids(positions)
        if min_score is not None:
            good = np.count_nonzero(scores >= min_score, axis=1)
            counts = good if counts is None else np.minimum(counts, good)
        if counts is not None:
            self._positions, self.scores, self.ids = (_first(each, counts) for each in (positions, scores, ids))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Hits(ids={self.ids!r}, scores={self.scores!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the hits' own rows, and not the collection."""
        return vars(self) | {name: getattr(self, name) for name in _LAZY} | {"_state": None, "_queries": None}

    @property
    def queries(self) -> list[str]:
        """Each query's id, or else its position."""
        return query_names(self._names, len(self))

    @functools.cached_property
    def labels(self) -> Array:
        """Of shape (queries, hits), with None for an item that has none."""
        state = self._searched()[0]
        if self._positions.ndim == 1:
            return objects(state.labels(own) for own in self._positions)
        return state.labels(self._positions)

    @functools.cached_property
    def fields(self) -> list[list[dict[str, Any]]]:
        """The stored row of each hit."""
        return self._load_fields(slice(None))

    @property
    def passages(self) -> list[list[str | None]]:
        """The passage of each hit that is most like the query; None among short texts. `to_dicts` says where it is."""
        return [[each and each["passage"] for each in own] for own in self._shown]

    @functools.cached_property
    def _shown(self) -> list[list[Shown | None]]:
        return self._load_shown(slice(None))

    @functools.cached_property
    def explanations(self) -> list[list[dict[str, float]]]:
        """For each hit, what each column adds to its score: positive draws it near, negative pushes it away."""
        return self._load_explanations(slice(None))

    def to_dicts(self, *, fields: bool = True, explain: bool = False) -> list[dict[str, Any]]:
        """One dict for each query, as `simsearch query --json` prints it."""
        return list(self.iter_dicts(fields=fields, explain=explain))

    def iter_dicts(self, *, fields: bool = True, explain: bool = False) -> Iterator[dict[str, Any]]:
        """The same, one by one, with only a few hits' stored rows in memory at a time."""
        names = self.queries
        widest = max(map(len, self.ids), default=0)
        for block in blocks(len(self), 1 if explain else _HITS_AT_ONCE // max(widest, 1)):
            columns = {
                "id": [own.tolist() for own in self.ids[block]],
                "score": [own.tolist() for own in self.scores[block]],
                "label": [own.tolist() for own in self.labels[block]],
            }
            details = {}
            if fields:
                details["fields"] = self._some("fields", block)
            if explain:
                details["explanation"] = self._some("explanations", block)
            for row, (name, passages) in enumerate(zip(names[block], self._some("_shown", block), strict=True)):
                hits = [
                    {key: own[row][rank] for key, own in columns.items()}
                    | dict(passage or {})
                    | {key: own[row][rank] for key, own in details.items()}
                    for rank, passage in enumerate(passages)
                ]
                yield {"query": name, "hits": hits}

    def _some(self, name: str, block: slice) -> Any:
        """Part of a lazy attribute, without loading the rest."""
        if name in vars(self):
            return vars(self)[name][block]
        loaders = {
            "fields": self._load_fields,
            "_shown": self._load_shown,
            "explanations": self._load_explanations,
        }
        return loaders[name](block)

    def _load_fields(self, block: slice) -> list[list[dict[str, Any]]]:
        positions = self._positions[block]
        rows = iter(self._searched()[0].fields(np.concatenate([np.zeros(0, np.int64), *positions])))
        return [[next(rows) for _ in own] for own in positions]

    def _load_shown(self, block: slice) -> list[list[Shown | None]]:
        state, queries = self._searched()
        if not state.ranker.schema.features_of("text"):
            return [[None] * len(own) for own in self._positions[block]]
        found = []
        for row in range(len(self))[block]:
            query = queries.take(slice(row, row + 1))
            positions = self._positions[row]
            if self._passages is None:
                passages = [own[0] if own else None for own in best_passages(state, query, positions)]
            else:
                passages = self._passages[row]
            found.append(shown(state, query, positions, passages, always=self._passages is not None))
        return found

    def _load_explanations(self, block: slice) -> list[list[dict[str, float]]]:
        from simsearch.search.explain import explain

        state, queries = self._searched()
        return [
            explain(state, queries.take(slice(row, row + 1)), self._positions[row]) for row in range(len(self))[block]
        ]

    def _searched(self) -> tuple[State, Table]:
        if self._state is None or self._queries is None:
            raise SimsearchError("These hits are a copy without their collection. Read `explanations` before pickling.")
        return self._state, self._queries


class ListedHits(Hits):
    """Hits that were re-ranked or shaped, a query at a time."""

    def __init__(
        self, state: State, queries: Table, rankings: list[Ranking], names: list[str] | None, offset: int
    ) -> None:
        counts = np.array([ranking.size for ranking in rankings], np.int64)
        scores = np.zeros((len(counts), counts.max(initial=0)))
        positions = np.zeros(scores.shape, np.int64)
        for row, ranking in enumerate(rankings):
            scores[row, : ranking.size] = ranking.scores
            positions[row, : ranking.size] = ranking.positions
        super().__init__(state, queries, scores, positions, names, counts=counts)
        self._first_rank = offset + 1
        if any(ranking.passages is not None for ranking in rankings):
            self._passages = [[] if ranking.passages is None else list(ranking.passages) for ranking in rankings]


class Recommendations(ListedHits):
    """One list of hits for several example items. A passage is the one most like a liked item."""

    def __init__(self, state: State, examples: Table, weights: Array, rankings: list[Ranking], offset: int) -> None:
        super().__init__(state, examples, rankings, None, offset)
        self._weights = weights

    def _load_explanations(self, block: slice) -> list[list[dict[str, float]]]:
        """The examples' explanations, weighted as their scores are."""
        from simsearch.search.explain import explain

        state, examples = self._searched()
        totals: list[dict[str, float]] = [{} for _ in self._positions[0]]
        for row, weight in enumerate(self._weights.tolist()):
            own = explain(state, examples.take(slice(row, row + 1)), self._positions[0])
            for total, effects in zip(totals, own, strict=True):
                for column, effect in effects.items():
                    total[column] = total.get(column, 0.0) + weight * effect
        return [[dict(sorted(total.items(), key=lambda pair: -abs(pair[1]))) for total in totals]]


def _first(values: Array, counts: Array) -> Array:
    """The first few of each row."""
    if not len(counts) or (counts == counts[0]).all():
        return values[:, : counts.max(initial=0)]
    return objects(row[:count] for row, count in zip(values, counts, strict=True))
