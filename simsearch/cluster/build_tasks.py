"""The tasks of a sharded build. Each holds one shard's rows at most, and can safely be run twice."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simsearch import serialization
from simsearch.cluster import worker
from simsearch.cluster.parquet import ParquetRows
from simsearch.numeric.arrays import Array, not_none
from simsearch.storage.items import Items
from simsearch.storage.manifest import shard_entry
from simsearch.storage.parts import Record, open_part, write_part
from simsearch.storage.shard import Batch, build_shard
from simsearch.tables import Dataset, Schema, read_like

Piece = Callable[[], Batch]
"""Reads one shard's rows, wherever it is called."""


def as_batch(dataset: Dataset, rows: Array | slice, positions: Array) -> Batch:
    """Some rows, which have these positions in the whole data."""
    labels = None if dataset.labels is None else dataset.labels[rows]
    if dataset.ids is None:
        digits = len(str(positions[-1]))
        return Batch(positions.astype(f"U{digits}"), labels, dataset.table.take(rows))
    return Batch(dataset.ids[rows], labels, dataset.table.take(rows))


def read_sample(source: ParquetRows, positions: Array) -> bytes:
    """Rows whose types are still open, in Arrow's stream format."""
    worker.check_shared(source.path)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, source.schema) as writer:
        for batch in source.read(positions):
            writer.write(batch)
    return bytes(sink.getvalue())


def read_piece(source: ParquetRows, span: range, schema: Schema) -> Batch:
    positions = np.arange(span.start, span.stop)
    dataset = read_like(source.sheet(source.read(positions), positions), schema)
    pa.default_memory_pool().release_unused()
    return as_batch(dataset, slice(None), positions)


def seek(piece: Piece, start: int, ids: Array, share: float, seed: int) -> bytes:
    """(positions, rows): the rows with some ids, and a share of the labelled ones."""
    batch = piece()
    wanted = np.zeros(len(batch.ids), bool)
    if len(ids):
        wanted = Items.of(ids, None).find(batch.ids) >= 0
    if batch.labels is not None:
        labelled = not_none(batch.labels)
        drawn = np.random.default_rng([seed, start]).random(len(wanted)) < share
        wanted |= labelled & drawn
    rows = np.flatnonzero(wanted)
    return serialization.dumps((start + rows, batch.take(rows)))


def index(piece: Piece, folder: Path, recipe: Record) -> bytes:
    """Write a shard's files, under new names. Those of a try that was lost are swept when the build ends."""
    ranker, indexing, total = worker.load(folder, recipe)
    shard = build_shard(piece(), ranker, indexing, functools.partial(write_part, folder), total)
    return serialization.dumps(shard_entry(shard, lambda _, part: part.record))


def find_repeat(folder: Path, shards: list[Record | Items], low: str, high: str | None) -> tuple[str, int, int] | None:
    """An id from `low` up to `high` that two shards have, and its two positions. Only those ids are read."""
    found = []
    start = 0
    for shard in shards:
        items = open_part(folder, shard, trusted=True).value if isinstance(shard, Record) else shard
        end = None if high is None else _rank(items, high)
        rows = items.by_id[_rank(items, low) : end]
        found.append((items.ids[rows], start + rows))
        start += len(items.ids)
    ids, positions = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(ids, kind="stable")
    repeats = np.flatnonzero(ids[order[1:]] == ids[order[:-1]])
    if not len(repeats):
        return None
    first, second = order[repeats[0] : repeats[0] + 2]
    return str(ids[first]), int(positions[first]), int(positions[second])


def _rank(items: Items, id: str) -> int:
    """How many ids come before this one. It is cut to their width, or NumPy would widen them all."""
    cut: Any = np.array(id, items.ids.dtype)
    if cut == id:
        return int(np.searchsorted(items.ids, cut, "left", items.by_id))
    return int(np.searchsorted(items.ids, cut, "right", items.by_id))
