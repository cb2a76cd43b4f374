"""One column of a shard, ready to be searched by its words. A text scores as its best passage."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simsearch.encoders.text.lexicon import Lexicon, Query, stemmer_version
from simsearch.encoders.text.passages import Span
from simsearch.encoders.text.words import checksum
from simsearch.index.gram_index import GramIndex
from simsearch.index.word_lists import Term, WordLists, best_rows, reduced_by_row, sums
from simsearch.numeric.arrays import Array, gathered_runs

_MOST_SCANNED = 1 << 19  # postings, up to which scoring every text takes a few milliseconds
_NEAREST_WORDS = 16
_MOST_TERMS = 64  # of a long query, for its shortlist
_SLIGHT_SHARE = 0.1  # of the weightiest list: one with less seldom changes a shortlist
_BEYOND_CAP = 1e-6


@dataclass(frozen=True, eq=False)
class TextIndex:
    stemmer: str
    """The version that made its stems."""
    lists: WordLists
    grams: GramIndex | None = None
    firsts: Array | None = None
    """Each text's first passage, and then their number. None where each text is one passage."""
    spans: Array | None = None
    """Each passage's (start, end) in its text, where there are `firsts`."""

    @classmethod
    def of(cls, lexicon: Lexicon, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> "TextIndex":
        passages = [text[start:end] for text, own in zip(texts, spans, strict=True) for start, end in own]
        firsts = bounds = None
        if len(passages) > len(texts):
            firsts = np.cumsum([0, *map(len, spans)])
            bounds = np.array([span for own in spans for span in own], np.int32)
        tokens = lexicon.tokens(passages)
        stems = lexicon.impacts(tokens)
        grams = None
        if lexicon.grams is not None:
            checksums = np.fromiter(map(checksum, passages), np.uint32, len(passages))
            grams = GramIndex.of(lexicon, tokens, stems, checksums)
        return cls(stemmer_version(), WordLists.of(stems.keys, stems.counts), grams, firsts, bounds)

    def by_whole_text(self, lexicon: Lexicon) -> "TextIndex":
        """For long queries. A text's impacts are then a unit vector, and their sum with a query's is a cosine."""
        from scipy import sparse

        lists = self.lists
        count = lists.count if self.firsts is None else len(self.firsts) - 1
        rows = lists.rows.copy() if self.firsts is None else self.owners.astype(np.int32)[lists.rows]
        texts = sparse.csc_array((lists.impacts.copy(), rows, lists.starts.copy()), (count, len(lists.keys)))
        texts.sum_duplicates()
        weights = lexicon.whole_weights(lists.keys.repeat(np.diff(texts.indptr)), texts.data)
        texts.data = (weights / np.sqrt(np.bincount(texts.indices, weights**2))[texts.indices]).astype(np.float32)
        return TextIndex(self.stemmer, WordLists.of(lists.keys, texts))

    @property
    def is_large(self) -> bool:
        return len(self.lists.rows) > _MOST_SCANNED

    @functools.cached_property
    def owners(self) -> Array:
        """Each passage's text."""
        assert self.firsts is not None
        return np.arange(len(self.firsts) - 1).repeat(np.diff(self.firsts))


class TextSearch:
    """One query in one index."""

    def __init__(self, index: TextIndex, query: Query) -> None:
        self.index = index
        self._weights = index.lists.weights_by_place(query.keys, query.weights)
        self._terms = index.lists.terms(self._weights)
        self._probe = None if index.grams is None or query.vector is None else index.grams.probe(query.vector)

    def leads(self, word_weight: float) -> list[Term]:
        """Lists whose sum foretells the fused score: the query's own, and those of the words most like its words."""
        if word_weight == 1:
            return self._terms
        weights = dict(self._weights)
        if self._probe is not None and self.index.grams is not None:
            weights = {place: word_weight * weight for place, weight in weights.items()}
            for place, gain in self.index.grams.nearest_stems(self._probe, _NEAREST_WORDS).items():
                weights[place] = weights.get(place, 0) + (1 - word_weight) * gain
        least = _SLIGHT_SHARE * max(weights.values(), default=0)
        weightiest = sorted(weights.items(), key=lambda each: -each[1])[:_MOST_TERMS]
        return self.index.lists.terms({place: weight for place, weight in weightiest if weight > least})

    def best_texts(self, terms: list[Term], k: int, allowed: Array | None) -> tuple[Array, Array]:
        """As `best_rows`, with each text's best passage."""
        index = self.index
        if index.firsts is None:
            return best_rows(terms, k, allowed)
        allowed = None if allowed is None else allowed[index.owners]
        depth = k
        while True:
            passages, scores = best_rows(terms, depth, allowed)
            texts, best = reduced_by_row(np.maximum, [index.owners.take(passages)], scores)
            if len(texts) >= k or len(passages) < depth:
                return texts, best
            depth *= 4

    def passages_in(self, text: int) -> tuple[Array, Array | None, Array]:
        """(their spans, their cosines, their BM25), in an index that has passages."""
        index = self.index
        assert index.firsts is not None and index.spans is not None
        passages = np.arange(index.firsts[text], index.firsts[text + 1])
        return index.spans[passages], *self._passage_scores(passages)

    def _passage_scores(self, passages: Array | None) -> tuple[Array | None, Array]:
        """(cosines, BM25)."""
        words = capped(sums(self._terms, self.index.lists.count, passages))
        if self._probe is None or self.index.grams is None:
            return None, words
        return self.index.grams.cosines(self._probe, passages), words

    def scores(self, texts: Array | None) -> tuple[Array | None, Array]:
        """The same for some texts, or for all."""
        firsts = self.index.firsts
        passages = texts
        starts = None if firsts is None else firsts[:-1]
        if firsts is not None and texts is not None:
            passages, starts = gathered_runs(firsts, texts)
        cosines, words = self._passage_scores(passages)
        return None if cosines is None else _highest(cosines, starts), _highest(words, starts)


def capped(bm25: Array) -> Array:
    """No text earns more than the query itself would, but those that would keep their order."""
    bm25 = bm25.astype(np.float64)
    return np.asarray((1 - _BEYOND_CAP) * np.minimum(bm25, 1) + _BEYOND_CAP * bm25 / (1 + bm25))


def _highest(values: Array, starts: Array | None) -> Array:
    return values if starts is None else np.asarray(np.maximum.reduceat(values, starts))
