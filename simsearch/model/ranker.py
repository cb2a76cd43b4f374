"""A similarity between rows of a table: everything from typed columns to vectors and scores."""

import functools
from dataclasses import dataclass

import numpy as np

from simsearch.encoders import Encoding, View
from simsearch.errors import SimsearchError
from simsearch.index.nearest import Embedded, embed, paired, to_scores
from simsearch.model.own_vectors import OwnVectors, with_keys
from simsearch.model.retrieval import Retrieval, ScaledPart, scaled_parts
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, blocks, concatenate
from simsearch.protocols import Similarity, Space
from simsearch.similarities.maps import Affine, Map, apply
from simsearch.similarities.served import Blend, Projection, space_of
from simsearch.tables import Schema, Table

_LARGEST = 1e17  # its square still fits in float32
_EMBED_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Ranker:
    schema: Schema
    view: View
    similarity: Similarity
    retrieval: Retrieval | None = None
    """None for a similarity that is served just as the user named it, and in a ranker that is only measured."""
    own_vectors: OwnVectors | None = None
    """Where it learned from events. The similarity is then an inner product."""

    @property
    def is_plain(self) -> bool:
        """Whether it is the plain distance, which serves any of a row's columns as well as all."""
        return self.retrieval is not None and self.retrieval.plain

    @property
    def fuses(self) -> bool:
        """Whether it searches even a whole row of text by its words and cosines together."""
        return self.retrieval is not None and self.retrieval.fused

    @functools.cached_property
    def space(self) -> Space:
        return space_of(self.similarity)

    @functools.cached_property
    def blend_parts(self) -> tuple[ScaledPart, ...]:
        """The terms of a similarity that is searched through postings, with no vectors. Empty for any other."""
        if isinstance(self.similarity, Blend) and isinstance(self.view, Encoding):
            return scaled_parts(self.view, self.similarity.scale)
        return ()

    def parts(self, whole_rows: bool) -> tuple[ScaledPart, ...]:
        """The terms of its own similarity, or else those of the plain distance."""
        if whole_rows:
            return self.blend_parts
        assert self.retrieval is not None
        return self.retrieval.parts

    def identified(self, table: Table, ids: Array) -> Table:
        """Items' rows, as they must be for each to get its own vector."""
        return table if self.own_vectors is None else with_keys(table, ids)

    def has_own_vector(self, table: Table) -> Array:
        if self.own_vectors is None:
            return np.zeros(len(table), bool)
        return self.own_vectors.places(table) >= 0

    def embed(self, table: Table, *, items: bool = False, first_row: int = 0) -> Embedded:
        vectors = self.embed_numbers(table, items)
        if vectors is not None:
            return Embedded(vectors)
        with np.errstate(over="ignore", invalid="ignore"):
            embedded = embed(self.space, self.view.encode(table), items=items)
        if self.own_vectors is not None:
            embedded = Embedded(self.own_vectors.put_in(embedded.vectors, table, items=items))
        check_size(embedded.vectors, first_row)
        return embedded

    def embed_items(self, table: Table) -> Embedded:
        """In blocks, so that memory stays bounded, and on every core."""
        width = self.embed(table.take(slice(1)), items=True).vectors.shape[1]
        vectors = np.empty((len(table), width), np.float32)

        def embed(block: slice) -> Features | None:
            vectors[block], features = self.embed(table.take(block), items=True, first_row=block.start)
            return features

        features = parallel.run(embed, blocks(len(table), _EMBED_ROWS))
        return Embedded(vectors, None if not features or features[0] is None else concatenate(features))

    def embed_numbers(self, table: Table, items: bool = False) -> Array | None:
        """The vectors, where the features are just the user's own numbers and no cell is empty or huge."""
        if self._number_maps is None:
            return None
        map = self._number_maps[items]
        numbers = table.matrix(self.schema.number_features)
        if isinstance(map, Affine):  # an empty cell comes out as NaN, so the short result is enough to check
            vectors = map(numbers)
        elif _is_moderate(numbers):
            vectors = np.ascontiguousarray(apply(map, numbers), np.float32)
        else:
            return None
        return vectors if _is_moderate(vectors) else None

    def paired(self, first: Table, second: Table) -> Array:
        if self.own_vectors is not None:
            products = np.einsum("ij,ij->i", self.embed(first).vectors, self.embed(second, items=True).vectors)
            return to_scores(self.space, products)
        return paired(self.similarity, self.view.encode(first), self.view.encode(second))

    @functools.cached_property
    def _number_maps(self) -> tuple[Map, Map] | None:
        """(the query map, the item map)."""
        if self.view.numbers != self.schema.number_features or not isinstance(self.similarity, Projection):
            return None
        if self.own_vectors is not None:
            return None
        return self.similarity.query_map, self.similarity.item_map or self.similarity.query_map


def _is_moderate(values: Array) -> bool:
    return bool(np.vdot(values, values) < _LARGEST)  # NaN fails this too


def check_size(vectors: Array, first_row: int = 0) -> None:
    too_large = np.flatnonzero(~(np.abs(vectors).max(axis=1) < _LARGEST))
    if len(too_large):
        raise SimsearchError(f"Row {first_row + too_large[0]} holds numbers too large to compare. Check their units.")
