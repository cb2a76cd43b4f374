"""What `add` and `update` have in common: rows that change some cells of the items that have their ids."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simsearch.encoders.costly import digest_column, features_column, file_digests
from simsearch.errors import DamagedFileError, SimsearchError
from simsearch.numeric.arrays import Array, not_none
from simsearch.storage.shard import Batch
from simsearch.storage.state import State
from simsearch.tables import Dataset, Schema, Table
from simsearch.tables.edits import Stored, differing_rows
from simsearch.tables.later import LaterRows
from simsearch.tables.paths import paths_allowed
from simsearch.tables.table import HIDDEN
from simsearch.tables.values import lists

CONFIRMED = f"{HIDDEN}confirmed"
"""Marks the items whose label a person has confirmed. It lapses when the label or a feature changes."""
_EXAMPLES = 1000  # of the stored items show how their numbers are written


@dataclass(frozen=True, eq=False)
class Edits:
    """The rows whose ids are known, and how they differ from their items."""

    state: State
    rows: Array
    """Their places among all the rows that were given."""
    positions: Array
    old: Table
    new: Table
    changed: dict[str, Array]
    """For each column that was given, a mask of the rows that change it."""
    labels: Array
    relabelled: Array

    @property
    def touched(self) -> Array:
        return np.asarray(np.logical_or.reduce([self.relabelled, *self.changed.values()]))

    @property
    def with_new_features(self) -> int:
        return int(np.count_nonzero(in_any(self.changed, self.state.ranker.schema.features, len(self.rows))))

    @functools.cached_property
    def digests(self) -> dict[str, tuple[Array, Array | int]]:
        """For each picture column that was given: (the hashes of its files now, those that the items were made of)."""
        names = self.changed.keys() & self.state.ranker.schema.features_of("picture") if paths_allowed() else ()
        found = {}
        for name in names:
            new = self.new.column(name)
            sources = np.where(not_none(new), new, self.old.column(name))
            found[name] = file_digests(sources), self.old.others.get(digest_column(name), 0)
        return found

    def changed_pictures(self) -> dict[str, Array]:
        """For each of those columns, the rows whose file is at hand, and is not known to be the same."""
        return {name: (now != 0) & (now != before) for name, (now, before) in self.digests.items()}

    def touched_with(self, pictures: dict[str, Array]) -> Array:
        return np.asarray(np.logical_or.reduce([self.touched, *pictures.values()]))

    def items(self, wanted: Array, reopened: dict[str, Array]) -> Batch:
        """The `wanted` items as they become, in the order of the rows."""
        stale = {name: mask | reopened.get(name, False) for name, mask in self.changed.items()}
        needs_encoding = in_any(stale, self.state.ranker.schema.features, len(self.rows))

        # Rows go together if the same work is due, so that no costly encoder runs again on a cell that stays.
        work = needs_encoding.astype(np.int64)
        for name, mask in stale.items():
            if features_column(name) in self.old.others:
                work = 2 * work + mask
        groups = []
        batches = []
        for kind in np.unique(work[wanted]):
            rows = np.flatnonzero(wanted & (work == kind))
            rows = rows[np.argsort(self.positions[rows])]
            stored = _stored(self.state, self.positions[rows], embedded=not needs_encoding[rows[0]])
            masks = {name: mask[rows] for name, mask in self.changed.items() if stale[name][rows].any()}
            table = stored.table.updated(self.new.take(rows), masks)
            is_as_confirmed = ~(needs_encoding | self.relabelled)[rows]
            table = table.with_mark(CONFIRMED, table.marked(CONFIRMED) & is_as_confirmed)
            batches.append(replace(stored, table=table, labels=self.labels[rows]).embedded(self.state.ranker))
            groups.append(rows)
        return interleaved(batches, groups)


def read_changes(
    state: State, rows: LaterRows, positions: Array, own: Callable[[Dataset], Dataset]
) -> tuple[Dataset, Edits | None]:
    """(the rows, less the cells that were not edited; the edits of those that have a position)."""
    schema = state.ranker.schema.merged(rows.schema)  # the rows were opened before the lock was taken
    if schema is None:
        raise SimsearchError("The collection was built again with other columns meanwhile. Give the rows again.")
    known = np.flatnonzero(positions >= 0)
    old = state.table(positions[known]) if len(known) else None
    labels = state.labels(positions[known]) if len(known) else np.zeros(0, object)
    stored = Stored(schema, known, old, labels, lambda: [state.table(state.sample(_EXAMPLES))] if state.live else [])
    dataset = own(replace(rows, schema=_for_reading(schema, state, rows)).read(stored))
    if dataset.schema.added != schema.added:
        schema = replace(schema, added=dataset.schema.added)
    dataset = replace(dataset, schema=schema, labels=state.as_known(dataset.labels))
    if old is None:
        return dataset, None

    new = dataset.table.take(known)
    changed = {name: given[known] & differing_rows(old, new, name) for name, given in dataset.present.items()}
    relabelled = np.zeros(len(known), bool)
    if dataset.labels is not None:
        relabelled = dataset.labelled[known] & (dataset.labels[known] != labels)
        labels = np.where(relabelled, dataset.labels[known], labels)
    edits = Edits(state, known, positions[known], old, new, changed, labels, relabelled)
    if rows.are_files:  # a picture that has only moved with its folder is unchanged
        for name, (now, before) in edits.digests.items():
            edits.changed[name] &= now != before
    return dataset, edits


def _for_reading(schema: Schema, state: State, rows: LaterRows) -> Schema:
    """Lists of labels print as JSON, though the first table may have had none."""
    if rows.sheet.delimiter and not schema.numeric_label and any(isinstance(label, tuple) for label in state.classes):
        return replace(schema, spellings={schema.label_column or "": lists.BRACKETS, **schema.spellings})
    return schema


def in_any(masks: dict[str, Array], columns: tuple[str, ...], count: int) -> Array:
    """The rows that are marked in any of these columns."""
    marked = np.zeros(count, bool)
    for name in masks.keys() & set(columns):
        marked |= masks[name]
    return marked


def interleaved(batches: list[Batch], places: list[Array]) -> Batch:
    """Embedded batches as one, in the order of their rows' places."""
    if len(batches) == 1 and (np.diff(places[0]) > 0).all():
        return batches[0]
    return Batch.concatenate(batches).take(np.argsort(np.concatenate(places)))


def _stored(state: State, ascending: Array, *, embedded: bool) -> Batch:
    by_shard = [(state.shards[number], rows) for number, _, rows in state.by_shard(ascending)]
    try:
        return Batch.concatenate([shard.batch(rows, embedded=embedded) for shard, rows in by_shard])
    except DamagedFileError:  # the vectors can be made again
        return Batch.concatenate([shard.batch(rows, embedded=False) for shard, rows in by_shard])
