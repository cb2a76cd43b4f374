"""The n-gram cosine of encoders/text/lexicon.py, from the vocabulary's n-grams and each passage's words.

A query is first compared with every word that shares an n-gram with it. A passage's product is the sum of its words'.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simsearch.encoders.text.lexicon import (
    WHOLE_WORD,
    WORD_PAIR,
    GramQuery,
    Lexicon,
    Stems,
    Tokenized,
    count_grams,
)
from simsearch.encoders.text.spelling import folded
from simsearch.encoders.text.words import hashed_grams
from simsearch.numeric.arrays import Array, Features, gathered_runs
from simsearch.numeric.pairs import ordered_keys

_BLOCK_TOKENS = 1 << 18
_MOST_REPEATS = 255
_SHARES = 1 / np.sqrt(np.arange(_MOST_REPEATS + 1, dtype=np.float32).clip(min=1))  # n of them add up to √n
_SHORTEST_INSIDE = 5  # letters: "art" is in "start" by chance, but "versicherung" is not in a longer word by chance
_OTHER_SPELLING = 0.9  # what the whole word counts for with other accents, or inside a longer word
_OTHER_TEXT = 0.9999  # enough to put the identical text first, and too little to reorder any others
_LEAST_IF_SAME = 0.9  # with a lower cosine, equal checksums are a collision
_REMEMBERED_WORDS = 10_000
_NEAR_SHARE = 0.25  # of the highest product: a word with less is not worth looking up


class Probe(NamedTuple):
    """A query in one index's numbers."""

    query: GramQuery
    products: Array
    """With each word of the vocabulary, before that word's own weight."""
    is_paired: Array
    """Marks the words in `pairs`."""
    pairs: Array
    """As `_pair_keys` gives them, ascending."""
    pair_values: Array


class _Whole(NamedTuple):
    """One word of a query, as a feature of the vocabulary."""

    number: int
    """Its own, or 0."""
    holders: Array
    """The words that are it but for their accents or, unless it is short, have it inside."""
    amounts: Array


@dataclass(frozen=True, eq=False)
class GramIndex:
    words: list[str]
    weights: Array
    lengths: Array
    """Of each word's weighted n-grams."""
    stems: Array
    """Each word's place in the word lists."""

    keys: Array
    """The n-grams' hashes, ascending."""
    member_starts: Array
    members: Array
    """For one n-gram after another, the words that have it."""

    token_starts: Array
    tokens: Array
    """For one passage after another, its words in order, and then 0."""
    repeats: Array
    """How often its passage has each token's word."""
    norms: Array
    checksums: Array
    """Of each passage as it was written."""
    _wholes: dict[str, _Whole] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, lexicon: Lexicon, tokens: Tokenized, stems: Stems, checksums: Array) -> "GramIndex":
        keys, grams = count_grams(tokens.words)
        weights = lexicon.word_weights(stems.keys[stems.of_word]).astype(np.float32)
        lists = grams.tocsc()
        grams.data = lexicon.gram_weights(keys).astype(np.float32)[grams.indices] * weights.repeat(
            np.diff(grams.indptr)
        )
        rows = np.arange(len(weights)).repeat(np.diff(grams.indptr))
        lengths = np.sqrt(np.bincount(rows, grams.data**2, len(weights))).astype(np.float32)
        repeats = _repeats(tokens)
        norms = _norms(tokens, repeats, grams, lengths)
        vocabulary = tokens.words, weights, lengths, stems.of_word, keys, lists.indptr, lists.indices
        return cls(*vocabulary, tokens.starts, tokens.numbers, repeats, norms, checksums)

    def probe(self, query: GramQuery) -> Probe:
        products = np.zeros(len(self.words), np.float32)
        lists = self._lists(query.keys)
        by_key = dict(zip(query.keys.tolist(), lists, strict=True))
        wholes = [self._whole(word, by_key) for word in query.words]
        if lists:
            values = query.gram_values.repeat(list(map(len, lists)))
            np.add.at(products, np.concatenate(lists, dtype=np.intp), values)
        for whole, value in zip(wholes, query.word_values, strict=True):
            products[whole.holders] += value * whole.amounts

        is_paired = np.zeros(len(self.words), bool)
        pairs = {}
        for (left, right), value in query.pair_values.items():
            if (one := wholes[left].number) and (other := wholes[right].number):
                is_paired[one] = is_paired[other] = True
                pairs[one << 32 | other] = value
        ordered = sorted(pairs)
        return Probe(query, products, is_paired, np.array(ordered), np.array([pairs[key] for key in ordered]))

    def _lists(self, keys: Array) -> list[Array]:
        """For each n-gram, the words that have it."""
        if not len(self.keys):
            return [self.members] * len(keys)
        places = self.keys.searchsorted(keys)
        starts = self.member_starts.take(places)
        stops = self.member_starts.take(places + (self.keys.take(places, mode="clip") == keys))
        return list(map(self.members.__getitem__, map(slice, starts.tolist(), stops.tolist())))

    def _whole(self, word: str, lists: dict[int, Array]) -> _Whole:
        if len(self._wholes) > _REMEMBERED_WORDS:
            self._wholes.clear()
        return self._wholes.get(word) or self._wholes.setdefault(word, self._find_whole(word, lists))

    def _find_whole(self, word: str, lists: dict[int, Array]) -> _Whole:
        """The words that hold it all have its rarest n-gram."""
        bare = folded(word)
        keys = hashed_grams(word)
        holds: Callable[[str, str], bool] = operator.eq
        if len(bare) >= _SHORTEST_INSIDE:
            keys = keys[len(keys) // 2 + 2 : -1]  # the 4-grams, less the two with a space
            holds = operator.contains
        rarest = min((lists[key] for key in keys), key=len, default=self.members[:0]).tolist()
        words = self._folded
        holders = np.array([number for number in rarest if holds(words[number], bare)], np.intp)
        spellings = [self.words[number] for number in holders.tolist()]
        amounts = self.lengths.take(holders) / self.weights.take(holders)
        amounts *= [1 if spelling == word else _OTHER_SPELLING for spelling in spellings]
        return _Whole(holders.item(spellings.index(word)) if word in spellings else 0, holders, amounts)

    @functools.cached_property
    def _folded(self) -> list[str]:
        return [word if word.isascii() else folded(word) for word in self.words]

    def nearest_stems(self, probe: Probe, count: int) -> dict[int, float]:
        """The stems of the words that add most to a cosine, with what each adds in a text as long as the query."""
        words = (probe.products > _NEAR_SHARE * probe.products.max()).nonzero()[0]
        length = probe.query.length
        gains = probe.products.take(words) * self.weights.take(words) / np.hypot(self.lengths.take(words), length)
        best = gains.argpartition(-count)[-count:] if len(gains) > count else np.arange(len(gains))
        best = best[gains[best].argsort()]  # a stem's best word comes last, and stays
        return dict(zip(self.stems.take(words[best]).tolist(), gains[best].tolist(), strict=True))

    def _products(self, probe: Probe, passages: Array | None) -> Array:
        """With some passages, or with all."""
        if passages is None:
            starts, tokens, repeats = self.token_starts[:-1], self._wide_tokens, self.repeats
            values = (probe.products * self.weights).take(tokens)
        else:
            places, starts = gathered_runs(self.token_starts, passages)
            tokens, repeats = self.tokens.take(places), self.repeats.take(places)
            values = probe.products.take(tokens) * self.weights.take(tokens)
        values *= _SHARES.take(repeats)
        if len(probe.pairs):
            is_paired = probe.is_paired.take(tokens)
            lefts = (is_paired[:-1] & is_paired[1:]).nonzero()[0]
            keys = _pair_keys(tokens, lefts)
            places = probe.pairs.searchsorted(keys)
            values[lefts] += probe.pair_values.take(places, mode="clip") * (
                probe.pairs.take(places, mode="clip") == keys
            )
        return np.asarray(np.add.reduceat(values, starts))

    @functools.cached_property
    def _wide_tokens(self) -> Array:
        return self.tokens.astype(np.intp)

    def cosines(self, probe: Probe, passages: Array | None) -> Array:
        some = slice(None) if passages is None else passages
        cosines = _OTHER_TEXT * np.minimum(self._products(probe, passages) / self.norms[some], 1)
        is_same = self.checksums[some] == probe.query.checksum
        cosines[is_same & (cosines > _LEAST_IF_SAME) if probe.query.words else is_same] = 1
        return np.asarray(cosines)


def _pair_keys(tokens: Array, lefts: Array) -> Array:
    return ordered_keys(tokens.take(lefts), tokens.take(lefts + 1))


def _in_blocks(starts: Array) -> list[slice]:
    """Runs of texts with a bounded number of tokens, or of one text."""
    cuts = np.unique([0, *starts.searchsorted(np.arange(0, starts[-1], _BLOCK_TOKENS)), len(starts) - 1]).tolist()
    return list(map(slice, cuts, cuts[1:]))


def _repeats(tokens: Tokenized) -> Array:
    repeats = []
    for block in _in_blocks(tokens.starts):
        bounds = tokens.starts[block.start : block.stop + 1]
        rows = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        keys = rows << 32 | tokens.numbers[bounds[0] : bounds[-1]]
        _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        repeats.append(counts.clip(max=_MOST_REPEATS).astype(np.uint8)[places])
    return np.concatenate(repeats)


def _norms(tokens: Tokenized, repeats: Array, grams: Features, lengths: Array) -> Array:
    """A passage without words has 1."""
    from scipy import sparse

    squares = []
    for block in _in_blocks(tokens.starts):
        bounds = tokens.starts[block.start : block.stop + 1]
        own = slice(bounds[0], bounds[-1])
        words = tokens.numbers[own]
        rows = np.arange(len(bounds) - 1, dtype=np.int32).repeat(np.diff(bounds))
        amounts = sparse.csr_array((_SHARES[repeats[own]], (rows, words)), (len(bounds) - 1, len(lengths)))
        vectors = amounts @ grams
        vectors.data **= 2
        keys, pairs = np.unique(_pair_keys(words, np.arange(len(words) - 1)), return_inverse=True)
        counts = sparse.csr_array((np.ones(len(pairs)), (rows[:-1], pairs)), (len(bounds) - 1, len(keys)))
        of_pairs = (counts * counts) @ (lengths[keys >> 32] * lengths[keys & 0xFFFFFFFF])
        of_words = (amounts * amounts) @ lengths**2
        squares.append(vectors @ np.ones(vectors.shape[1]) + WHOLE_WORD * of_words + WORD_PAIR * of_pairs)
    norms = np.sqrt(np.concatenate(squares), dtype=np.float32)
    return np.where(norms > 0, norms, 1)
