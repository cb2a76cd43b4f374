"""A similarity between rows of a table: everything from typed columns to vectors."""

import functools
from dataclasses import dataclass

import numpy as np

from simsearch.arrays import Array
from simsearch.encoders import View
from simsearch.errors import SimsearchError
from simsearch.index.finder import Embedded, embed, paired
from simsearch.protocols import Similarity, Space
from simsearch.serialization import storable
from simsearch.similarities.maps import Affine
from simsearch.similarities.served import Projection, space_of
from simsearch.tables import Schema, Table

_LARGEST = 1e17  # its square still fits in float32


@storable("metric")
@dataclass(frozen=True, eq=False)
class LearnedMetric:
    schema: Schema
    view: View
    similarity: Similarity

    @functools.cached_property
    def space(self) -> Space:
        return space_of(self.similarity)

    def embed(self, table: Table, *, items: bool = False, first_row: int = 0) -> Embedded:
        if self._direct is not None:
            # The common case, in one product. An empty cell comes out as NaN, and takes the longer way below.
            vectors = self._direct[items](table.matrix(self.schema.number_features))
            if np.vdot(vectors, vectors) < _LARGEST:
                return Embedded(vectors)
        with np.errstate(over="ignore", invalid="ignore"):
            embedded = embed(self.space, self.view.encode(table), items=items)
        wild = np.flatnonzero(~(np.abs(embedded.vectors).max(axis=1) < _LARGEST))
        if len(wild):
            raise SimsearchError(f"Row {first_row + wild[0]} holds numbers too large to compare. Check their units.")
        return embedded

    def paired(self, first: Table, second: Table) -> Array:
        return paired(self.similarity, self.view.encode(first), self.view.encode(second))

    @functools.cached_property
    def _direct(self) -> tuple[Affine, Affine] | None:
        """The query map and the item map, where each is one linear step from the user's own numbers."""
        if self.view.numbers != self.schema.number_features or not isinstance(self.similarity, Projection):
            return None
        queries, items = self.similarity.query_map, self.similarity.item_map or self.similarity.query_map
        return (queries, items) if isinstance(queries, Affine) and isinstance(items, Affine) else None
