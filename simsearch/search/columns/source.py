"""Exact search under a distance that is a sum over columns, and so can leave any of them out.

Text and tokens are looked up in postings, and other columns are scanned. Where a query gives only text and
embeddings, its score is their mean cosine. Otherwise it is minus the distance in which each of those counts 2 − 2·cos.
"""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simsearch.encoders.gaps import given_features
from simsearch.index import ranking
from simsearch.index.vector_index import Selection
from simsearch.model.ranker import Ranker
from simsearch.model.retrieval import ScaledPart
from simsearch.numeric.arrays import Array, Features, blocks
from simsearch.search.reranking import Candidates, merge_candidates
from simsearch.search.sources import Source
from simsearch.similarities.vectors import minus_root
from simsearch.storage.segments import Segment
from simsearch.storage.shard import Shard

BLOCK_CELLS = 1 << 21  # scores that are held at once
_WIDENED_CELLS = 1 << 18  # features that are held in float64 at once
_GROUP = 64  # scores, of which only the highest is looked at first


class Combine(enum.Enum):
    """How the columns' scores become one."""

    MEAN = enum.auto()
    ANY = enum.auto()
    """1 − Π(1 − score), for one text that is sought in several columns: a perfect match in any of them scores 1."""
    DISTANCE = enum.auto()


class QueryPart(NamedTuple):
    """The queries' side of one part."""

    number: int
    features: Features
    """What the items' features are multiplied by; or what they are compared with: scaled numbers, or categories."""
    given: Array
    """How much each query's difference counts: 0 where its cell is empty."""


@dataclass(frozen=True, eq=False)
class ColumnSource(Source):
    combine: Combine
    whole_rows: bool
    """Whether this is the ranker's own similarity, which fills empty cells in. Otherwise it is the plain distance."""
    query_parts: tuple[QueryPart, ...]
    offsets: Array
    """The share of each query's squared distance that is the same for every item."""

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        found = []
        for segment in shard.segments(ranker):
            rows = None if among is None else np.flatnonzero(among.mask[segment.rows])
            if rows is None or len(rows):
                found.append(self._search_segment(segment, ranker, k, rows))
        if not found:
            return Candidates(*ranking.nothing(len(self.offsets)))
        return Candidates(*ranking.merge([each[:2] for each in found], k))

    def to_scores(self, ranker: Ranker, values: Array) -> Array:
        values = values.astype(np.float64)
        return minus_root(values) if self.combine is Combine.DISTANCE else values

    def scan(self, shard: Shard, ranker: Ranker, block: slice) -> Array:
        """Some queries' values with every row."""
        return np.hstack([self._values(each, ranker.parts(self.whole_rows), block) for each in shard.segments(ranker)])

    def cosines_at(self, shard: Shard, ranker: Ranker, query: int, rows: Array | None) -> Array:
        """One query's values with some rows, where all the parts are dense cosines."""
        parts = ranker.parts(self.whole_rows)
        vectors = [(shard.whole().dense(parts[own.number].part), own.features[[query]]) for own in self.query_parts]
        return combined([items.products(own, rows)[0] for items, own in vectors], self.combine)

    def _search_segment(self, segment: Segment, ranker: Ranker, k: int, rows: Array | None) -> Candidates:
        found = []
        for block in blocks(len(self.offsets), BLOCK_CELLS // len(segment)):
            values = self._values(segment, ranker.parts(self.whole_rows), block)
            best = _top(values, k) if rows is None else rows[_top(values[:, rows], k)]
            found.append(Candidates(np.take_along_axis(values, best, axis=1), best + segment.rows.start))
        return merge_candidates(found, axis=0)

    def _values(self, segment: Segment, parts: tuple[ScaledPart, ...], block: slice) -> Array:
        """Cosines, or minus squared distances, of shape (queries, the segment's rows)."""
        shape = (block.stop - block.start, len(segment))
        if self.combine is not Combine.DISTANCE:
            cosines = [_products(segment, parts[own.number], _rows(own.features, block)) for own in self.query_parts]
            return combined(cosines, self.combine) if cosines else np.zeros(shape, np.float32)
        values = np.zeros(shape) - self.offsets[block, None]
        for number, features, given in self.query_parts:
            scaled = parts[number]
            if scaled.is_category and not self.whole_rows:
                values -= given[block] * segment.differs(scaled.part.columns[0], features[block])
                continue
            if not (scaled.part.unit or scaled.inverted):
                values -= self._differences(segment, scaled, features[block], given[block])
                continue
            values += 2 * _products(segment, scaled, _rows(features, block))
            if not scaled.part.unit:
                values -= given[block] * segment.squared_lengths(scaled, "ranker" if self.whole_rows else "plain")
        return np.asarray(np.minimum(values, 0, out=values))

    def _differences(self, segment: Segment, scaled: ScaledPart, queries: Array, given: Array) -> Array:
        """Squared distances over the given features, as |q|² − 2q·x + |x|² in float64."""
        used = np.flatnonzero(np.broadcast_to(given, queries.shape).any(axis=0))
        mask = np.broadcast_to(given, queries.shape)[:, used].astype(np.float64)
        queries = queries[:, used] * mask
        features = segment.features(scaled.part)
        distances = np.empty((len(queries), len(segment)))
        for rows in blocks(len(segment), _WIDENED_CELLS // scaled.part.width):
            items = scaled.scale(features[rows])[:, used].astype(np.float64)
            squares = items**2
            if scaled.part.standardize and not self.whole_rows:
                # An item's empty cell is not the mean but unknown, which is one variance further on average.
                known = given_features(segment.table.take(rows), scaled.part)
                squares += ~np.broadcast_to(known, features[rows].shape)[:, used]
            distances[:, rows] = mask @ squares.T - 2 * queries @ items.T
        return np.asarray(distances + np.square(queries).sum(axis=1, keepdims=True))


def _rows(features: Features, block: slice) -> Features:
    return features if block.stop - block.start == features.shape[0] else features[block]


def _products(segment: Segment, scaled: ScaledPart, queries: Features) -> Array:
    if scaled.inverted:
        return segment.postings(scaled).products(queries)
    if scaled.by_passage:
        return segment.dense(scaled.part).products(queries)
    return np.asarray(queries @ segment.features(scaled.part).T)


def combined(scores: list[Array], combine: Combine) -> Array:
    total = scores[0]
    for more in scores[1:]:
        total = total + (more * (1 - total) if combine is Combine.ANY else more)
    return total


def _top(values: Array, k: int) -> Array:
    """The columns of each row's best k. They lie in the k groups with the highest maxima, so only those are sorted."""
    width = values.shape[1]
    if width < 4 * k * _GROUP:
        return ranking.top(values, k)[1]
    maxima = np.maximum.reduceat(values, np.arange(0, width, _GROUP), axis=1)
    groups = np.sort(ranking.top(maxima, k)[1])
    columns = (groups[:, :, None] * _GROUP + np.arange(_GROUP)).reshape(len(values), -1)
    rows = np.arange(len(values))[:, None]
    within = np.where(columns < width, values[rows, columns.clip(max=width - 1)], -np.inf)
    return np.asarray(columns[rows, ranking.top(within, k)[1]])
