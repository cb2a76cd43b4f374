"""One score from the cosine of n-grams or embeddings, the words' BM25, and what judged queries say.

The last is relevance feedback, smoothed over the judged queries l: an item x gains weight · Σₗ K(q, l)² · gain(l, x).
K is the cosine between two queries' vectors of hits, so queries are alike when they find the same items.
"""

from dataclasses import dataclass

import numpy as np

from simsearch.model.retrieval import JudgedQueries
from simsearch.numeric.arrays import Array, Features, find_sorted, unit
from simsearch.search.reranking import Candidates
from simsearch.storage.state import State
from simsearch.tables import Table

PROFILE_HITS = 20  # stored profiles have this many; with more, every query on a broad topic looks alike
LIFTED_HITS = 100  # judged queries reorder so many of the best hits


def mix(cosines: Array, word_scores: Array | None, word_weight: float) -> Array:
    """Both are 1 for an identical text, whatever else was found, so a score means the same in any shard and filter."""
    if word_scores is None:
        return cosines
    if word_weight == 1:
        return word_scores
    return np.asarray(cosines + word_weight * (word_scores - cosines))


@dataclass(frozen=True, eq=False)
class Fusion:
    """The re-ranker."""

    word_weight: float
    judged: JudgedQueries | None = None

    def depth(self, k: int) -> int:
        return k if self.judged is None else max(k, LIFTED_HITS)

    def rescore(self, state: State, queries: Table, candidates: Candidates) -> Array:
        scores = mix(candidates.scores, candidates.word_scores, self.word_weight)
        judged = self.judged
        if judged is None:
            return scores
        best = best_places(scores)
        columns = _judged_columns(state, judged, candidates.positions[best])
        closeness = profiles(scores[best], columns, len(judged.ids)) @ judged.profiles.T
        scores = scores.astype(np.float64)
        scores[best] += judged.weight * lifts(closeness, judged.gains, columns)
        return scores


def best_places(scores: Array) -> tuple[Array, Array]:
    """An index that takes each query's best candidates, in order."""
    return np.arange(len(scores))[:, None], (-scores).argsort(axis=1, kind="stable")[:, :LIFTED_HITS]


def profiles(scores: Array, columns: Array, width: int) -> Features:
    """How far each of a query's first hits stands above the last of them, as unit rows. A column of -1 is dropped."""
    from scipy import sparse

    first = scores[:, :PROFILE_HITS]
    heights = unit(first - first[:, -1:])
    rows, ranks = np.nonzero(columns[:, :PROFILE_HITS] >= 0)
    return sparse.csr_array((heights[rows, ranks], (rows, columns[rows, ranks])), shape=(len(scores), width))


def lifts(closeness: Features, gains: Features, columns: Array) -> Array:
    """What each hit gains, before the weight. `closeness` is K, of shape (queries, judged queries)."""
    lifted = np.zeros(columns.shape)
    rows, ranks = np.nonzero(columns >= 0)
    if len(rows):
        lifted[rows, ranks] = ((closeness * closeness) @ gains)[rows, columns[rows, ranks]]
    return lifted


def _judged_columns(state: State, judged: JudgedQueries, positions: Array) -> Array:
    """Each position's place among `judged.ids`, or -1."""
    if "judged items" not in state.cache:
        own = state.find(judged.ids)
        state.cache["judged items"] = np.sort(own), np.argsort(own)
    known, columns = state.cache["judged items"]
    places = find_sorted(known, positions)
    return np.where(places >= 0, columns[places], -1)
