"""Texts as stemmed words, weighted so that a query's product with an item is their BM25 score.

BM25 (Robertson and Zaragoza, 2009) sums, over the query's words, idf · tf / (tf + k₁ · (1 − b + b · length / mean
length)). Here the sum is divided by what the query itself would score as an item, which puts it on the scale of a
cosine. The idf and the mean length are fitted once, so a score does not depend on the shard that an item is in.

Stored models depend on how words are cut, hashed and weighted.
"""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from simsearch.encoders.text.grams import MARKS, normalize
from simsearch.errors import unknown
from simsearch.numeric.arrays import Array, Features, factorize
from simsearch.registry.settings import setting

_SATURATION = 1.5  # k₁
_LENGTH_PENALTY = 0.75  # b
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_VOWEL_SIGNS = r"\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u109f\u17b4-\u17d3"  # \w omits these
_PICTOGRAPHS = r"\u2600-\u27bf\U0001f000-\U0001faff"
_LETTER = rf"[\w{_VOWEL_SIGNS}{MARKS}]"
_WORD = re.compile(rf"{_LETTER}+|[{_PICTOGRAPHS}]")
_UNSPACED_RUN = re.compile(rf"[{_UNSPACED}]+")
_JOINED_WORD = re.compile(rf"(?<!{_LETTER}){_LETTER}++(?:[-/.]{_LETTER}++)+")
_JOINER = re.compile(r"[-/.]")
_INNER_JOINER = re.compile(r"[-/.]\w")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class WordSettings:
    """Settings of word search."""

    language: str = setting("english", "the language whose stems word search uses, or none")
    word_weight: float | None = setting(
        None, "the share of BM25 in a text's score: 0 is no word search, and 1 is nothing else", least=0, most=1
    )

    def check(self) -> None:
        import Stemmer

        known = ["none", *Stemmer.algorithms()]
        if self.language not in known:
            raise unknown("language", self.language, known)


class Terms(NamedTuple):
    """Sparse rows, whose columns stand for terms."""

    weights: Features
    """CSR, of shape (rows, terms)."""
    keys: Array | None = None
    """Each column's term as a hash, ascending. None where a column's number is its term."""


@dataclass(frozen=True, eq=False)
class Bm25:
    language: str
    hashes: Array
    frequencies: Array
    """How many of the texts that it was fitted on have each stem."""
    texts: int
    mean_length: float

    @classmethod
    def fit(cls, texts: Array, language: str) -> "Bm25":
        hashes, counts = _count_stems(texts, language)
        filled = int(np.count_nonzero(np.diff(counts.indptr)))
        frequencies = np.bincount(counts.indices, minlength=len(hashes)).astype(np.int32)
        return cls(language, hashes, frequencies, filled, max(float(counts.sum()) / max(filled, 1), 1.0))

    def encode_items(self, texts: Array) -> Terms:
        hashes, counts = _count_stems(texts, self.language)
        counts.data = self._saturated(counts)
        return Terms(counts, hashes)

    def encode_queries(self, texts: Array) -> Terms:
        hashes, counts = _count_stems(texts, self.language)
        weights = counts.data * self._idf(hashes)[counts.indices]
        rows = _rows_of(counts)
        own_scores = np.bincount(rows, weights * self._saturated(counts))
        counts.data = (weights / own_scores[rows]).astype(np.float32)
        return Terms(counts, hashes)

    def _saturated(self, counts: Features) -> Array:
        rows = _rows_of(counts)
        lengths = np.bincount(rows, counts.data)[rows]
        penalty = 1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths / self.mean_length
        return np.asarray(counts.data / (counts.data + _SATURATION * penalty), np.float32)

    def _idf(self, hashes: Array) -> Array:
        """Lucene's form, which is never negative."""
        frequencies = np.zeros(len(hashes))
        if len(self.hashes):
            places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
            frequencies = np.where(self.hashes[places] == hashes, self.frequencies[places], 0)
        return np.asarray(np.log1p((self.texts - frequencies + 0.5) / (frequencies + 0.5)))


def words_of(text: str | None) -> list[str]:
    """A code such as PS-LX350H gives its parts and its joined form. Scripts without spaces give pairs of characters."""
    text = normalize(text).replace("_", " ")
    if not text.isascii():
        text = _UNSPACED_RUN.sub(_as_pairs, text)
    words: list[str] = _WORD.findall(text)
    if _INNER_JOINER.search(text):
        words += [_JOINER.sub("", word) for word in _JOINED_WORD.findall(text) if _DIGIT.search(word)]
    return words


def _as_pairs(run: re.Match[str]) -> str:
    """Each character, for the words that are only one, and each two neighbours."""
    pairs = map("".join, itertools.pairwise(run[0]))
    return f" {' '.join([*run[0], *pairs])} "


def _count_stems(texts: Iterable[str | None], language: str) -> tuple[Array, Features]:
    """(the distinct stems' hashes in ascending order, how often each text has each)."""
    from scipy import sparse

    lengths: list[int] = []

    def counted(text: str | None) -> list[str]:
        words = words_of(text)
        lengths.append(len(words))
        return words

    words, codes = factorize(itertools.chain.from_iterable(map(counted, texts)))
    hashes, stem_of_word = np.unique(_hash_stems(words.tolist(), language), return_inverse=True)
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    columns = stem_of_word[codes].astype(np.int32)
    counts = sparse.csr_array((np.ones(len(codes), np.float32), columns, starts), shape=(len(lengths), len(hashes)))
    counts.sum_duplicates()
    return hashes, counts


def _hash_stems(words: list[str], language: str) -> Array:
    if language != "none":
        import Stemmer

        words = Stemmer.Stemmer(language, 0).stemWords(words)  # a new one each time, since threads cannot share it
    hashes = (xxhash.xxh3_64_intdigest(word.encode()) >> 1 for word in words)
    return np.fromiter(hashes, np.int64, len(words))


def _rows_of(matrix: Features) -> Array:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
