"""The clusters of rows that are one thing, in a collection or in a bare table."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simsearch.collection.results import Result, dicts_of, json_keys
from simsearch.errors import option, warn
from simsearch.model.trained import Options
from simsearch.numeric.arrays import Array, objects
from simsearch.search.session import Session
from simsearch.storage.stores import MemoryStore
from simsearch.tables import Dataset, Table, read_dataset, records
from simsearch.tables.arguments import numbered
from simsearch.tables.formats.file import with_options

if TYPE_CHECKING:
    from simsearch.matching.duplicates import Duplicates


@dataclass(frozen=True, eq=False)
class Merged(Result):
    """Each has a value for each cluster, in the order of their first rows."""

    _keys = json_keys(cluster="clusters", ids="ids", fields="fields")

    clusters: Array
    ids: list[list[str]]
    """Of the members, the most typical first."""
    fields: list[dict[str, Any]] = field(repr=False)
    """A cell is empty only if it is in every member."""


def _consensus(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Ties go to the earlier row."""
    if len(rows) == 1:
        return rows[0]
    merged = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        filled = [row[name] for row in rows if row.get(name) not in (None, "", [])]
        counts = Counter(map(repr, filled))
        merged[name] = max(filled, key=lambda value: counts[repr(value)], default=None)
    return merged


@dataclass(frozen=True, eq=False)
class Clusters(Result):
    """Each array has a value for each item, in the order that they were given."""

    _keys = json_keys(id="ids", cluster="clusters", probability="probabilities", explanation="explanations")

    ids: Array
    clusters: Array
    """Its cluster's name: the id of the most typical item, unless it keeps a name from `previous`."""
    probabilities: Array
    """That it is the same thing as the others in its cluster or, if it is alone, as no other item."""
    explanations: list[dict[str, float]] | None
    """What each column adds to the log-odds that it is the same thing as the most typical item."""
    _items: Dataset = field(repr=False)
    _is_typical: Array = field(repr=False)

    @property
    def sizes(self) -> Array:
        """The number of items in each item's cluster."""
        _, clusters, sizes = np.unique(self.clusters, return_inverse=True, return_counts=True)
        return np.asarray(sizes[clusters])

    def take(self, numbers: Sequence[int]) -> "Clusters":
        """The same for some of the items, by number."""
        rows = np.asarray(numbers, np.int64)
        items = self._items
        labels = None if items.labels is None else items.labels[rows]
        explanations = self.explanations and [self.explanations[row] for row in rows]
        taken = Dataset(items.table.take(rows), items.schema, labels=labels)
        return Clusters(
            self.ids[rows], self.clusters[rows], self.probabilities[rows], explanations, taken, self._is_typical[rows]
        )

    def merged(self) -> "Merged":
        """One row for each cluster. A cell has the commonest value among the members, or the most typical member's."""
        members: dict[str, list[int]] = {name: [] for name in self.clusters.tolist()}
        for row in np.argsort(~self._is_typical, kind="stable").tolist():
            members[self.clusters[row]].append(row)
        rows = self._fields() if len(self) else []
        ids = self.ids.tolist()
        return Merged(
            objects(members),
            [[ids[row] for row in own] for own in members.values()],
            [_consensus([rows[row] for row in own]) for own in members.values()],
        )

    def to_dicts(self, *, fields: bool = False) -> list[dict[str, Any]]:
        """One dict for each item, as `simsearch dedupe --json` prints it."""
        columns = self._values()
        if fields and len(self):
            columns["fields"] = self._fields()
        return dicts_of(columns)

    def rows(self, **options: bool) -> list[dict[str, Any]]:
        """The table as it was given, with each row's cluster beside it."""
        return super().rows(**{"fields": True} | options)

    def _fields(self) -> list[dict[str, Any]]:
        items = self._items
        rows = records(items.table, items.schema)
        if items.schema.label_column is not None and items.labels is not None:
            for row, label in zip(rows, items.labels.tolist(), strict=True):
                row[items.schema.label_column] = label
        return rows


def dedupe(session: Session, *, min_probability: float = 0.5, previous: Any = None, explain: bool = False) -> Clusters:
    """Group the items that are the same thing. With `previous`, an earlier result or its file, clusters keep names."""
    from simsearch.matching import duplicates, verdicts

    least = verdicts.checked_probability(min_probability)
    earlier = _earlier_names(previous)
    state = session.state
    schema = state.ranker.schema
    if not state.live:
        nothing = np.zeros(0, str)
        no_items = Dataset(Table(np.zeros((0, 0)), ()), schema)
        return Clusters(nothing, nothing, np.zeros(0), None, no_items, np.zeros(0, bool))
    positions = state.sample(state.live)
    items = Dataset(state.table(positions), schema, state.ids(positions), state.labels(positions))
    return _as_clusters(items, duplicates.in_collection(session, positions, items.table, least, explain), earlier)


def dedupe_table(
    data: Any,
    *,
    ids: Any = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, Any] | None = None,
    header: bool | None = None,
    skip: int | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    compare: Mapping[str, str] | None = None,
    min_probability: float = 0.5,
    previous: Any = None,
    explain: bool = False,
) -> Clusters:
    """Group the rows of a table that are the same thing, with no labels and nothing stored.

    The table is read as `Collection.build` reads it. To teach the matching, build a collection and use its `dedupe`.
    """
    from simsearch.building import construction
    from simsearch.matching import duplicates, verdicts
    from simsearch.training.plan import resolve

    data = with_options(data, skip=skip, delimiter=delimiter, sheet=sheet, encoding=encoding)
    least = verdicts.checked_probability(min_probability)
    options = Options(learner="none", settings={"holdout": False}, compare=dict(compare or {}))
    earlier = _earlier_names(previous)
    items = read_dataset(data, ids=ids, columns=columns, types=types, header=header, repeated_ids=True)
    if earlier and items.ids is None:
        warn(f"The rows have no ids, so {option('--previous')} knows them by position. Add new rows only at the end.")
    may_hold_pictures = isinstance(data, str | os.PathLike) and Path(data).is_dir()
    found = None if may_hold_pictures else duplicates.in_text_table(items, options, least, explain)
    if found is None:
        store = MemoryStore()
        rows = construction.WholeRows(store, items if may_hold_pictures else replace(items, ids=None))
        construction.build(store, rows, None, None, resolve(options, new=True))
        session = Session(store.state(), store)
        positions = np.arange(len(items.table))
        found = duplicates.in_collection(session, positions, session.state.table(positions), least, explain)
    return _as_clusters(items, found, earlier)


def _earlier_names(previous: Any) -> dict[str, str]:
    from simsearch.matching.cluster_names import read_names

    if isinstance(previous, Clusters):
        return dict(zip(previous.ids.tolist(), previous.clusters.tolist(), strict=True))
    return {} if previous is None else read_names(previous)


def _as_clusters(items: Dataset, found: "Duplicates", earlier: dict[str, str]) -> Clusters:
    from simsearch.matching.cluster_names import cluster_names

    ids = numbered(0, len(items.table)) if items.ids is None else items.ids
    if earlier and earlier.keys().isdisjoint(ids.tolist()):
        warn(f"No id in {option('--previous')} is among these rows, so no cluster keeps its name.")
    is_typical = found.typical == np.arange(len(ids))
    names = cluster_names(ids, found.typical, earlier)
    return Clusters(ids, names, found.probabilities, found.explanations, items, is_typical)
