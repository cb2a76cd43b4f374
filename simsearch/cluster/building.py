"""The tasks of a sharded build. Each holds one shard's rows at most, and can safely be run twice."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from simsearch import serialization
from simsearch.arrays import Array
from simsearch.cluster import worker
from simsearch.cluster.parquet import ParquetRows
from simsearch.storage.manifest import shard_entry
from simsearch.storage.parts import Record, open_part, write_part
from simsearch.storage.shard import Batch, Items, build_shard
from simsearch.tables import Dataset, Schema, read_like

Piece = Callable[[], Batch]
"""Reads one shard's rows, wherever it is called."""


def as_batch(dataset: Dataset, rows: Array | slice, positions: Array) -> Batch:
    """Some rows, which have these positions in the whole data."""
    ids = positions.astype(f"U{len(str(positions[-1]))}") if dataset.ids is None else dataset.ids[rows]
    return Batch(ids, None if dataset.labels is None else dataset.labels[rows], dataset.table.take(rows))


def take(batch: Batch, rows: Array) -> Batch:
    return Batch(batch.ids[rows], None if batch.labels is None else batch.labels[rows], batch.table.take(rows))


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
    wanted = np.isin(batch.ids, ids)
    if batch.labels is not None:
        wanted |= (batch.labels != None) & (np.random.default_rng([seed, start]).random(len(wanted)) < share)  # noqa: E711
    rows = np.flatnonzero(wanted)
    return serialization.dumps((start + rows, take(batch, rows)))


def index(piece: Piece, folder: Path, recipe: Record) -> bytes:
    """Write a shard's files, under new names. Those of a try that was lost are swept when the build ends."""
    metric, indexing, total = worker.load(folder, recipe)
    shard = build_shard(piece(), metric, indexing, functools.partial(write_part, folder), total)
    return serialization.dumps(shard_entry(shard, lambda _, part: part.record))


def find_repeat(folder: Path, shards: list[Record | Items], low: str, high: str | None) -> tuple[str, int, int] | None:
    """An id from `low` up to `high` that two shards have, and its two positions. Only those ids are read."""
    found, start = [], 0
    for shard in shards:
        items = open_part(folder, shard, trusted=True).value if isinstance(shard, Record) else shard
        rows = items.by_id[_rank(items, low) : None if high is None else _rank(items, high)]
        found.append((items.ids[rows], start + rows))
        start += len(items.ids)
    ids, positions = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(ids, kind="stable")
    ids, positions = ids[order], positions[order]
    for first in np.flatnonzero(ids[1:] == ids[:-1]):
        return str(ids[first]), int(positions[first]), int(positions[first + 1])
    return None


def _rank(items: Items, id: str) -> int:
    """How many ids come before this one. It is cut to their width, or NumPy would widen them all."""
    cut: Any = np.array(id, items.ids.dtype)
    return int(np.searchsorted(items.ids, cut, "left" if cut == id else "right", items.by_id))
