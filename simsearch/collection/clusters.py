"""What `dedupe` answers with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsearch.collection.results import Result, dicts_of, json_keys
from simsearch.numeric.arrays import Array
from simsearch.tables import Dataset, records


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
