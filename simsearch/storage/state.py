"""One immutable view of a collection. A reader holds it for a whole call, so it needs no lock.

An item's position counts through the shards and then the tail, in the order that items were added.
"""

import bisect
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from simsearch import serialization
from simsearch.answers.labels import tags_in
from simsearch.errors import SimsearchError, listed
from simsearch.model.column_scales import with_column_scales
from simsearch.model.own_vectors import with_keys
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array, factorize, not_none, objects, sample
from simsearch.storage.parts import Part
from simsearch.storage.shard import Batch, Indexing, Shard, skipping, unindexed
from simsearch.storage.upgrade import upgraded_model
from simsearch.tables import Table, records
from simsearch.tables.events import Events
from simsearch.tables.values.cells import shown
from simsearch.tables.values.ids import padded_if_small
from simsearch.tables.values.respelling import known_spelling, respellings

_SCALED_ROWS = 20_000
_FEW_HITS = 16  # one query's, for which grouping by shard costs more than a loop


@dataclass(frozen=True)
class Version:
    """A model as it is stored."""

    trained: Part[Trained]
    shadow: Part[Ranker] | None
    """The same recipe trained without the held-out rows, unless the model itself was."""

    @property
    def unbiased(self) -> Ranker:
        return self.shadow.value if self.shadow else self.trained.value.ranker

    def same_ranker(self, other: "Version") -> bool:
        """Whether the two differ at most in what comes without training: a pair scorer, or new stored columns."""
        if self.trained is other.trained:
            return True
        if self.trained.record is not None and self.trained.record == other.trained.record:
            return True
        ours = self.trained.value.ranker
        theirs = other.trained.value.ranker
        if ours.schema.merged(theirs.schema) is None:
            return False
        return serialization.dumps(replace(ours, schema=theirs.schema)) == serialization.dumps(theirs)


@dataclass(frozen=True, eq=False)
class Change:
    """One write: the positions that it removes, and the embedded rows that it adds."""

    removed: Array
    added: Batch | None
    next_id: int
    unfitted: int = 0
    """How many of the added rows are new, or have new features."""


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
    unfitted: int = 0
    """How many rows have been written with new features since the model was fitted."""
    folded: "State | None" = None
    """The state before those changes, if there are any."""
    events: tuple[Part[Events], ...] = ()
    cache: dict[Any, Any] = field(default_factory=dict, init=False)

    @functools.cached_property
    def trained(self) -> Trained:
        return upgraded_model(self.current.trained.value, lambda: self.with_retrieval().current.trained.value)

    @functools.cached_property
    def ranker(self) -> Ranker:
        return self.trained.ranker

    @property
    def stored_ranker(self) -> Ranker:
        """What shards are built with: an upgrade that is fitted in memory may differ from one opening to the next."""
        return self.current.trained.value.ranker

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

    @property
    def next_model_number(self) -> int:
        """After a rollback, the previous model is the newer one."""
        versions = filter(None, (self.current, self.previous))
        return 1 + max(version.trained.value.number for version in versions)

    # The states that follow

    def with_model(self, trained: Part[Trained]) -> "State":
        """For a model that gives the same vectors, so that the shards can stay."""
        return replace(self, current=replace(self.current, trained=trained))

    def with_retrieval(self) -> "State":
        """One that can be searched by column. If the model has no scales for that, they are fitted in memory."""
        model = self.current.trained
        if model.value.ranker.retrieval is not None or not self.live:
            return self
        if "with retrieval" not in model.cache:
            rows = self.table(self.sample(_SCALED_ROWS))
            model.cache["with retrieval"] = Part.of(with_column_scales(model.value, rows))
        return self.with_model(model.cache["with retrieval"])

    def changed(self, changes: list[Change]) -> "State":
        if not changes:
            return self
        grown = self._with_added([change.added for change in changes if change.added])
        masked = grown._with_removed(np.concatenate([change.removed for change in changes]))
        count = self.changes + len(changes)
        unfitted = self.unfitted + sum(change.unfitted for change in changes)
        return replace(
            masked, next_id=changes[-1].next_id, changes=count, unfitted=unfitted, folded=self.folded or self
        )

    def _with_added(self, batches: list[Batch]) -> "State":
        if not batches:
            return self
        if self.tail is None:
            return replace(self, tail=unindexed(Batch.concatenate(batches)))
        tail = unindexed(Batch.concatenate([self.tail.batch(slice(None)), *batches]))
        return replace(self, tail=replace(tail, removed=self.tail.removed))

    def _with_removed(self, positions: Array) -> "State":
        shards = list(self.shards)
        for number, _, rows in self.by_shard(positions):
            removed = np.sort(np.concatenate([shards[number].removed, rows]), kind="stable")
            shards[number] = replace(shards[number], removed=removed)
        tail = shards.pop() if self.tail else None
        return replace(self, sealed=tuple(shards), tail=tail)

    # From ids to positions

    def find(self, ids: Array) -> Array:
        """The position of each id, or -1."""
        positions = np.full(len(ids), -1)
        for shard, start in zip(self.shards, self.starts, strict=False):
            rows = shard.items.value.find(ids)
            removed = np.searchsorted(shard.removed, rows, "right") > np.searchsorted(shard.removed, rows)
            positions = np.where((rows >= 0) & ~removed, rows + start, positions)
        return positions

    def require(self, ids: Array) -> Array:
        positions = self.find(ids)
        if (positions < 0).any():
            absent = listed(map(shown, ids[positions < 0].tolist()), 5)
            raise SimsearchError(f"The collection has no item with the id {absent}. Ids are matched exactly, as text.")
        return positions

    def sample(self, most: int, seed: int = 0) -> Array:
        """The positions of at most `most` live items, ascending."""
        ranks = sample(self.live, most, np.random.default_rng(seed))
        by_shard = [shard.removed + start for shard, start in zip(self.shards, self.starts, strict=False)]
        removed = np.concatenate([np.zeros(0, int), *by_shard])
        return skipping(ranks, removed)

    # From positions to what is stored there

    def by_shard(self, positions: Array) -> Iterator[tuple[int, Array, Array]]:
        """For each shard that holds some of the flat positions: (its number, which of them, their rows in it)."""
        owners = np.searchsorted(self.starts, positions, "right") - 1
        order = np.argsort(owners, kind="stable")
        sizes = np.bincount(owners)
        ends = np.cumsum(sizes)
        for number in np.flatnonzero(sizes).tolist():
            places = order[ends[number] - sizes[number] : ends[number]]
            yield number, places, positions[places] - self.starts[number]

    def gather(self, positions: Array, take: Callable[[int, Array], Array], narrowest: DTypeLike) -> Array:
        """One value for each position, of any shape, from `take(shard's number, rows)`."""
        if len(self.shards) == 1:
            return take(0, positions)
        if self.shards and not np.count_nonzero(positions >= self.shards[0].count):
            return take(0, positions)
        found = [(places, take(number, rows)) for number, places, rows in self.by_shard(positions.ravel())]
        dtypes = {values.dtype for _, values in found}
        result = np.empty(positions.size, np.result_type(narrowest, *dtypes))
        for places, values in found:
            result[places] = values
        return result.reshape(positions.shape)

    def ids(self, positions: Array) -> Array:
        if len(self.shards) > 1 and 0 < positions.size <= _FEW_HITS:
            return self._few_ids(positions)
        ids = self.gather(positions, lambda number, rows: self.shards[number].items.value.ids.take(rows), "U1")
        return padded_if_small(ids)

    def _few_ids(self, positions: Array) -> Array:
        starts = self.starts.tolist()
        flat = positions.ravel().tolist()
        if max(flat) < starts[1]:
            return padded_if_small(self.shards[0].items.value.ids.take(positions))
        ids = []
        for position in flat:
            number = bisect.bisect(starts, position) - 1
            ids.append(self.shards[number].items.value.ids.item(position - starts[number]))
        return np.array(ids, str).reshape(positions.shape)

    def labels(self, positions: Array) -> Array:
        def take(number: int, rows: Array) -> Array:
            items = self.shards[number].items.value
            return items.labels.take(items.codes[rows])

        return self.gather(positions, take, object)

    def table(self, positions: Array) -> Table:
        """The rows at some flat positions, of which there must be at least one."""
        found = list(self.by_shard(positions))
        joined = Table.concatenate([self.shards[number].rows.value.take(rows) for number, _, rows in found])
        if len(found) > 1:
            joined = joined.take(np.argsort(np.concatenate([places for _, places, _ in found])))
        if self.stored_ranker.own_vectors is None:
            return joined
        return with_keys(joined, self.ids(positions))

    def fields(self, positions: Array) -> list[dict[str, Any]]:
        """The stored rows at some flat positions, with the id and label columns that they came with."""
        if not len(positions):
            return []
        schema = self.ranker.schema
        rows = records(self.table(positions), schema)
        if schema.id_column is not None:
            ids = self.ids(positions).tolist()
            rows = [{schema.id_column: id, **row} for id, row in zip(ids, rows, strict=True)]
        if schema.label_column is not None:
            for row, label in zip(rows, self.labels(positions), strict=True):
                row[schema.label_column] = label
        return rows

    # Labels as classes

    @functools.cached_property
    def _classes(self) -> tuple[Array, list[Array]]:
        """(the classes, and for each shard the place among them of each of its own labels)."""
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
            removed = np.bincount(items.codes[shard.removed], minlength=len(places))
            sizes[places] += items.sizes - removed
        return sizes

    @functools.cached_property
    def live_classes(self) -> Array:
        """The places in `classes` of the labels that some live item has."""
        return np.flatnonzero(not_none(self.classes) & (self.class_sizes > 0))

    def codes(self, positions: Array) -> Array:
        """Places in `classes`."""

        def take(number: int, rows: Array) -> Array:
            own_codes = self.shards[number].items.value.codes[rows]
            return self._classes[1][number].take(own_codes)

        return self.gather(positions, take, np.int32)

    def as_known(self, labels: Array | None) -> Array | None:
        """Classes and tags as the collection has them: a file's "3" or "3.0" is the 3 that Python gave."""
        if labels is None or self.ranker.schema.numeric_label:
            return labels
        distinct, codes = factorize(labels)
        spelt = {str(tag): tag for label in distinct for tag in tags_in(label)}
        wanted = set(spelt).union(*map(respellings, spelt))
        known: dict[str, object] = {}
        for shard in reversed(self.shards):
            stored = shard.items.value.labels_by_spelling
            known.update((spelling, stored[spelling]) for spelling in stored.keys() & wanted)
        spelt = {text: known.get(known_spelling(text, known), label) for text, label in spelt.items()}

        def respelt(label: object) -> object:
            if isinstance(label, tuple):
                return tuple(dict.fromkeys(map(respelt, label)))
            return None if label is None else spelt[str(label)]

        return np.asarray(objects(map(respelt, distinct))[codes])
