"""Search by text: the cosine and BM25 of each column, combined, and then fused.

In a small shard every item is scored. In a large one, the word lists and any vector index each propose a shortlist,
and only those items are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simsearch.encoders.text.lexicon import Query
from simsearch.index import ranking
from simsearch.index.text_index import TextSearch, capped
from simsearch.index.vector_index import Selection
from simsearch.index.word_lists import Term, best_rows
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, blocks, distinct
from simsearch.search.columns.fusion import mix
from simsearch.search.columns.source import BLOCK_CELLS, ColumnSource, Combine, combined
from simsearch.search.reranking import Candidates
from simsearch.search.sources import Source
from simsearch.storage.shard import Shard

_SHORTLIST = 100  # from each source at least, so that the best by all the scores together are among them
_MOST_LOOKED_UP = 1000  # rows: if a filter passes no more, they are the shortlist


class Sought(NamedTuple):
    """One query's text for one column, and what its two scores there count for."""

    column: str
    query: Query
    cosine_share: float
    """0 where the cosine does not come from the index of words."""
    word_share: float


@dataclass(frozen=True, eq=False)
class TextSource(Source):
    sought: Sequence[Sequence[Sought]]
    """For each query."""
    others: ColumnSource
    """The cosines that do not come from the index of words: of embeddings, say."""
    word_weight: float
    vectors: Array | None = None
    """The queries' vectors, where the shards' own vector index holds those other cosines."""

    def candidates(self, shard: Shard, ranker: Ranker, k: int, among: Selection | None, exact: bool) -> Candidates:
        count = len(self.sought)
        k = min(k, shard.count if among is None else among.count)
        found = Candidates(np.empty((count, k)), np.empty((count, k), np.int64), np.empty((count, k)))
        assert found.word_scores is not None
        if not k:
            return found
        depth = max(_SHORTLIST, 2 * k)
        skips = not exact and self._may_skip(shard, ranker) and (among is None or among.count > _MOST_LOOKED_UP)
        nearest = self._nearest(shard, ranker, k, depth, among) if skips else []
        for block in blocks(count, BLOCK_CELLS // shard.count):
            scanned = None if skips or not self.others.query_parts else self.others.scan(shard, ranker, block)
            for number in range(block.start, block.stop):
                searches = [
                    TextSearch(shard.texts(own.column, ranker, own.query.is_long), own.query)
                    for own in self.sought[number]
                ]
                rows = None if among is None else among.rows
                words = None
                if skips:
                    rows, words = self._shortlist(searches, [each[number] for each in nearest], k, depth, among)
                cosines = []
                if scanned is not None:
                    cosines = [scanned[number - block.start, slice(None) if rows is None else rows]]
                elif self.others.query_parts:
                    cosines = [self.others.cosines_at(shard, ranker, number, rows)]
                cosine = words
                if cosine is None or words is None:
                    cosine, words = self._scores(self.sought[number], searches, cosines, rows, shard.count)
                best = ranking.top(mix(cosine, words, self.word_weight)[None], k)[1][0]
                found.scores[number] = cosine[best]
                found.positions[number] = best if rows is None else rows[best]
                found.word_scores[number] = words[best]
        return found

    def _may_skip(self, shard: Shard, ranker: Ranker) -> bool:
        parts = [ranker.parts(whole_rows=False)[own.number] for own in self.others.query_parts]
        if any(scaled.inverted for scaled in parts):  # their postings can only be read whole
            return False
        columns = {own.column for sought in self.sought for own in sought}
        return (
            any(shard.texts(column, ranker).is_large for column in columns)
            or any(shard.whole().passage_index(scaled.part) for scaled in parts)
            or bool(self.vectors is not None and shard.tuning.effort)
        )

    def _nearest(self, shard: Shard, ranker: Ranker, k: int, depth: int, among: Selection | None) -> list[Any]:
        """Rows for each query, from each vector index."""
        if not self.others.query_parts:
            return []
        parts = ranker.parts(whole_rows=False)
        dense = [shard.whole().dense(parts[own.number].part) for own in self.others.query_parts]
        if self.vectors is not None and all(each.firsts is None for each in dense):
            return [shard.vector_index(ranker).search(self.vectors, depth, among)[1]]
        queries = (own.features for own in self.others.query_parts)
        return [each.nearest(own, k, depth, among) for each, own in zip(dense, queries, strict=True)]

    def _shortlist(
        self, searches: list[TextSearch], nearest: list[Array], k: int, depth: int, among: Selection | None
    ) -> tuple[Array, Array | None]:
        """(at least k rows in ascending order; their scores, if those are just the lists' sums).

        Columns without passages are searched as one, since their scores add up.
        """
        allowed = None if among is None else among.mask
        if self.word_weight == 1 and len(searches) == 1:
            rows, sums = searches[0].best_texts(searches[0].leads(1), k, allowed)
            if len(rows) >= k:
                return rows, capped(sums)
        lists = list(nearest)
        together: list[Term] = []
        for search in searches:
            if search.index.firsts is None:
                together += search.leads(self.word_weight)
            else:
                lists.append(search.best_texts(search.leads(self.word_weight), depth, allowed)[0])
        if together:
            lists.append(best_rows(together, depth, allowed)[0])
        if max(map(len, lists), default=0) < k:
            lists.append(np.arange(k) if among is None else among.rows[:k])
        return distinct(np.concatenate(lists)), None

    def _scores(
        self, sought: Sequence[Sought], searches: list[TextSearch], cosines: list[Array], rows: Array | None, count: int
    ) -> tuple[Array, Array]:
        """(the cosine, BM25), each combined over the columns."""
        words = []
        for own, search in zip(sought, searches, strict=True):
            cosine, bm25 = search.scores(rows)
            words.append(own.word_share * bm25)
            if own.cosine_share:
                cosines.append(own.cosine_share * (bm25 if cosine is None else cosine))
        count = count if rows is None else len(rows)
        combine: Combine = self.others.combine
        return combined(cosines or words or [np.zeros(count)], combine), combined(words or [np.zeros(count)], combine)
