"""A shard: a block of rows with their ids, labels, vectors and indexes. Only its mask of removed rows ever changes."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simsearch.encoders.text.lexicon import Lexicon, stemmer_version
from simsearch.errors import warn
from simsearch.index import proxy
from simsearch.index.auto import Auto, BuiltIn
from simsearch.index.building import build_index, probe_rows
from simsearch.index.format2 import from_format2
from simsearch.index.nearest import Embedded
from simsearch.index.passage_vectors import PassageIndex
from simsearch.index.stored import Built, from_bytes, has_own_structure, to_bytes
from simsearch.index.text_index import TextIndex
from simsearch.index.vector_index import Selection, Tuning, VectorIndex
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, Features, blocks, cached, concatenate, not_none
from simsearch.protocols import IndexKind
from simsearch.registry.offers import Absent
from simsearch.storage.items import Items
from simsearch.storage.parts import Part, WritePart
from simsearch.storage.segments import SEGMENT_ROWS, Segment, StoredPostings, index_columns, index_texts
from simsearch.tables import Table


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows in memory, embedded or not yet."""

    ids: Array
    labels: Array | None
    table: Table
    vectors: Array | None = None
    features: Features | None = None

    def embedded(self, ranker: Ranker) -> "Batch":
        if self.vectors is not None:
            return self
        table = ranker.view.with_costly_features(self.table, items=True)
        return Batch(self.ids, self.labels, table, *ranker.embed_items(ranker.identified(table, self.ids)))

    def take(self, rows: Array) -> "Batch":
        optional = (self.labels, self.vectors, self.features)
        labels, vectors, features = (None if each is None else each[rows] for each in optional)
        return Batch(self.ids[rows], labels, self.table.take(rows), vectors, features)

    @staticmethod
    def concatenate(batches: Sequence["Batch"]) -> "Batch":
        labels = [np.full(len(batch.ids), None) if batch.labels is None else batch.labels for batch in batches]
        return Batch(
            concatenate([batch.ids for batch in batches]),
            concatenate(labels),
            Table.concatenate([batch.table for batch in batches]),
            _joined([batch.vectors for batch in batches]),
            _joined([batch.features for batch in batches]),
        )


def _joined(parts: list[Features | None]) -> Features | None:
    if any(part is None for part in parts):
        return None
    return concatenate(parts)


@dataclass(frozen=True, eq=False)
class Shard:
    """The vectors, the index and the postings can be made again from the rows."""

    count: int
    items: Part[Items]
    rows: Part[Table]
    vectors: Part[tuple[Array, Features | None]]
    """With the features, where hits are re-ranked. They have no dimensions where the postings stand in for them."""
    index: Part[Array] | None = None
    """As bytes."""
    tuning: Tuning = field(default_factory=Tuning)
    depth: int = 0
    """How many of a proxy's hits are re-ranked for the best ten. 0 scores every item."""
    removed: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """Ascending row numbers."""
    postings: Part[StoredPostings] | None = None
    cache: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def live(self) -> int:
        return self.count - len(self.removed)

    @functools.cached_property
    def alive(self) -> Selection | None:
        """The rows that were not removed, or None if that is all of them."""
        if not len(self.removed):
            return None
        mask = np.ones(self.count, bool)
        mask[self.removed] = False
        return Selection(mask)

    @property
    def features(self) -> Features | None:
        return self.vectors.value[1]

    def vector_index(self, ranker: Ranker) -> VectorIndex:
        index: VectorIndex | None = self.cache.get("index")
        if index is None:
            index = VectorIndex(self.vectors.value[0], ranker.space.metric, self.tuning, self._loaded_index())
            self.cache["index"] = index
        return index

    def _loaded_index(self) -> Built | None:
        if (part := self.index) is None:
            return None
        return cached(part.cache, "loaded", lambda: from_bytes(self.tuning.kind, part.value))

    def segments(self, ranker: Ranker) -> list[Segment]:
        cache = self.vectors.cache  # it outlasts a removal, and ends with the ranker
        if "segments" not in cache:
            features = self.features if ranker.blend_parts else None
            cache["segments"] = [
                Segment(block, self.rows, self.postings.value[number] if self.postings else {}, features)
                for number, block in enumerate(blocks(self.count, SEGMENT_ROWS))
            ]
        segments: list[Segment] = cache["segments"]
        return segments

    def whole(self) -> Segment:
        """All the rows as one segment."""

        def make() -> Segment:
            stored = self.postings.value if self.postings else ()
            return Segment(slice(0, self.count), self.rows, dict(*stored[math.ceil(self.count / SEGMENT_ROWS) :]))

        return cached(self.vectors.cache, "whole", make)

    def texts(self, column: str, ranker: Ranker, whole: bool = False) -> TextIndex:
        """By passage or, for long queries, by `whole` text."""
        assert ranker.retrieval is not None
        lexicon = ranker.retrieval.words[column]
        cache = self.whole().cache
        index = cached(cache, ("texts", column), lambda: self._load_texts(column, lexicon))
        return cached(cache, ("whole texts", column), lambda: index.by_whole_text(lexicon)) if whole else index

    def _load_texts(self, column: str, lexicon: Lexicon) -> TextIndex:
        if self.postings and f"words:{column}" in self.postings.value[0]:
            return from_format2([each[f"words:{column}"] for each in self.postings.value])
        stored: TextIndex | None = self.whole().stored.get(f"texts:{column}")
        if stored is not None and (lexicon.language == "none" or stored.stemmer == stemmer_version()):
            return stored
        if stored is not None:
            warn(
                f"The words were indexed with PyStemmer {stored.stemmer}, and {stemmer_version()} is installed, so "
                "they are indexed again in memory. To store that, run `retrain`."
            )
        return index_texts(self.rows.value, self.items.value.ids, column, lexicon)

    def item_vectors(self, ranker: Ranker) -> Array:
        """Of every row, removed or not."""
        vectors = self.batch(slice(None)).embedded(ranker).vectors
        assert vectors is not None
        return vectors

    def verify(self) -> None:
        """Raise DamagedFileError or UnusableIndexError if a part that can be made again has to be."""
        self.vectors.value  # noqa: B018
        self._loaded_index()
        for stored in self.postings.value[-1].values() if self.postings else ():
            if isinstance(stored, PassageIndex):
                stored.loaded  # noqa: B018

    def batch(self, rows: Array | slice | None = None, *, embedded: bool = True) -> Batch:
        """Some rows; by default, the live ones. They come with their vectors only where the shard has any."""
        if rows is None:
            rows = slice(None) if self.alive is None else self.alive.rows
        items = self.items.value
        batch = Batch(items.ids[rows], items.labels[items.codes[rows]], self.rows.value.take(rows))
        if not embedded or not self.vectors.value[0].shape[1]:
            return batch
        vectors, features = Embedded(*self.vectors.value).take(rows)
        return replace(batch, vectors=vectors, features=features)


def skipping(ranks: Array, removed: Array) -> Array:
    """The rows that have these ranks among the live ones, found with no pass over all. `removed` is ascending."""
    live_before = removed - np.arange(len(removed))
    return np.asarray(ranks + np.searchsorted(live_before, ranks, "right"))


@dataclass(frozen=True)
class Indexing:
    """How a collection's shards are made."""

    kind: IndexKind
    recall: float
    seed: int
    most_rows: int | None = None
    """Set for a sharded collection, whose shards are never merged past this size."""

    def with_faiss(self) -> "Indexing":
        """For a repair, which must be quick and must not depend on what has just failed."""
        if isinstance(self.kind, Absent | Auto) or has_own_structure(self.kind):
            return replace(self, kind=BuiltIn())
        return self


def unindexed(batch: Batch) -> Shard:
    """An embedded batch as a shard in memory, to be scanned."""
    assert batch.vectors is not None
    return Shard(
        len(batch.ids),
        Part.of(Items.of(batch.ids, batch.labels)),
        Part.of(batch.table),
        Part.of((batch.vectors, batch.features)),
    )


def build_shard(
    batch: Batch, ranker: Ranker, indexing: Indexing, write: WritePart, total: int = 0, like: Shard | None = None
) -> Shard:
    """Embed, index and write some of a collection's `total` rows. The rows' files are reused from `like`."""
    count = len(batch.ids)
    if isinstance(indexing.kind, Absent):
        indexing = indexing.with_faiss()
    if ranker.blend_parts:
        table = ranker.view.with_costly_features(batch.table, items=True)
        batch = Batch(batch.ids, batch.labels, table, np.zeros((count, 0), np.float32))
        index, tuning, depth = None, Tuning(), 0
    else:
        batch = batch.embedded(ranker)
        index, tuning, depth = _index_vectors(batch, ranker, indexing, total)
    labelled = batch.labels is not None and bool(not_none(batch.labels).any())
    index_passages = operator.methodcaller("indexed", indexing.kind, indexing.recall, indexing.seed)
    postings = index_columns(batch.table, batch.ids, ranker, index_passages, labelled=labelled)
    return Shard(
        count,
        like.items if like else write("items", Items.of(batch.ids, batch.labels)),
        like.rows if like else write("rows", batch.table),
        write("vectors", (batch.vectors, batch.features)),
        write("index", to_bytes(tuning.kind, index)) if tuning.effort else None,
        tuning,
        depth,
        postings=None if postings is None else write("postings", postings),
    )


def _index_vectors(batch: Batch, ranker: Ranker, indexing: Indexing, total: int) -> tuple[Any, Tuning, int]:
    """(an index, how it is searched, how many of its hits are re-ranked)."""
    vectors = batch.vectors
    assert vectors is not None
    if batch.features is not None:
        exact = indexing.recall >= 1 or getattr(indexing.kind, "exact", False)
        if exact or not proxy.is_worthwhile(ranker.similarity, batch.features):
            return None, Tuning(), 0
    own = probe_rows(vectors, indexing.seed)
    probes = vectors[own]
    if ranker.space.embed_queries != ranker.space.embed_items or ranker.own_vectors is not None:
        probes = ranker.embed(ranker.identified(batch.table.take(own), batch.ids[own])).vectors
    built = build_index(vectors, ranker.space.metric, indexing.kind, indexing.recall, probes, own, indexing.seed, total)
    if batch.features is None:
        return built.index, built.tuning, 0
    # The depth is measured through the index, and makes up for what that misses.
    depth, recall = proxy.tune_depth(ranker.similarity, built, batch.features, probes, own, indexing.recall)
    return built.index, replace(built.tuning, recall=recall), depth
