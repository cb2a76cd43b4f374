"""Exact search under a distance that is a sum over columns, and so can leave any of them out.

Text and tokens are looked up in postings, and other columns are scanned. Where a query gives only text and
embeddings, its score is their mean cosine. Otherwise it is minus the distance in which each of those counts 2 − 2·cos.
"""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simsearch.encoders.gaps import given_features
from simsearch.encoders.text.words import Terms
from simsearch.index import ranking
from simsearch.index.exact import rescore
from simsearch.index.vector_index import Selection
from simsearch.model.ranker import Ranker
from simsearch.model.retrieval import ScaledPart
from simsearch.numeric.arrays import Array, Features, blocks
from simsearch.search.columns.fusion import mix
from simsearch.search.reranking import Candidates, merge_candidates
from simsearch.search.sources import Source
from simsearch.similarities.vectors import minus_root
from simsearch.storage.segments import Segment
from simsearch.storage.shard import Shard

_BLOCK_CELLS = 1 << 21  # scores that are held at once
_WIDENED_CELLS = 1 << 18  # features that are held in float64 at once
_GROUP = 64  # scores, of which only the highest is looked at first
_WHOLE_TEXT_SHARE = 1e-3  # it only orders texts whose best passage is the same
_FEWEST_FUSED = 100  # candidates from a vector index, so that the best by both scores are among them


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
    words: Mapping[str, Terms] = field(default_factory=dict)
    word_shares: Array | None = None
    """For each query, one over the number of text columns that it gives."""
    word_weight: float = 0.0
    vectors: Array | None = None
    """The queries' vectors, where a vector index can find the best cosines."""

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        parts = ranker.parts(self.whole_rows)
        segments = shard.segments(ranker)
        nearest = None
        if self.vectors is not None and shard.tuning.effort and not exact and not _has_passages(segments, parts):
            depth = max(_FEWEST_FUSED, 2 * k)
            nearest = Candidates(*shard.vector_index(ranker).search(self.vectors, depth, among))
            k = 2 * depth
        found = []
        for segment in segments:
            rows = None if among is None else np.flatnonzero(among.mask[segment.rows])
            if rows is None or len(rows):
                found.append(self._search_segment(segment, ranker, k, rows, nearest))
        if not found:
            return Candidates(*ranking.nothing(len(self.offsets)))
        best = self._best_of(merge_candidates(found), k)
        if self.vectors is not None and nearest is not None:
            return best._replace(scores=rescore(self.vectors, shard.vectors.value[0], "ip", best.positions))
        return best

    def to_scores(self, ranker: Ranker, values: Array) -> Array:
        values = values.astype(np.float64)
        return minus_root(values) if self.combine is Combine.DISTANCE else values

    def _search_segment(
        self, segment: Segment, ranker: Ranker, k: int, rows: Array | None, nearest: Candidates | None
    ) -> Candidates:
        found = []
        for block in blocks(len(self.offsets), _BLOCK_CELLS // len(segment)):
            words = self._word_scores(segment, ranker, block)
            if nearest is not None:
                values = _bounded_by(nearest, segment, block)
            elif self.word_weight == 1 and words is not None:
                values = words
            else:
                values = self._values(segment, ranker.parts(self.whole_rows), block)
            fused = mix(values, words, self.word_weight)
            best = _top(fused, k) if rows is None else rows[_top(fused[:, rows], k)]
            taken = np.arange(len(best))[:, None], best
            found.append(Candidates(values[taken], best + segment.rows.start, None if words is None else words[taken]))
        return merge_candidates(found, axis=0)

    def _best_of(self, found: Candidates, k: int) -> Candidates:
        fused = mix(found.scores, found.word_scores, self.word_weight)
        return found.take((-fused).argsort(axis=1, kind="stable")[:, :k])

    def _values(self, segment: Segment, parts: tuple[ScaledPart, ...], block: slice) -> Array:
        """Cosines, or minus squared distances, of shape (queries, the segment's rows)."""
        shape = (block.stop - block.start, len(segment))
        if self.combine is not Combine.DISTANCE:
            cosines = [_products(segment, parts[own.number], _rows(own.features, block)) for own in self.query_parts]
            return _combined(cosines, self.combine) if cosines else np.zeros(shape, np.float32)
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

    def _word_scores(self, segment: Segment, ranker: Ranker, block: slice) -> Array | None:
        """BM25, as a share of what the query itself would score. An item cannot earn more than that."""
        if not self.words:
            return None
        assert ranker.retrieval is not None and self.word_shares is not None
        scores = []
        for column, (weights, keys) in self.words.items():
            own = segment.words(column, ranker.retrieval.words[column]).products(Terms(_rows(weights, block), keys))
            scores.append(np.minimum(own, 1, out=own))
        combined = _combined(scores, self.combine)
        if self.combine is Combine.MEAN and len(scores) > 1:
            combined *= self.word_shares[block, None]
        return combined


def _rows(features: Features, block: slice) -> Features:
    return features if block.stop - block.start == features.shape[0] else features[block]


def _products(segment: Segment, scaled: ScaledPart, queries: Features) -> Array:
    if scaled.inverted:
        return segment.postings(scaled).products(Terms(queries))
    products: Array = queries @ segment.features(scaled.part).T
    passages = segment.passages(scaled.part) if scaled.by_passage else None
    if passages is not None:
        for block in blocks(len(queries), _BLOCK_CELLS // len(passages.vectors)):
            each = queries[block] @ passages.vectors.T
            best = np.maximum.reduceat(each, passages.starts, axis=1)
            products[block, passages.rows] = best + _WHOLE_TEXT_SHARE * (products[block, passages.rows] - best)
    return products


def _has_passages(segments: list[Segment], parts: tuple[ScaledPart, ...]) -> bool:
    return any(segment.passages(scaled.part) for segment in segments for scaled in parts)


def _combined(scores: list[Array], combine: Combine) -> Array:
    total = scores[0]
    for more in scores[1:]:
        total += more * (1 - total) if combine is Combine.ANY else more
    return total


def _bounded_by(nearest: Candidates, segment: Segment, block: slice) -> Array:
    """The cosines that the vector index found. No other row's can be above the last of them, so it stands in."""
    cosines = nearest.scores[block]
    rows = nearest.positions[block] - segment.rows.start
    values = np.repeat(cosines[:, -1:], len(segment), axis=1)
    here = (rows >= 0) & (rows < len(segment))
    values[np.nonzero(here)[0], rows[here]] = cosines[here]
    return values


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
