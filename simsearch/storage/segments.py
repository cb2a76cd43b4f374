"""A shard's rows column by column, for searches that its vector index cannot serve.

Postings of features come in segments, so that building takes little memory and a query's scores stay in the cache. The
indexes of words and of passages' vectors span the shard. What is not stored with a shard is worked out on first use.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsearch.encoders.basic import codes_among
from simsearch.encoders.costly import passages_column, spans_column
from simsearch.encoders.text.lexicon import Lexicon
from simsearch.encoders.text.passages import is_cut
from simsearch.encoders.views import EncodedColumns
from simsearch.index.passage_vectors import PassageIndex, PassageVectors
from simsearch.index.postings import Postings
from simsearch.index.text_index import TextIndex
from simsearch.model.ranker import Ranker, check_size
from simsearch.model.retrieval import ScaledPart
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, blocks, cached, factorize
from simsearch.storage.parts import Part
from simsearch.tables import Table

SEGMENT_ROWS = 65_536

IndexPassages = Callable[[PassageVectors], PassageIndex | None]
StoredPostings = tuple[Mapping[str, Any], ...]
"""For each segment, by "features:COLUMN". Then, since format 3, for the whole, by "texts:" or "passages:COLUMN"."""


@dataclass(frozen=True, eq=False)
class Segment:
    rows: slice
    shard_rows: Part[Table]
    stored: Mapping[str, Any] = field(default_factory=dict)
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
        postings: Postings = self.stored.get(key) or cached(self.cache, key, lambda: self._invert(scaled))
        return postings

    def _invert(self, scaled: ScaledPart) -> Postings:
        from scipy import sparse

        if self.shard_features is not None:
            return Postings.of(self.shard_features[self.rows, scaled.span])
        return Postings.of(sparse.csr_array(scaled.part.encode(self.table)))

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

    def passage_index(self, part: EncodedColumns) -> PassageIndex | None:
        return self.stored.get(f"passages:{part.columns[0]}")

    def dense(self, part: EncodedColumns) -> PassageVectors:
        """Of a dense part that is compared by cosine."""

        def gather() -> PassageVectors:
            cells = self.table.others.get(passages_column(part.columns[0])) if part.costly else None
            return PassageVectors.of(self.features(part), cells, self.passage_index(part))

        return cached(self.cache, ("dense", part.columns), gather)


def index_texts(table: Table, ids: Array, column: str, lexicon: Lexicon) -> TextIndex:
    """A text has the passages that a text model cut it into, or else the lexicon's."""
    texts = texts_in(table, column)
    given = table.others.get(spans_column(column))
    if given is None or not lexicon.cuts:
        spans = list(map(lexicon.passages_of, texts, ids.tolist()))
    else:
        spans = [[(0, len(text))] if own is None else own.tolist() for text, own in zip(texts, given, strict=True)]
    return TextIndex.of(lexicon, texts, spans)


def texts_in(table: Table, column: str) -> list[str]:
    """Of a column of texts, categories or tokens."""
    return [cell if isinstance(cell, str) else " ".join(cell or ()) for cell in table.column(column)]


def index_columns(
    table: Table, ids: Array, ranker: Ranker, index_passages: IndexPassages, *, labelled: bool
) -> StoredPostings | None:
    """What the ranker's searches will read, or None if they read nothing that is slow to make."""
    parts, words = _wanted(table, ranker, labelled)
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
        return {key: value for key, value in segment.cache.items() if isinstance(value, Postings)}

    whole: dict[str, Any] = {f"texts:{name}": index_texts(table, ids, name, each) for name, each in words.items()}
    for scaled in ranker.retrieval.parts if ranker.retrieval and words else ():
        if scaled.is_text and not scaled.inverted:
            vectors = Segment(slice(0, len(table)), rows).dense(scaled.part)
            if vectors.firsts is not None:
                whole[f"passages:{scaled.part.columns[0]}"] = index_passages(vectors)
    return *parallel.run(index, blocks(len(table), SEGMENT_ROWS)), whole


def _wanted(table: Table, ranker: Ranker, labelled: bool) -> tuple[list[ScaledPart], Mapping[str, Lexicon]]:
    retrieval = ranker.retrieval
    if retrieval is None:
        return [scaled for scaled in ranker.blend_parts if scaled.part.sparse], {}
    may_be_partial = len(ranker.schema.features) > 1
    if not (retrieval.fused or may_be_partial or ranker.blend_parts):  # then only to show the hits' passages
        return [], {name: each for name, each in retrieval.words.items() if any(map(is_cut, texts_in(table, name)))}
    parts = [scaled for scaled in retrieval.parts if scaled.part.sparse]
    if retrieval.fused and retrieval.encoding.unit and not labelled:
        # The postings of n-grams are some twenty times the text, and here only matching would read them.
        only_words = retrieval.word_weight == 1
        parts = [each for each in parts if not (retrieval.has_own_cosine(each) or (only_words and each.is_text))]
    return parts, retrieval.words
