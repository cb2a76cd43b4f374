"""A shard's rows column by column, for searches that no vector index can serve.

The rows come in segments, so that building takes little memory and a query's scores stay in the cache. The postings of
text are stored with the shard. Anything else, and anything in a shard that has none stored, is worked out on first use.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from simsearch.encoders.basic import codes_among
from simsearch.encoders.costly import passages_column
from simsearch.encoders.text.words import Bm25, Terms
from simsearch.encoders.views import EncodedColumns
from simsearch.index.postings import Postings
from simsearch.model.ranker import Ranker, check_size
from simsearch.model.retrieval import ScaledPart
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, blocks, cached, factorize
from simsearch.storage.parts import Part
from simsearch.tables import Table

SEGMENT_ROWS = 65_536

StoredPostings = tuple[Mapping[str, Postings], ...]
"""For each segment, by "features:COLUMN" or "words:COLUMN"."""


class Passages(NamedTuple):
    """The passages of a segment's long texts."""

    rows: Array
    starts: Array
    """Where each row's passages begin among the vectors."""
    vectors: Array


@dataclass(frozen=True, eq=False)
class Segment:
    rows: slice
    shard_rows: Part[Table]
    stored: Mapping[str, Postings] = field(default_factory=dict)
    shard_features: Features | None = None
    """The ranker's sparse features, where the shard has them. They spare encoding the rows again."""
    cache: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.rows.stop - self.rows.start)

    @property
    def table(self) -> Table:
        return cached(self.cache, "table", lambda: self.shard_rows.value.take(self.rows))

    def features(self, part: EncodedColumns) -> Array:
        """Of a dense part."""
        return cached(self.cache, ("features", part.columns), lambda: np.asarray(part.encode(self.table)))

    def postings(self, scaled: ScaledPart) -> Postings:
        """Of the features before scaling, so that they serve any weights."""
        key = f"features:{scaled.part.columns[0]}"
        return self.stored.get(key) or cached(self.cache, key, lambda: self._invert(scaled))

    def _invert(self, scaled: ScaledPart) -> Postings:
        from scipy import sparse

        if self.shard_features is not None:
            return Postings.of(Terms(self.shard_features[self.rows, scaled.span]))
        return Postings.of(Terms(sparse.csr_array(scaled.part.encode(self.table))))

    def squared_lengths(self, scaled: ScaledPart, weighting: str) -> Array:
        """Of an inverted part's scaled features. `weighting` tells apart the scales that one shard is searched with."""

        def measure() -> Array:
            lists = self.postings(scaled).lists
            return np.asarray((lists * lists).T @ scaled.squares)

        return cached(self.cache, ("lengths", scaled.part.columns, weighting), measure)

    def differs(self, column: str, values: Array) -> Array:
        """Whether each row's category is another than each value, of shape (values, rows)."""
        distinct, codes = cached(self.cache, ("categories", column), lambda: factorize(self.table.column(column)))
        return np.asarray(codes_among(distinct, values)[:, None] != codes)

    def words(self, column: str, bm25: Bm25) -> Postings:
        key = f"words:{column}"
        return self.stored.get(key) or cached(
            self.cache, key, lambda: Postings.of(bm25.encode_items(self.table.column(column)))
        )

    def passages(self, part: EncodedColumns) -> Passages | None:
        def gather() -> Passages | None:
            cells = self.table.others.get(passages_column(part.columns[0]), ())
            rows = [row for row, cell in enumerate(cells) if cell is not None]
            if not rows:
                return None
            counts = np.array([len(cells[row]) for row in rows])
            return Passages(np.array(rows), counts.cumsum() - counts, np.concatenate([cells[row] for row in rows]))

        return cached(self.cache, ("passages", part.columns), gather) if part.costly else None


def index_columns(table: Table, ranker: Ranker) -> StoredPostings | None:
    """The postings that the ranker's searches will read, or None if they read none that are slow to make."""
    parts, words = _wanted(ranker)
    if not (ranker.blend_parts or parts or words):
        return None
    rows = Part.of(table)

    def index(block: slice) -> dict[str, Postings]:
        segment = Segment(block, rows)
        for scaled in ranker.blend_parts:
            if scaled.part.standardize and not scaled.inverted:
                with np.errstate(over="ignore", invalid="ignore"):
                    check_size(scaled.scale(segment.features(scaled.part)), block.start)
        for scaled in parts:
            segment.postings(scaled)
        for column, bm25 in words.items():
            segment.words(column, bm25)
        return {key: value for key, value in segment.cache.items() if isinstance(value, Postings)}

    return tuple(parallel.run(index, blocks(len(table), SEGMENT_ROWS)))


def _wanted(ranker: Ranker) -> tuple[list[ScaledPart], Mapping[str, Bm25]]:
    retrieval = ranker.retrieval
    if retrieval is None:
        return [scaled for scaled in ranker.blend_parts if scaled.part.sparse], {}
    may_be_partial = len(ranker.schema.features) > 1
    if not (retrieval.fused or may_be_partial or ranker.blend_parts):
        return [], {}
    parts = [scaled for scaled in retrieval.parts if scaled.part.sparse]
    if retrieval.fused and retrieval.word_weight == 1:
        parts = [scaled for scaled in parts if scaled.part.columns[0] not in retrieval.words]
    return parts, retrieval.words
