"""A shard: a block of rows with their ids, labels, vectors and index. Only its mask of removed rows ever changes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsearch import parallel
from simsearch.arrays import Array, Features, blocks, concatenate, factorize, objects, sample
from simsearch.index.finder import Embedded, Finder, tune_depth
from simsearch.index.searcher import Searcher, Selection, Tuning, build_searcher
from simsearch.learners.metric import LearnedMetric
from simsearch.protocols import IndexKind
from simsearch.serialization import storable
from simsearch.storage.parts import Keep, Part
from simsearch.tables import Table

_PROBES = 1000
_EMBED_ROWS = 4096


@storable("items")
@dataclass(frozen=True, eq=False)
class Items:
    """The ids and labels of some rows."""

    ids: Array
    by_id: Array
    """The rows in order of id."""
    labels: Array
    """The distinct labels, None among them if some row has none."""
    codes: Array

    @classmethod
    def of(cls, ids: Array, labels: Array | None) -> "Items":
        distinct, codes = (objects([None]), np.zeros(len(ids), np.int32)) if labels is None else factorize(labels)
        return cls(ids, np.argsort(ids, kind="stable"), distinct, codes)

    @functools.cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.labels))

    def find(self, ids: Array) -> Array:
        """The last row with each id, or -1."""
        # Cast to our width, or NumPy would widen all of our ids to theirs.
        places = np.searchsorted(self.ids, ids.astype(self.ids.dtype), "right", self.by_id) - 1
        rows = self.by_id[places]
        return np.where(self.ids[rows] == ids, rows, -1)


@storable("batch")
@dataclass(frozen=True, eq=False)
class Batch:
    """Rows in memory, embedded or not yet."""

    ids: Array
    labels: Array | None
    table: Table
    vectors: Array | None = None
    features: Features | None = None

    def embedded(self, metric: LearnedMetric) -> "Batch":
        if self.vectors is not None:
            return self
        table = metric.view.keep(self.table)
        first = metric.embed(table.take(slice(1)), items=True)
        vectors = np.empty((len(table), first.vectors.shape[1]), np.float32)

        def embed(block: slice) -> Features | None:
            vectors[block], features = metric.embed(table.take(block), items=True, first_row=block.start)
            return features

        features = parallel.run(embed, blocks(len(table), _EMBED_ROWS))
        return Batch(self.ids, self.labels, table, vectors, None if first.features is None else concatenate(features))

    @staticmethod
    def concatenate(batches: Sequence["Batch"]) -> "Batch":
        def joined(parts: list[Any]) -> Any:
            return None if any(part is None for part in parts) else concatenate(parts)

        labels = [np.full(len(batch.ids), None) if batch.labels is None else batch.labels for batch in batches]
        return Batch(
            joined([batch.ids for batch in batches]),
            joined(labels),
            Table.concatenate([batch.table for batch in batches]),
            joined([batch.vectors for batch in batches]),
            joined([batch.features for batch in batches]),
        )


@dataclass(frozen=True, eq=False)
class Shard:
    count: int
    items: Part[Items]
    rows: Part[Table]
    vectors: Part[tuple[Array, Features | None]]
    """With the features, where hits are re-ranked. This part and the index can be made again from the rows."""
    index: Part[Any] | None = None
    tuning: Tuning = field(default_factory=Tuning)
    depth: int = 0
    removed: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """Ascending row numbers."""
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

    def finder(self, metric: LearnedMetric) -> Finder:
        finder: Finder | None = self.cache.get("finder")
        if finder is None:
            vectors, features = self.vectors.value
            searcher = Searcher(vectors, metric.space.metric, self.tuning, self.index.value if self.index else None)
            finder = self.cache["finder"] = Finder(metric.similarity, searcher, features, self.depth)
        return finder

    def batch(self, rows: Array | slice | None = None, *, embedded: bool = True) -> Batch:
        """Some rows; by default, the live ones."""
        rows = rows if rows is not None else slice(None) if self.alive is None else self.alive.rows
        items, vectors = self.items.value, Embedded(*self.vectors.value).take(rows) if embedded else ()
        return Batch(items.ids[rows], items.labels[items.codes[rows]], self.rows.value.take(rows), *vectors)


@storable("indexing")
@dataclass(frozen=True)
class Indexing:
    """How a collection's shards are made."""

    kind: IndexKind
    recall: float
    seed: int
    most_rows: int | None = None
    """Set for a sharded collection, whose shards are never merged past this size."""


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
    batch: Batch, metric: LearnedMetric, indexing: Indexing, keep: Keep, total: int = 0, like: Shard | None = None
) -> Shard:
    """Embed, index and keep some of a collection's `total` rows. `like` may lend the rows' own files."""
    batch, count = batch.embedded(metric), len(batch.ids)
    assert batch.vectors is not None
    own = sample(count, _PROBES, np.random.default_rng(indexing.seed))
    # Copies of one row find each other with no effort, and would make the recall look better than it is.
    own = np.sort(own[np.unique(batch.vectors[own], axis=0, return_index=True)[1]])
    reranks, probes = batch.features is not None, Embedded(batch.vectors, batch.features).take(own)
    if metric.space.embed_queries != metric.space.embed_items:
        probes = metric.embed(batch.table.take(own))
    # Where hits are re-ranked, the depth is measured through the index, and makes up for what that misses.
    searcher = build_searcher(
        batch.vectors, metric.space.metric, indexing.kind, indexing.recall, probes.vectors, own, indexing.seed, total
    )
    tuning, depth = searcher.tuning, 0
    if reranks:
        exact = getattr(indexing.kind, "exact", False)
        depth, recall = tune_depth(
            Finder(metric.similarity, searcher, batch.features), probes, own, 1 if exact else indexing.recall
        )
        tuning = Tuning(tuning.kind, tuning.effort, recall)
    return Shard(
        count,
        like.items if like else keep("items", Items.of(batch.ids, batch.labels)),
        like.rows if like else keep("rows", batch.table),
        keep("vectors", (batch.vectors, batch.features)),
        keep("index", searcher.index) if tuning.effort else None,
        tuning,
        depth,
    )
