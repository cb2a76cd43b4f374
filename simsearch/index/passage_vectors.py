"""A dense column's vectors, passage by passage. A long text scores as its best passage."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simsearch.index.building import build_index, probe_rows
from simsearch.index.stored import Built, from_bytes, to_bytes
from simsearch.index.vector_index import Selection, Tuning, VectorIndex
from simsearch.numeric.arrays import Array, blocks, gathered_runs
from simsearch.protocols import IndexKind

_BLOCK_CELLS = 1 << 21
_WHOLE_TEXT_SHARE = 1e-3  # it only orders texts whose best passage is the same


@dataclass(frozen=True, eq=False)
class PassageIndex:
    """A vector index, as it is stored with a shard's postings."""

    serialized: Array
    tuning: Tuning

    @functools.cached_property
    def loaded(self) -> Built:
        return from_bytes(self.tuning.kind, self.serialized)


@dataclass(frozen=True, eq=False)
class PassageVectors:
    wholes: Array
    """One for each text."""
    vectors: Array
    firsts: Array | None
    """Each text's first passage, and then their number. None where each text is one passage."""
    stored: PassageIndex | None = None

    @classmethod
    def of(cls, wholes: Array, cells: Array | None, stored: PassageIndex | None) -> "PassageVectors":
        """Each of the `cells` holds a long text's vectors, or None."""
        if cells is None or all(cell is None for cell in cells):
            return cls(wholes, wholes, None, stored)
        by_text = [whole[None] if cell is None else cell for whole, cell in zip(wholes, cells, strict=True)]
        return cls(wholes, np.concatenate(by_text), np.cumsum([0, *map(len, by_text)]), stored)

    def indexed(self, kind: IndexKind, recall: float, seed: int) -> PassageIndex | None:
        """None where a scan is the least work."""
        own = probe_rows(self.vectors, seed)
        built = build_index(self.vectors, "ip", kind, recall, self.vectors[own], own, seed, len(self.vectors))
        return PassageIndex(to_bytes(built.tuning.kind, built.index), built.tuning) if built.tuning.effort else None

    @functools.cached_property
    def _index(self) -> VectorIndex:
        if self.stored is None:
            return VectorIndex(np.ascontiguousarray(self.vectors, np.float32), "ip", Tuning(), None)
        return VectorIndex(self.vectors, "ip", self.stored.tuning, self.stored.loaded)

    def nearest(self, queries: Array, k: int, depth: int, among: Selection | None) -> Sequence[Array] | Array:
        """For each query, the texts of its best `depth` passages, or of as many more as make k texts."""
        if self.firsts is None:
            return self._index.search(queries, depth, among)[1]
        allowed = None if among is None else Selection(among.mask.repeat(np.diff(self.firsts)))
        while True:
            passages = self._index.search(queries, depth, allowed)[1]
            texts = list(map(np.unique, self.firsts.searchsorted(passages, "right") - 1))
            if passages.shape[1] < depth or min(map(len, texts)) >= k:
                return texts
            depth *= 4

    def products(self, queries: Array, texts: Array | None = None) -> Array:
        """Of shape (queries, texts)."""
        products: Array = queries @ (self.wholes if texts is None else self.wholes[texts]).T
        if self.firsts is None:
            return products
        vectors, starts = self.vectors, self.firsts[:-1]
        if texts is not None:
            passages, starts = gathered_runs(self.firsts, texts)
            vectors = vectors[passages]
        for block in blocks(len(queries), _BLOCK_CELLS // len(vectors)):
            best = np.maximum.reduceat(queries[block] @ vectors.T, starts, axis=1)
            products[block] = best + _WHOLE_TEXT_SHARE * (products[block] - best)
        return products
