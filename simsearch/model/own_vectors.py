"""Vectors that were learned for particular items, from their events."""

from dataclasses import dataclass, replace

import numpy as np

from simsearch.numeric.arrays import Array, find_sorted
from simsearch.tables import Table
from simsearch.tables.events import keys_of
from simsearch.tables.table import HIDDEN

KEY = f"{HIDDEN}key{HIDDEN}"
"""The hidden column that says which item each row is. A query row has none, and it is never stored."""


def with_keys(table: Table, ids: Array) -> Table:
    return replace(table, others={**table.others, KEY: keys_of(ids.tolist())})


def without_keys(table: Table) -> Table:
    return replace(table, others={name: cells for name, cells in table.others.items() if name != KEY})


@dataclass(frozen=True, eq=False)
class OwnVectors:
    """They take the place of the leading dimensions of what an item's columns give."""

    keys: Array
    """Of the items' ids, ascending."""
    queries: Array
    items: Array

    def places(self, table: Table) -> Array:
        """Each row's place here, or -1."""
        if KEY not in table.others:
            return np.full(len(table), -1)
        return find_sorted(self.keys, table.others[KEY])

    def put_in(self, vectors: Array, table: Table, *, items: bool) -> Array:
        own = self.items if items else self.queries
        places = self.places(table)
        vectors = vectors.copy()
        vectors[places >= 0, : own.shape[1]] = own[places[places >= 0]]
        return vectors
