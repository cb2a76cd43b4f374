"""The last stage of a search: the candidates of all shards are scored again, by something slower and better."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from simsearch.index import ranking
from simsearch.numeric.arrays import Array
from simsearch.storage.state import State
from simsearch.tables import Table


class Candidates(NamedTuple):
    """Items that may be hits. Every array has the shape (queries, candidates)."""

    scores: Array
    """By the stage before; higher is more alike."""
    positions: Array
    word_scores: Array | None = None
    """BM25, where words were searched too."""

    def of_queries(self, rows: Array) -> "Candidates":
        """Those of some queries, in that order."""
        if not self.positions.size:  # then `merge_candidates` has kept only the first block
            return Candidates(np.zeros((len(rows), 0)), np.zeros((len(rows), 0), np.int64))
        return Candidates(self.scores[rows], self.positions[rows])


def merge_candidates(parts: Sequence[Candidates], axis: int = 1) -> Candidates:
    """All the candidates of the same queries, or with `axis=0`, those of one block of queries after another."""
    parts = [part for part in parts if part.positions.size] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    scores, positions, word_scores = zip(*parts, strict=True)
    words = None if word_scores[0] is None else np.concatenate(word_scores, axis)
    return Candidates(np.concatenate(scores, axis), np.concatenate(positions, axis), words)


class Rescorer(Protocol):
    """A costly similarity, or the fusion of words and vectors."""

    def depth(self, k: int) -> int:
        """How many candidates it needs for each query, to choose the best k from."""

    def rescore(self, state: State, queries: Table, candidates: Candidates) -> Array:
        """A new score for each candidate."""


def rerank(reranker: Rescorer, state: State, queries: Table, candidates: Candidates, k: int) -> Candidates:
    """The best k by the new scores. Those that tie stay in the order that they came in."""
    if not candidates.positions.size:
        return Candidates(candidates.scores[:, :k].astype(np.float64), candidates.positions[:, :k])
    scores, places = ranking.top(reranker.rescore(state, queries, candidates), k)
    return Candidates(scores.astype(np.float64), candidates.positions[np.arange(len(places))[:, None], places])
