"""The clusters of rows that are one thing, in a collection or in a bare table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simsearch.collection.results import Result, dicts_of, json_keys
from simsearch.model.trained import Options
from simsearch.numeric.arrays import Array
from simsearch.search.session import Session
from simsearch.storage.stores import MemoryStore
from simsearch.tables import Dataset, Table, read_dataset, records
from simsearch.tables.arguments import numbered
from simsearch.tables.formats.file import with_options

if TYPE_CHECKING:
    from simsearch.matching.duplicates import Duplicates


@dataclass(frozen=True, eq=False)
class Clusters(Result):
    """Each array has a value for each item, in the order that they were given."""

    _keys = json_keys(id="ids", cluster="clusters", probability="probabilities", explanation="explanations")

    ids: Array
    clusters: Array
    """The id of the most typical item of its cluster. An item with no duplicate has its own."""
    probabilities: Array
    """That it is the same thing as the others in its cluster or, if it is alone, as no other item."""
    explanations: list[dict[str, float]] | None
    """What each column adds to the log-odds that it is the same thing as the most typical item."""
    _items: Dataset = field(repr=False)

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
        return Clusters(self.ids[rows], self.clusters[rows], self.probabilities[rows], explanations, taken)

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


def dedupe(session: Session, *, min_probability: float = 0.5, explain: bool = False) -> Clusters:
    """Group the items that are the same thing. Two clusters merge while their rows' mean probability is high enough."""
    from simsearch.matching import duplicates, verdicts

    least = verdicts.checked_probability(min_probability)
    state = session.state
    schema = state.ranker.schema
    if not state.live:
        nothing = np.zeros(0, str)
        return Clusters(nothing, nothing, np.zeros(0), None, Dataset(Table(np.zeros((0, 0)), ()), schema))
    positions = state.sample(state.live)
    items = Dataset(state.table(positions), schema, state.ids(positions), state.labels(positions))
    return _as_clusters(items, duplicates.in_collection(session, positions, items.table, least, explain))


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
    items = read_dataset(data, ids=ids, columns=columns, types=types, header=header)
    may_hold_pictures = isinstance(data, str | os.PathLike) and Path(data).is_dir()
    if not may_hold_pictures and (found := duplicates.in_text_table(items, options, least, explain)):
        return _as_clusters(items, found)
    store = MemoryStore()
    construction.build(store, construction.WholeRows(store, items), None, None, resolve(options))
    return dedupe(Session(store.state(), store), min_probability=least, explain=explain)


def _as_clusters(items: Dataset, found: "Duplicates") -> Clusters:
    ids = numbered(0, len(items.table)) if items.ids is None else items.ids
    return Clusters(ids, ids[found.typical], found.probabilities, found.explanations, items)
