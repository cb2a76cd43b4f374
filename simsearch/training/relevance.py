"""How well hits agree with graded judgements, as trec_eval measures it."""

from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array, find_sorted


@dataclass(frozen=True, eq=False)
class Relevance:
    """The judged pairs whose grade is above 0. Queries and items are numbered from 0."""

    queries: Array
    items: Array
    grades: Array

    @classmethod
    def of(cls, queries: Array, items: Array, grades: Array) -> "Relevance":
        """A pair that is judged again has its last grade. The pairs come out in order of query, then item."""
        last = len(queries) - 1 - np.unique(_keys(queries, items)[::-1], return_index=True)[1]
        last = last[grades[last] > 0]
        return cls(queries[last], items[last], grades[last].astype(np.float64))

    def gains(self, hits: Array) -> Array:
        """The grade of each hit, or 0. `hits` has a row of items for each query."""
        if not len(self.grades):
            return np.zeros(hits.shape)
        places = find_sorted(_keys(self.queries, self.items), _keys(np.arange(len(hits))[:, None], hits))
        return np.where(places >= 0, self.grades[places], 0)

    def ndcg(self, hits: Array, k: int) -> Array:
        """Each query's NDCG@k, with the grade as the gain. It is NaN for a query with no relevant item."""
        gains = self.gains(hits[:, :k])
        ideal = dcg(self.grades, self.grades, self.queries, k, len(hits))
        return np.asarray(gains @ discounts_at(np.arange(gains.shape[1])) / np.where(ideal > 0, ideal, np.nan))

    def recall(self, hits: Array, k: int) -> Array:
        """The share of each query's relevant items that are among its first k hits; NaN if it has none."""
        relevant = np.bincount(self.queries, minlength=len(hits))
        return np.asarray(np.count_nonzero(self.gains(hits[:, :k]), axis=1) / np.where(relevant, relevant, np.nan))


def dcg(gains: Array, scores: Array, queries: Array, k: int, query_count: int = 0) -> Array:
    """Each query's discounted cumulative gain over its k entries of highest score. Ties count against it."""
    order = np.lexsort((gains, -scores, queries))
    queries = queries[order]
    ranks = np.arange(len(queries)) - np.searchsorted(queries, queries)
    return np.bincount(queries, gains[order] * discounts_at(ranks) * (ranks < k), query_count)


def _keys(queries: Array, items: Array) -> Array:
    return np.asarray((queries.astype(np.int64) << 36) | items)


def discounts_at(ranks: Array) -> Array:
    return np.asarray(1 / np.log2(ranks + 2))
