"""Where candidates come from. A source holds some queries, prepared for one kind of look-up, and asks any shard."""

from dataclasses import dataclass, replace

import numpy as np

from simsearch.encoders import Cells, View
from simsearch.encoders.gaps import given_features
from simsearch.index import proxy
from simsearch.index.exact import none_closer, scan_with
from simsearch.index.nearest import Embedded, to_scores
from simsearch.index.vector_index import Selection
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, Features, blocks, concatenate, is_sparse
from simsearch.search.reranking import Candidates, merge_candidates
from simsearch.similarities.calls import pairwise
from simsearch.storage.shard import Shard
from simsearch.storage.state import State
from simsearch.tables import Table
from simsearch.tables.blanks import filled_cells

_MOST_PRECHECKED_ROWS = 5000
_RERANKED_QUERIES = 64  # their candidates' features are gathered together


class Source:
    """It holds only plain data, so that it can be sent to a worker."""

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        """The shard's best k rows, or all of `among` if those are fewer. One that has a re-ranker may give more."""
        raise NotImplementedError

    def cannot_beat(self, shard: Shard, ranker: Ranker, found: Candidates) -> bool:
        """Whether a quick scan shows that the shard has nothing better than the last of these hits."""
        return False

    def to_scores(self, ranker: Ranker, values: Array) -> Array:
        """Scores, from what its candidates were ordered by."""
        return values.astype(np.float64)


class VectorSource(Source):
    """The vector index, whose order is the similarity's own."""

    def __init__(self, vectors: Array) -> None:
        self.vectors = vectors

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        return Candidates(*shard.vector_index(ranker).search(self.vectors, k, among, exact))

    def cannot_beat(self, shard: Shard, ranker: Ranker, found: Candidates) -> bool:
        """Without this, the few rows that were added lately would double a lone query's time."""
        if len(self.vectors) > 1 or shard.tuning.effort or shard.count > _MOST_PRECHECKED_ROWS:
            return False
        return none_closer(self.vectors, shard.vectors.value[0], ranker.space.metric, found.scores.item(-1))

    def to_scores(self, ranker: Ranker, values: Array) -> Array:
        return to_scores(ranker.space, values)


@dataclass(frozen=True, eq=False)
class ScanSource(Source):
    """The similarity itself, on every item."""

    features: Features

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        rows = None if among is None else among.rows
        return Candidates(*proxy.scan_features(ranker.similarity, self.features, shard.features, k, rows))


@dataclass(frozen=True, eq=False)
class ProxySource(Source):
    """The vector index, where it only approximates the similarity. Its candidates need `SimilarityReranker`."""

    queries: Embedded

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        depth = proxy.depth_for(k, shard.depth)
        if not shard.depth or depth >= (shard.count if among is None else among.count):
            return ScanSource(self.queries.features).candidates(shard, ranker, k, among, exact)
        values, rows = shard.vector_index(ranker).search(self.queries.vectors, depth, among)
        by_row = rows.argsort(axis=1)  # so that hits that tie come in the order of their rows
        return Candidates(np.take_along_axis(values, by_row, axis=1), np.take_along_axis(rows, by_row, axis=1))


@dataclass(frozen=True, eq=False)
class SimilarityReranker:
    """Scores a proxy's candidates by the similarity itself."""

    features: Features
    """The queries'."""

    def depth(self, k: int) -> int:
        return k  # each shard goes as much deeper as was measured for it

    def rescore(self, state: State, queries: Table, candidates: Candidates) -> Array:
        scores = np.empty(candidates.positions.shape)
        for block in blocks(len(scores), _RERANKED_QUERIES):
            positions, places = np.unique(candidates.positions[block], return_inverse=True)
            owners = state.by_shard(positions)
            items = concatenate([_features_of(state.shards[number])[rows] for number, _, rows in owners])
            places = places.reshape(scores[block].shape)
            scores[block] = proxy.score_candidates(state.ranker.similarity, self.features[block], items, places)
        return scores


def _features_of(shard: Shard) -> Features:
    assert shard.features is not None
    return shard.features


@dataclass(frozen=True, eq=False)
class MaskedSource(Source):
    """A named similarity on some of the columns: the others are blanked, in the queries and in every item alike."""

    queries: Table
    given: Table
    """A row for each query, whose empty cells say which columns."""

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        masks = filled_cells(self.given, ranker.schema.features)
        patterns = np.unique(masks, axis=0, return_inverse=True)[1].ravel()
        groups = [np.flatnonzero(patterns == pattern) for pattern in range(patterns.max() + 1)]
        found = merge_candidates([self._scan(shard, ranker, k, among, group) for group in groups], axis=0)
        return found.of_queries(np.concatenate(groups).argsort())

    def _scan(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, group: Array) -> Candidates:
        """For queries that give the same columns."""
        given = self.given.take(group[:1])
        queries = _masked(ranker.view, self.queries.take(group), given)

        def score(rows: Array) -> Array:
            return pairwise(ranker.similarity, queries, _masked(ranker.view, shard.rows.value.take(rows), given))

        rows = None if among is None else among.rows
        return Candidates(*scan_with(score, len(group), np.arange(shard.count), k, rows))


def _masked(view: View, table: Table, given: Table) -> Features:
    """The table's features, less those of the columns that one row leaves empty."""
    if isinstance(view, Cells):
        filled = filled_cells(given, view.columns)[0]
        columns = tuple(name for name, is_given in zip(view.columns, filled, strict=True) if is_given)
        return replace(view, columns=columns).encode(table)
    mask = np.concatenate([np.resize(given_features(given, part), part.width) for part in view.parts])
    features = view.encode(table)
    return features.multiply(mask).tocsr() if is_sparse(features) else features * mask
