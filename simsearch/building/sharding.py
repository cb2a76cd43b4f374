"""Building in shards: learn one model from a sample of all the rows, then index them a shard at a time."""

import itertools
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from simsearch import progress, serialization
from simsearch.building.examples import MOST_TRAINING_ROWS
from simsearch.cluster import build_tasks, worker
from simsearch.cluster.build_tasks import Piece, as_batch
from simsearch.cluster.connection import Cluster
from simsearch.cluster.parquet import ParquetRows
from simsearch.encoders import View
from simsearch.errors import SimsearchError, option
from simsearch.model.ranker import Ranker
from simsearch.numeric import arrays
from simsearch.numeric.arrays import Array, not_none
from simsearch.storage.items import Items
from simsearch.storage.manifest import shard_from
from simsearch.storage.parts import Record, open_part
from simsearch.storage.shard import Batch, Indexing, Shard, build_shard
from simsearch.storage.stores import FolderStore, Store
from simsearch.tables import Dataset, Schema, Table, read_dataset
from simsearch.tables.formats.file import options_of
from simsearch.tables.formats.opening import is_parquet
from simsearch.tables.values.cells import shown
from simsearch.training.label_kind import quantity_labels

_Result = TypeVar("_Result")
_DEFAULT_SHARD_ROWS = 500_000


class ShardedRows:
    """Follows `construction.Rows`. Parquet is read a shard at a time, and anything else is read whole."""

    def __init__(
        self, store: Store, cluster: Cluster | None, data: Any, reading: dict[str, Any], shards: int | None, seed: int
    ) -> None:
        """`reading` holds the options of `read_dataset`."""
        self._store = store
        self._cluster = cluster
        self._seed = seed
        self._parquet = _open_parquet(data, reading)
        if self._parquet is None:
            self._read_whole(store.own(read_dataset(data, **reading)), shards)
        else:
            self._read_in_parts(self._parquet, reading, shards)

    def __len__(self) -> int:
        return self._spans[-1].stop

    @property
    def most_in_shard(self) -> int:
        return max(map(len, self._spans))

    @property
    def schema(self) -> Schema:
        return self._dataset.schema

    def sample(self, named_ids: Array) -> Dataset:
        self._complete_sample(named_ids)
        labels = None if self._dataset.labels is None else self._sample.labels
        return Dataset(self._sample.table, self._dataset.schema, self._sample.ids, labels)

    def index(self, sample: Batch, ranker: Ranker, indexing: Indexing) -> list[Shard]:
        pieces = self._pieces
        if ranker.schema.numeric_label and not self._dataset.schema.numeric_label:  # inferred from the sample
            pieces = [partial(_with_quantities, piece) for piece in pieces]
        if sample.table is not self._sample.table:  # it has gained costly features
            pieces = [self._reusing(sample.table, ranker.view, *each) for each in zip(pieces, self._spans, strict=True)]
        if self._cluster is None:
            shards = self._index_here(pieces, ranker, indexing)
        else:
            shards = self._index_on_cluster(pieces, ranker, indexing)
        if self._parquet is not None and self._dataset.ids is not None:
            self._refuse_repeated_ids(shards, np.sort(sample.ids), self._parquet)
        return shards

    def _read_whole(self, dataset: Dataset, shards: int | None) -> None:
        self._divide(len(dataset.table), shards)
        self._dataset = dataset
        self._sample = as_batch(dataset, self._sampled, self._sampled)
        self._pieces = [self._piece_of(dataset, span) for span in self._spans]

    def _read_in_parts(self, parquet: ParquetRows, reading: dict[str, Any], shards: int | None) -> None:
        """The sample decides the column types, and each shard is then read like it."""
        self._divide(len(parquet), shards)
        starts = [span.start for span in self._spans[1:]]
        sampled_by_shard = np.split(self._sampled, np.searchsorted(self._sampled, starts))
        parts = [parquet.around(span) for span in self._spans]
        streams = self._map("Sampling", build_tasks.read_sample, list(zip(parts, sampled_by_shard, strict=True)))
        batches = [batch for stream in streams for batch in pa.ipc.open_stream(stream)]
        self._dataset = read_dataset(parquet.sheet(batches, self._sampled), **reading)
        self._sample = as_batch(self._dataset, slice(None), self._sampled)
        self._pieces = [
            partial(build_tasks.read_piece, part, span, self._dataset.schema)
            for part, span in zip(parts, self._spans, strict=True)
        ]

    def _divide(self, count: int, wanted: int | None) -> None:
        """Settle each shard's positions, and those of the sample."""
        workers = len(self._cluster.workers()) if self._cluster else 1
        shards = wanted or max(workers, math.ceil(count / _DEFAULT_SHARD_ROWS))
        if wanted is not None and wanted > count:
            progress.note(f"There are only {count:,} rows, so there are {count:,} shards and not {wanted:,}.")
        shards = min(shards, count)
        bounds = [count * number // shards for number in range(shards + 1)]
        self._spans = [range(start, stop) for start, stop in itertools.pairwise(bounds)]
        self._sampled = arrays.sample(count, MOST_TRAINING_ROWS, np.random.default_rng(self._seed))

    def _piece_of(self, whole: Dataset, span: range) -> Piece:
        positions = np.arange(span.start, span.stop)
        return self._for_any_process(lambda: as_batch(whole, slice(span.start, span.stop), positions))

    def _reusing(self, encoded: Table, view: View, piece: Piece, span: range) -> Piece:
        """The same piece, whose rows that were in the sample are not encoded again."""
        own = slice(*np.searchsorted(self._sampled, [span.start, span.stop]))
        known = self._for_any_process(lambda: (view, self._sampled[own] - span.start, encoded.take(own)))
        return partial(_with_costly_features, piece, known)

    def _for_any_process(self, make: Callable[[], _Result]) -> Callable[[], _Result]:
        """A function with the same result that a worker can call too."""
        if self._cluster is None:
            return make
        return partial(worker.load, self._folder, self._share("batch", make()))

    def _complete_sample(self, named_ids: Array) -> None:
        """Add the rows that pairs name, and more labelled rows where few have a label."""
        missing = np.unique(named_ids[Items.of(self._sample.ids, None).find(named_ids) < 0])
        share = self._share_of_labelled_wanted()
        if len(self._sampled) == len(self) or not (share or len(missing)):
            return
        jobs = [
            (piece, span.start, missing, share, self._seed)
            for piece, span in zip(self._pieces, self._spans, strict=True)
        ]
        found = [serialization.loads(each) for each in self._map("Finding examples", build_tasks.seek, jobs)]
        positions, batches = zip((self._sampled, self._sample), *found, strict=True)
        self._sampled, distinct = np.unique(np.concatenate(positions), return_index=True)
        self._sample = Batch.concatenate(batches).take(distinct)

    def _share_of_labelled_wanted(self) -> float:
        """The share of all labelled rows that would fill a sample, or 0 if this one is half full of them already."""
        if self._sample.labels is None:
            return 0.0
        size = len(self._sampled)
        labelled = int(np.count_nonzero(not_none(self._sample.labels)))
        if labelled >= size / 2:
            return 0.0
        labelled_in_all = max(labelled, 1) * len(self) / size
        return size / labelled_in_all

    def _index_here(self, pieces: list[Piece], ranker: Ranker, indexing: Indexing) -> list[Shard]:
        def index(piece: Piece) -> Shard:
            return build_shard(piece(), ranker, indexing, self._store.write_part, len(self))

        return self._map("Indexing", index, [(piece,) for piece in pieces])

    def _index_on_cluster(self, pieces: list[Piece], ranker: Ranker, indexing: Indexing) -> list[Shard]:
        recipe = self._share("recipe", (ranker, indexing, len(self)))
        entries = self._map("Indexing", build_tasks.index, [(piece, self._folder, recipe) for piece in pieces])
        return [
            shard_from(serialization.loads(entry), lambda _, record: open_part(self._folder, record))
            for entry in entries
        ]

    def _refuse_repeated_ids(self, shards: list[Shard], some_ids: Array, parquet: ParquetRows) -> None:
        """The sample cuts the ids into as many ranges as there are shards, and a task looks through each."""
        cuts = len(some_ids) * np.arange(1, len(shards)) // len(shards)
        bounds = ["", *some_ids[cuts].tolist(), None]
        items = [shard.items.record or shard.items.value for shard in shards]
        jobs = [(self._folder, items, low, high) for low, high in itertools.pairwise(bounds)]
        for id, first, second in filter(None, self._map("Checking ids", build_tasks.find_repeat, jobs)):
            raise SimsearchError(
                f"The id {shown(id)} is repeated: {parquet.place(first)} and {parquet.place(second)}. "
                f"Give each row its own id, or name another column with {option('--id')}."
            )

    @property
    def _folder(self) -> Path:
        return self._store.parts if isinstance(self._store, FolderStore) else Path()

    def _share(self, kind: str, value: object) -> Record:
        """A value reaches the workers as a file, which is swept when the build ends."""
        record = self._store.write_part(kind, value).record
        assert record is not None
        return record

    def _map(self, what: str, task: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]]) -> list[_Result]:
        with progress.step(what, len(jobs)) as advance:
            if self._cluster:
                return self._cluster.map(task, jobs, advance)
            results = []
            for job in jobs:
                results.append(task(*job))
                advance(1)
            return results


def _with_quantities(piece: Piece) -> Batch:
    batch = piece()
    assert batch.labels is not None
    return replace(batch, labels=quantity_labels(batch.labels))


def _with_costly_features(piece: Piece, known: Callable[[], tuple[View, Array, Table]]) -> Batch:
    batch = piece()
    view, rows, encoded = known()
    return replace(batch, table=view.reusing_costly_features(batch.table, rows, encoded))


def _open_parquet(data: Any, reading: dict[str, Any]) -> ParquetRows | None:
    """The data, if it can be read a shard at a time. Any other is read whole, which reports its faults."""
    if not isinstance(data, str | os.PathLike) or options_of(data):
        return None
    path = Path(data).expanduser() if str(data).startswith("~/") else Path(data)
    if "\0" in str(path) or not (os.access(path, os.R_OK) and is_parquet(path)):
        return None
    if not all(isinstance(reading[role], str | int | None) for role in ("label", "ids", "group", "time")):
        progress.note(
            "Values were given beside the files, and not as their columns, so all the rows are read into memory."
        )
        return None
    return ParquetRows.open(path)
