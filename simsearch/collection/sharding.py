"""Building in shards: learn one model from a sample of all the rows, then index them a shard at a time."""

import itertools
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from simsearch import progress, serialization
from simsearch.arrays import Array, sample
from simsearch.cluster import building, worker
from simsearch.cluster.building import Piece, as_batch
from simsearch.cluster.connection import Cluster
from simsearch.cluster.parquet import ParquetRows
from simsearch.collection import learning
from simsearch.collection.examples import MOST_TRAINING_ROWS
from simsearch.errors import SimsearchError
from simsearch.evaluation.training import Plan
from simsearch.learners.metric import LearnedMetric
from simsearch.storage.manifest import shard_from
from simsearch.storage.parts import open_part
from simsearch.storage.shard import Batch, Indexing, Shard, build_shard
from simsearch.storage.stores import FolderStore, Store
from simsearch.tables import Dataset, read_dataset, read_pairs
from simsearch.tables.cells import shown
from simsearch.tables.files import is_parquet

_Result = TypeVar("_Result")
_DEFAULT_SHARD_ROWS = 500_000


def _parquet(data: Any, reading: dict[str, Any]) -> ParquetRows | None:
    """The data, if it can be read a shard at a time. Any other is read whole, which reports its faults."""
    if not isinstance(data, str | os.PathLike):
        return None
    path = Path(data).expanduser() if str(data).startswith("~/") else Path(data)
    if "\0" in str(path) or not (os.access(path, os.R_OK) and is_parquet(path)):
        return None
    if not all(isinstance(reading[role], str | int | None) for role in ("label", "ids")):
        progress.note("The labels or ids are not columns of the files, so all the rows are read into memory.")
        return None
    return ParquetRows.open(path)


@dataclass(frozen=True)
class Build:
    store: Store
    plan: Plan
    shards: int | None
    cluster: Cluster | None

    def run(self, data: Any, pairs: Any, queries: Any, **reading: Any) -> None:
        """`reading` holds the options of `read_dataset`."""
        source = _parquet(data, reading) or self.store.own(read_dataset(data, also_in=queries, **reading))
        count = len(source.table if isinstance(source, Dataset) else source)
        positions = sample(count, MOST_TRAINING_ROWS, np.random.default_rng(self.plan.options.seed))
        spans = self._spans(count)
        if isinstance(source, Dataset):
            dataset, batch = source, as_batch(source, positions, positions)
            pieces = [self._piece(source, span) for span in spans]
        else:
            dataset = read_dataset(self._sample(source, spans, positions), also_in=queries, **reading)
            batch = as_batch(dataset, slice(None), positions)
            pieces = [partial(building.read_piece, source.around(span), span, dataset.schema) for span in spans]
        pairs = None if pairs is None else read_pairs(pairs)
        named = [] if pairs is None else [pairs.second] if queries is not None else [pairs.first, pairs.second]
        batch = self._completed(batch, positions, np.concatenate([np.zeros(0, str), *named]), pieces, spans)

        def make_shards(metric: LearnedMetric, indexing: Indexing) -> list[Shard]:
            shards = self._index(pieces, metric, indexing, count)
            if isinstance(source, ParquetRows) and dataset.ids is not None:
                self._refuse_repeats(shards, np.sort(batch.ids), source)
            return shards

        examples = Dataset(batch.table, dataset.schema, batch.ids, None if dataset.labels is None else batch.labels)
        learning.build(self.store, examples, pairs, queries, self.plan, make_shards, max(map(len, spans)), count)

    @property
    def _folder(self) -> Path:
        return self.store.parts if isinstance(self.store, FolderStore) else Path()

    def _map(self, what: str, task: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]]) -> list[_Result]:
        with progress.step(what, len(jobs)) as advance:
            if self.cluster:
                return self.cluster.map(task, jobs, advance)
            results = []
            for job in jobs:
                results.append(task(*job))
                advance(1)
            return results

    def _spans(self, count: int) -> list[range]:
        """Each shard's positions."""
        workers = len(self.cluster.workers()) if self.cluster else 1
        shards = min(self.shards or max(workers, math.ceil(count / _DEFAULT_SHARD_ROWS)), count)
        if shards < (self.shards or 0):
            progress.note(f"There are only {count:,} rows, so there are {count:,} shards and not {self.shards:,}.")
        return list(itertools.starmap(range, itertools.pairwise(count * n // shards for n in range(shards + 1))))

    def _sample(self, source: ParquetRows, spans: list[range], positions: Array) -> Any:
        own = np.split(positions, np.searchsorted(positions, [span.start for span in spans[1:]]))
        jobs = [(source.around(span), some) for span, some in zip(spans, own, strict=True)]
        streams = self._map("Sampling", building.read_sample, jobs)
        return source.sheet([batch for stream in streams for batch in pa.ipc.open_stream(stream)], positions)

    def _piece(self, whole: Dataset, span: range) -> Piece:
        """Rows from memory reach a worker as a file, which is swept when the build ends."""

        def piece() -> Batch:
            return as_batch(whole, slice(span.start, span.stop), np.arange(span.start, span.stop))

        if not self.cluster:
            return piece
        record = self.store.keep("batch", piece()).record
        assert record is not None
        return partial(worker.load, self._folder, record)

    def _completed(
        self, batch: Batch, positions: Array, named: Array, pieces: list[Piece], spans: list[range]
    ) -> Batch:
        """The sample, with the rows that pairs name, and with more labelled rows where few have a label."""
        count, missing, share = spans[-1].stop, np.setdiff1d(named, batch.ids), 0.0
        if batch.labels is not None and (labelled := np.count_nonzero(batch.labels != None)) < len(positions) / 2:  # noqa: E711
            share = len(positions) ** 2 / (count * max(int(labelled), 1))
        if len(positions) == count or not (share or len(missing)):
            return batch
        seed = self.plan.options.seed
        jobs = [(piece, span.start, missing, share, seed) for piece, span in zip(pieces, spans, strict=True)]
        found = [(positions, batch), *map(serialization.loads, self._map("Finding examples", building.seek, jobs))]
        rows = np.unique(np.concatenate([own for own, _ in found]), return_index=True)[1]
        return building.take(Batch.concatenate([each for _, each in found]), rows)

    def _index(self, pieces: list[Piece], metric: LearnedMetric, indexing: Indexing, count: int) -> list[Shard]:
        if not self.cluster:
            jobs = [(piece,) for piece in pieces]
            return self._map(
                "Indexing", lambda piece: build_shard(piece(), metric, indexing, self.store.keep, count), jobs
            )
        recipe = self.store.keep("recipe", (metric, indexing, count)).record
        entries = self._map("Indexing", building.index, [(piece, self._folder, recipe) for piece in pieces])
        return [
            shard_from(serialization.loads(entry), lambda _, record: open_part(self._folder, record))
            for entry in entries
        ]

    def _refuse_repeats(self, shards: list[Shard], some_ids: Array, source: ParquetRows) -> None:
        """The sample cuts the ids into as many ranges as there are shards, and a task looks through each."""
        bounds = ["", *some_ids[len(some_ids) * np.arange(1, len(shards)) // len(shards)].tolist(), None]
        items = [shard.items.record or shard.items.value for shard in shards]
        jobs = [(self._folder, items, low, high) for low, high in itertools.pairwise(bounds)]
        for id, first, second in filter(None, self._map("Checking ids", building.find_repeat, jobs)):
            raise SimsearchError(
                f"The id {shown(id)} is repeated: {source.place(first)} and {source.place(second)}. "
                "Give each row its own id, or name another column with --id."
            )
