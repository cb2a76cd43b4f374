"""A quick search for near copies of a text, whose cost does not grow with the collection.

Near copies share their rarest n-grams, and those have the shortest postings. So a query reads its lists from the
shortest up, until a budget is spent. Items that are only somewhat alike may be missed.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from simsearch.index import ranking
from simsearch.index.vector_index import Selection
from simsearch.model.ranker import Ranker
from simsearch.model.retrieval import ScaledPart
from simsearch.numeric.arrays import Array, Features, blocks
from simsearch.search.reranking import Candidates, merge_candidates
from simsearch.search.sources import Source
from simsearch.storage.segments import Segment
from simsearch.storage.shard import Shard
from simsearch.tables import Table

_BLOCK_POSTINGS = 1 << 20
_TRACE = 1e-12  # the score of the rows that fill up a list of fewer than k hits


@dataclass(frozen=True, eq=False)
class NearCopySource(Source):
    """A score is the product with the n-grams that were read, as a share of the query's own."""

    whole_rows: bool
    numbers: tuple[int, ...]
    """Of the parts that are searched."""
    features: Features
    """Theirs, side by side."""
    budget: int

    @classmethod
    def of(cls, ranker: Ranker, queries: Table, budget: int, *, whole_rows: bool) -> "NearCopySource | None":
        """None if no text has postings. Whole rows are looked up by their categories and tokens too."""
        from scipy import sparse

        parts = ranker.parts(whole_rows)
        numbers = tuple(
            number for number, scaled in enumerate(parts) if scaled.part.sparse and (whole_rows or scaled.is_text)
        )
        if not any(parts[number].part.unit for number in numbers):
            return None
        features = sparse.hstack([parts[number].part.encode(queries) for number in numbers], format="csr")
        return cls(whole_rows, numbers, features, budget)

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        from scipy import sparse

        spare = np.arange(min(k, shard.count)) if among is None else among.rows[:k]
        if not len(spare):
            return Candidates(*ranking.nothing(self.features.shape[0]))
        parts = [ranker.parts(self.whole_rows)[number] for number in self.numbers]
        segments = shard.segments(ranker)
        lengths = np.concatenate([sum(segment.postings(scaled).lengths for segment in segments) for scaled in parts])
        weights = self._rarest(lengths, np.concatenate([scaled.squares for scaled in parts]))
        found = []
        for block in blocks(weights.shape[0], _BLOCK_POSTINGS // self.budget):
            products = _products(segments, parts, weights[block])
            if among is not None:
                products.data *= among.mask[products.indices]
            count = products.shape[0]
            cells = np.arange(count).repeat(len(spare)), np.tile(spare, count)
            products += sparse.csr_array((np.full(len(cells[0]), _TRACE, np.float32), cells), products.shape)
            found.append(_best(products, len(spare)))
        return merge_candidates(found, axis=0)

    def _rarest(self, lengths: Array, factors: Array) -> Features:
        """The queries with only the features whose lists fit in the budget, and at least one that two items have."""
        weights = self.features.astype(np.float32)
        costs = lengths[weights.indices].astype(np.int64)
        rows = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
        order = ((rows << 32) | costs).argsort(kind="stable")
        spent = np.concatenate([[0], costs[order].cumsum()])
        before = spent[:-1] - spent[weights.indptr[rows]]
        read = np.empty(len(order), bool)
        read[order] = (before <= 1) | (before + costs[order] <= self.budget)
        values = weights.data * factors[weights.indices] * read
        own = np.bincount(rows, values * weights.data)
        weights.data = (values / np.where(own > 0, own, 1)[rows]).astype(np.float32)
        weights.eliminate_zeros()
        return weights


def _products(segments: list[Segment], parts: list[ScaledPart], queries: Features) -> Features:
    """Sparse, of shape (queries, the shard's rows)."""
    from scipy import sparse

    bounds = itertools.pairwise(np.cumsum([0, *(scaled.part.width for scaled in parts)]))
    by_part = [queries[:, start:stop] for start, stop in bounds]
    by_segment = []
    for segment in segments:
        first, *others = [own @ segment.postings(scaled).lists for scaled, own in zip(parts, by_part, strict=True)]
        by_segment.append(sum(others, first))
    return sparse.hstack(by_segment, format="csr")


def _best(products: Features, k: int) -> Candidates:
    """Each row's best k, of at least k entries."""
    sizes = np.diff(products.indptr)
    filled = np.arange(sizes.max()) < sizes[:, None]
    values = np.full(filled.shape, -np.inf, np.float32)
    values[filled] = products.data
    best = np.argpartition(values, -k, axis=1)[:, -k:]
    entries = products.indptr[:-1, None] + best
    return Candidates(*ranking.order(products.data[entries], products.indices[entries].astype(np.int64)))
