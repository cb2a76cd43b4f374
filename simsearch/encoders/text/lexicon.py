"""How rare a column's words and n-grams are, and a text weighted by that, as an item or as a query.

A text has two scores, and both are 1 for the query itself. The rarities are fitted once, so that neither depends on
the shard that a text is in. Stored indexes depend on these weights.

BM25 (Robertson and Zaragoza, 2009) sums, over the query's stems, idf · tf / (tf + k₁ · (1 − b + b · length / mean
length)). Here the sum is divided by what the query itself would score as an item.

For the cosine, a text is the sum of its words' vectors, each times √(tf · idf). A word's vector holds its n-grams, each
at √idf, and the whole word. Each two neighbouring words add one more feature. Since the sum is linear, it takes only an
index of the vocabulary's n-grams, and none of the texts'.

A query of several passages is compared with whole texts instead, by the TF-IDF cosine of their stems.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xxhash

from simsearch.encoders.text.passages import Span, passages_of
from simsearch.encoders.text.spelling import folded
from simsearch.encoders.text.words import all_hashed_grams, checksum, hashed_grams, words_of
from simsearch.errors import unknown
from simsearch.numeric.arrays import Array, Features, factorize, ranges, unit
from simsearch.registry.settings import setting

_SATURATION = 1.5  # k₁
_LENGTH_PENALTY = 0.75  # b
_FITTED_CHARACTERS = 30_000_000
WHOLE_WORD = 0.2  # its squared weight, as a share of its n-grams'
WORD_PAIR = 0.3  # the same, for the geometric mean of two words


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


def stemmer_version() -> str:
    import Stemmer

    return str(Stemmer.version())


class Tokenized(NamedTuple):
    """Texts as numbers of words. Each text ends in 0, the number of the empty word."""

    words: list[str]
    numbers: Array
    starts: Array

    def counts(self) -> Features:
        """CSR, of shape (texts, words)."""
        from scipy import sparse

        shape = len(self.starts) - 1, len(self.words)
        counts = sparse.csr_array(((self.numbers > 0).astype(np.float32), self.numbers, self.starts), shape, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        return counts


class Stems(NamedTuple):
    keys: Array
    """Their hashes, ascending."""
    of_word: Array
    """Each word's place among them."""
    counts: Features
    """CSR, of shape (texts, stems)."""


class GramQuery(NamedTuple):
    """A unit vector. Each value is what a text gains by that feature, times the text's own amount of it."""

    words: list[str]
    word_values: list[float]
    keys: Array
    """The n-grams' hashes."""
    gram_values: Array
    pair_values: dict[tuple[int, int], float]
    """By the places of two words."""
    length: float
    """What it was divided by."""
    checksum: int


class Query(NamedTuple):
    keys: Array
    """Its stems' hashes."""
    weights: list[float]
    """What their BM25 terms are multiplied by."""
    vector: GramQuery | None
    is_long: bool
    """Whether it is several passages itself. Its weights are then a unit vector of `whole_weights`."""


@dataclass(frozen=True, eq=False)
class Rarities:
    keys: Array
    """Hashes, ascending, and then the greatest possible one."""
    counts: Array
    """How many passages have each."""

    @classmethod
    def of(cls, keys: Array, counts: Array) -> "Rarities":
        return cls(np.append(keys, keys.dtype.type(np.iinfo(keys.dtype).max)), np.append(counts, 0).astype(np.int32))

    def __getitem__(self, keys: Array) -> Array:
        places = self.keys.searchsorted(keys)
        return np.asarray(self.counts[places] * (self.keys[places] == keys))


@dataclass(frozen=True, eq=False)
class Lexicon:
    language: str
    stemmer: str
    """The version of PyStemmer, whose stems change now and then."""
    passages: int = 0
    """How many it was fitted on."""
    mean_length: float = 1.0
    stems: Rarities = Rarities.of(np.zeros(0, np.int64), np.zeros(0))  # noqa: RUF009  (immutable)
    grams: Rarities | None = None
    """None where the cosine comes from another encoder, or does not count."""
    cuts = True
    """Whether it takes a long text by passage."""

    @classmethod
    def fit(cls, texts: Iterable[str], language: str, *, grams: bool) -> "Lexicon":
        blank = cls(language, stemmer_version())
        passages = [text[start:end] for text in texts for start, end in passages_of(text)]
        tokens = blank.tokens(passages[:: 1 + sum(map(len, passages)) // _FITTED_CHARACTERS])
        counts = tokens.counts()
        stems = blank.count_stems(tokens.words, counts)
        filled = int(np.count_nonzero(np.diff(counts.indptr)))
        mean_length = max(float(counts.sum(dtype=np.float64)) / max(filled, 1), 1.0)
        by_stem = Rarities.of(stems.keys, np.bincount(stems.counts.indices, minlength=len(stems.keys)))
        by_gram = None
        if grams:  # a passage with an n-gram in two words counts twice, which spares cutting every passage
            keys, matrix = count_grams(tokens.words)
            holders = np.bincount(counts.indices, minlength=len(tokens.words)) @ matrix
            by_gram = Rarities.of(keys, holders.clip(max=filled))
        return cls(language, blank.stemmer, filled, mean_length, by_stem, by_gram)

    @property
    def is_current(self) -> bool:
        """Whether it cuts and stems as one that was fitted now would."""
        return self.language == "none" or self.stemmer == stemmer_version()

    def words_of(self, text: str) -> list[str]:
        return words_of(text)

    def passages_of(self, text: str, name: str = "") -> list[Span]:
        return passages_of(text, name) if self.cuts else [(0, len(text))]

    def stem(self, words: list[str]) -> list[str]:
        return list(map(folded, self._stemmed(words)))

    def _stemmed(self, words: list[str]) -> list[str]:
        if self.language == "none":
            return words
        import Stemmer

        return list(Stemmer.Stemmer(self.language, 0).stemWords(words))  # a new one, since threads cannot share it

    def tokens(self, texts: Sequence[str]) -> Tokenized:
        distinct, codes = factorize(texts)  # a column of categories has few
        lengths = []

        def ended(text: str) -> list[str]:
            words = self.words_of(text)
            lengths.append(len(words) + 1)
            return [*words, ""]

        words, numbers = factorize(itertools.chain([""], itertools.chain.from_iterable(map(ended, distinct))))
        sizes = np.array(lengths, np.int64)
        firsts = 1 + sizes.cumsum() - sizes
        starts = np.concatenate([[0], sizes[codes].cumsum()])
        narrowest = np.int32 if starts[-1] < 2**31 else np.int64
        return Tokenized(words.tolist(), numbers[ranges(firsts[codes], sizes[codes])], starts.astype(narrowest))

    def count_stems(self, words: list[str], counts: Features) -> Stems:
        """A stemmer goes by accents, so a word counts also as what it would be if it were typed without them."""
        from scipy import sparse

        spellings = [self.stem(words), self.stem(list(map(self._without_accents, words)))]
        keys, places = np.unique(_hashes(itertools.chain(*spellings)), return_inverse=True)
        cells = np.tile(np.arange(len(words), dtype=np.int32), 2), places.astype(np.int32)
        stems_of_words = sparse.csr_array((np.ones(len(places), np.float32), cells), (len(words), len(keys))).sign()
        return Stems(keys, cells[1][: len(words)], counts @ stems_of_words)

    def impacts(self, tokens: Tokenized) -> Stems:
        """With BM25's saturated counts."""
        stems = self.count_stems(tokens.words, tokens.counts())
        lengths = (np.diff(tokens.starts) - 1).astype(np.float32).repeat(np.diff(stems.counts.indptr))
        stems.counts.data = self.saturated(stems.counts.data, lengths)
        return stems

    def _without_accents(self, word: str) -> str:
        return folded(word)

    def saturated(self, counts: Any, lengths: Any) -> Any:
        """Of numbers, or of arrays."""
        penalty = 1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths / self.mean_length
        return counts / (counts + _SATURATION * penalty)

    def word_weights(self, stem_keys: Array) -> Array:
        return self._root_idf(self.stems[stem_keys])

    def weights_of(self, words: list[str]) -> Array:
        return self.word_weights(_hashes(self.stem(words)))

    def gram_weights(self, keys: Array) -> Array:
        assert self.grams is not None
        return self._root_idf(self.grams[keys])

    def _root_idf(self, holders: Array) -> Array:
        return np.asarray(np.sqrt(1 + math.log(1 + self.passages) - np.log1p(holders)))

    def whole_weights(self, keys: Array, impacts: Array) -> Array:
        """For comparing whole texts, from the sum of a stem's saturated counts in a text's passages."""
        return np.asarray(np.sqrt(impacts) * self.word_weights(keys) ** 3)

    def query(self, text: str) -> Query:
        passages = self.passages_of(text)
        if len(passages) > 1:
            return self._long_query([text[start:end] for start, end in passages])
        in_order = self.words_of(text)
        counts = Counter(in_order)
        words = list(counts)
        keys = _hashes(self.stem(words))
        holders = self.stems[keys]
        length = counts.total()
        repeats: dict[int, int] = defaultdict(int)
        weights: dict[int, float] = defaultdict(float)
        for key, count, holding in zip(keys.tolist(), counts.values(), holders.tolist(), strict=True):
            repeats[key] += count
            weights[key] += count * math.log((self.passages + 1) / (holding + 0.5))  # Lucene's idf, never negative
        own = sum(weight * self.saturated(repeats[key], length) for key, weight in weights.items())
        vector = (
            None
            if self.grams is None or not text
            else self._vector(text, in_order, counts, self._root_idf(holders).tolist())
        )
        shares = [weight / own for weight in weights.values()]
        return Query(np.array(list(weights), np.int64), shares, vector, is_long=False)

    def _long_query(self, passages: list[str]) -> Query:
        stems = self.impacts(self.tokens(passages))
        weights = self.whole_weights(stems.keys, stems.counts.sum(axis=0))
        return Query(stems.keys, unit(weights[None])[0].tolist(), None, is_long=True)

    def _vector(self, text: str, in_order: list[str], counts: Counter[str], weights: list[float]) -> GramQuery:
        words = list(counts)
        places = {word: place for place, word in enumerate(words)}
        pairs = Counter(itertools.pairwise(map(places.__getitem__, in_order)))
        amounts = [weight * math.sqrt(count) for weight, count in zip(weights, counts.values(), strict=True)]

        hashes = list(map(hashed_grams, words))
        by_gram: dict[int, float] = defaultdict(float)
        for own_hashes, amount in zip(hashes, amounts, strict=True):
            for key in own_hashes:
                by_gram[key] += amount
        keys = np.fromiter(by_gram, np.uint32, len(by_gram))
        gram_amounts = np.fromiter(by_gram.values(), np.float32, len(by_gram))
        idf = self.gram_weights(keys) ** 2
        idf_of = dict(zip(by_gram, idf.tolist(), strict=True))
        sizes = [math.sqrt(sum(map(idf_of.__getitem__, own_hashes))) for own_hashes in hashes]
        wholes = [amount * size for amount, size in zip(amounts, sizes, strict=True)]
        lengths = [weight * size for weight, size in zip(weights, sizes, strict=True)]
        of_pairs = {pair: WORD_PAIR * count * lengths[pair[0]] * lengths[pair[1]] for pair, count in pairs.items()}

        gram_values = (gram_amounts * idf).astype(np.float32)
        squared = float(gram_values @ gram_amounts) + WHOLE_WORD * sum(whole**2 for whole in wholes)
        length = math.sqrt(squared + sum(count * of_pairs[pair] for pair, count in pairs.items())) or 1.0
        word_values = [WHOLE_WORD * whole / length for whole in wholes]
        pair_values = {pair: value / length for pair, value in of_pairs.items()}
        return GramQuery(words, word_values, keys, gram_values / length, pair_values, length, checksum(text))


def count_grams(words: list[str]) -> tuple[Array, Features]:
    """(the n-grams' hashes in ascending order; CSR with an entry for each time that a word has one)."""
    from scipy import sparse

    hashes, sizes = all_hashed_grams(words)
    keys, places = np.unique(hashes, return_inverse=True)
    entries = np.ones(len(places), np.float32), places.astype(np.int32), np.append(0, sizes).cumsum(dtype=np.int32)
    return keys, sparse.csr_array(entries, (len(words), len(keys)))


def _hashes(stems: Iterable[str]) -> Array:
    return np.array([xxhash.xxh3_64_intdigest(stem.encode()) >> 1 for stem in stems], np.int64)
