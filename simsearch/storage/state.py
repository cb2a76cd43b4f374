"""One immutable view of a collection. A reader holds it for a whole call, so it needs no lock.

An item's position counts through the shards and then the tail, in the order that items were added.
"""

import bisect
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simsearch.arrays import Array, factorize, objects, sample
from simsearch.errors import SimsearchError, listed
from simsearch.evaluation.trained import Trained
from simsearch.learners.metric import LearnedMetric
from simsearch.serialization import storable
from simsearch.storage.parts import Part
from simsearch.storage.shard import Batch, Indexing, Shard, unindexed
from simsearch.tables import Table, records

_FEW = 16


@dataclass(frozen=True)
class Version:
    trained: Part[Trained]
    shadow: Part[LearnedMetric] | None
    """The same recipe trained without the held-out rows, unless the model itself was."""

    @property
    def unbiased(self) -> LearnedMetric:
        return self.shadow.value if self.shadow else self.trained.value.metric


@storable("change")
@dataclass(frozen=True, eq=False)
class Change:
    """One write: the positions that it removes, and the embedded rows that it adds."""

    removed: Array
    added: Batch | None
    next_id: int


@storable("feedback")
@dataclass(frozen=True, eq=False)
class Feedback:
    """Pairs by id. With `queries`, `first` holds row numbers of that table instead."""

    first: Array
    second: Array
    similar: Array
    queries: Table | None = None


@dataclass(frozen=True, eq=False)
class State:
    current: Version
    previous: Version | None
    indexing: Indexing
    sealed: tuple[Shard, ...]
    next_id: int
    tail: Shard | None = None
    changes: int = 0
    """How many were made since the shards were last switched."""
    generation: str = ""
    """The checksum of the stored history that led here. Empty in memory."""
    cache: dict[Any, Any] = field(default_factory=dict, init=False)

    @functools.cached_property
    def trained(self) -> Trained:
        return self.current.trained.value

    @functools.cached_property
    def model(self) -> LearnedMetric:
        return self.trained.metric

    @functools.cached_property
    def shards(self) -> tuple[Shard, ...]:
        return (*self.sealed, self.tail) if self.tail else self.sealed

    @functools.cached_property
    def starts(self) -> Array:
        """The position of each shard's first row, and then the end."""
        return np.cumsum([0, *(shard.count for shard in self.shards)])

    @functools.cached_property
    def live(self) -> int:
        return sum(shard.live for shard in self.shards)

    def changed(self, changes: list[Change]) -> "State":
        if not changes:
            return self
        shards, added = list(self.shards), [change.added for change in changes if change.added]
        if added:
            old = shards.pop() if self.tail else None
            tail = unindexed(Batch.concatenate([old.batch(slice(None)), *added] if old else added))
            shards.append(replace(tail, removed=old.removed) if old else tail)
        removed, start = np.concatenate([change.removed for change in changes]), 0
        for number, shard in enumerate(shards):
            own = removed[(removed >= start) & (removed < start + shard.count)] - start
            if len(own):
                shards[number] = replace(shard, removed=np.sort(np.concatenate([shard.removed, own]), kind="stable"))
            start += shard.count
        sealed, tails = tuple(shards[: len(self.sealed)]), shards[len(self.sealed) :]
        count = self.changes + len(changes)
        return replace(
            self, sealed=sealed, tail=tails[0] if tails else None, next_id=changes[-1].next_id, changes=count
        )

    def find(self, ids: Array) -> Array:
        """The position of each id, or -1."""
        positions = np.full(len(ids), -1)
        for shard, start in zip(self.shards, self.starts, strict=False):
            rows = shard.items.value.find(ids)
            gone = np.searchsorted(shard.removed, rows, "right") > np.searchsorted(shard.removed, rows)
            positions = np.where((rows >= 0) & ~gone, rows + start, positions)
        return positions

    def require(self, ids: Array) -> Array:
        positions = self.find(ids)
        if (positions < 0).any():
            absent = listed(map(repr, ids[positions < 0].tolist()), 5)
            raise SimsearchError(f"The collection has no item with the id {absent}. Ids are matched exactly, as text.")
        return positions

    def _groups(self, positions: Array) -> Iterator[tuple[int, Array, Array]]:
        """For each shard that holds some of the flat positions: (its number, which of them, their rows in it)."""
        owners = np.searchsorted(self.starts, positions, "right") - 1
        for number in np.flatnonzero(np.bincount(owners)).tolist():
            places = np.flatnonzero(owners == number)
            yield number, places, positions[places] - self.starts[number]

    def _gather(self, positions: Array, take: Callable[[int, Array], Array], empty: Any) -> Array:
        if len(self.shards) == 1 or (self.shards and not np.count_nonzero(positions >= self.shards[0].count)):
            return take(0, positions)
        found = [(places, take(number, rows)) for number, places, rows in self._groups(positions.ravel())]
        result = np.empty(positions.size, np.result_type(empty, *(values.dtype for _, values in found)))
        for places, values in found:
            result[places] = values
        return result.reshape(positions.shape)

    def ids(self, positions: Array) -> Array:
        if len(self.shards) == 1:
            return self.shards[0].items.value.ids.take(positions)
        if 0 < positions.size <= _FEW:  # one query's hits, for which grouping costs too much
            starts, flat = self.starts.tolist(), positions.ravel().tolist()
            if max(flat) < starts[1]:
                return self.shards[0].items.value.ids.take(positions)
            owners = [bisect.bisect(starts, position) - 1 for position in flat]
            ids = [self.shards[n].items.value.ids.item(p - starts[n]) for n, p in zip(owners, flat, strict=True)]
            return np.array(ids, str).reshape(positions.shape)
        return self._gather(positions, lambda number, rows: self.shards[number].items.value.ids.take(rows), "U1")

    @functools.cached_property
    def _classes(self) -> tuple[Array, list[Array]]:
        own = [shard.items.value.labels for shard in self.shards]
        distinct, codes = factorize(label for labels in own for label in labels)
        return distinct, np.split(codes, np.cumsum([len(labels) for labels in own]))

    @property
    def classes(self) -> Array:
        """Every label that a row has or had, and None if some have none."""
        return self._classes[0]

    @functools.cached_property
    def class_sizes(self) -> Array:
        """The number of live items with each of `classes`."""
        sizes = np.zeros(len(self.classes), np.int64)
        for shard, places in zip(self.shards, self._classes[1], strict=False):
            items = shard.items.value
            sizes[places] += items.sizes - np.bincount(items.codes[shard.removed], minlength=len(places))
        return sizes

    def codes(self, positions: Array) -> Array:
        """Positions in `classes`."""
        return self._gather(
            positions,
            lambda number, rows: self._classes[1][number][self.shards[number].items.value.codes[rows]],
            np.int32,
        )

    def labels(self, positions: Array) -> Array:
        return np.asarray(self.classes[self.codes(positions)])

    def as_known(self, labels: Array | None) -> Array | None:
        """Labels in the type that the collection has them in: a file's "3" is the 3 that Python gave."""
        if labels is None:
            return None
        spelt = {str(label): label for label in self.classes if label is not None}
        distinct, codes = factorize(labels)
        return np.asarray(
            objects(label if label is None else spelt.get(str(label), label) for label in distinct)[codes]
        )

    def table(self, positions: Array) -> Table:
        """The rows at some flat positions, of which there must be at least one."""
        found = [
            (places, self.shards[number].rows.value.take(rows)) for number, places, rows in self._groups(positions)
        ]
        joined = Table.concatenate([table for _, table in found])
        return joined if len(found) == 1 else joined.take(np.argsort(np.concatenate([places for places, _ in found])))

    def fields(self, positions: Array) -> list[dict[str, Any]]:
        """The stored rows at some flat positions, with the id and label columns that they came with."""
        if not len(positions):
            return []
        schema = self.model.schema
        rows = records(self.table(positions), schema)
        if schema.id_column is not None:
            rows = [{schema.id_column: id, **row} for id, row in zip(self.ids(positions).tolist(), rows, strict=True)]
        if schema.label_column is not None:
            rows = [
                {**row, schema.label_column: label} for label, row in zip(self.labels(positions), rows, strict=True)
            ]
        return rows

    def sample(self, most: int, seed: int = 0) -> Array:
        """The positions of at most `most` live items, ascending."""
        ranks = sample(self.live, most, np.random.default_rng(seed))
        removed = np.concatenate(
            [np.zeros(0, int), *(shard.removed + start for shard, start in zip(self.shards, self.starts, strict=False))]
        )
        return np.asarray(ranks + np.searchsorted(removed - np.arange(len(removed)), ranks, "right"))
