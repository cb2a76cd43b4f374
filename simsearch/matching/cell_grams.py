"""Cells as the pair scorer reads them: cleaned, and cut into hashed words and 3-grams, a batch at a time.

Stored scorers depend on this cleaning and these hashes: a change to them is a change of format.
"""

import functools
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from simsearch.encoders.text.spelling import Translation, folded
from simsearch.numeric.arrays import Array, Features, blocks, concatenate, distinct, mix

_BUCKET_BITS = 20
BUCKETS = 2**_BUCKET_BITS
FEW_ROWS = 3  # a word that fewer have may be a slip, and one that more have is no model number

_BLOCK_ENTRIES = 500_000  # characters or marks, so that long texts take no more memory than short ones
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_POINT = "·"  # stands for the mark in 2.5 and 1/2, which are not 25 and 12
_MINUS = "−"
_MEANINGFUL = f"\n{_POINT}{_MINUS}+#%"  # C++ is not C, nor -5 5
_JOINERS = "-/.'’_"  # PS-LX350H is PSLX350H
_SHORT_WORD = 3  # letters
_UNSPACED_SCRIPTS = range(0x2E80, 0xA000)  # each of their characters is taken for a word

_INNER_POINT = re.compile(r"[./](?<=\d.)(?=\d)")
_SIGN = re.compile(r"-(?<=\s-)(?=\d)")
_LOOSE_MARK = re.compile(r"[+#](?<![\w+][+#])")  # as in +44 and #12
_DASH = re.compile(r"-(?:(?=[^\W\d]{4})|(?<=[^\W\d]{4}-))")  # beside a whole word, a hyphen joins nothing
_LEADING_ZEROS = re.compile(r"0(?<=\s0)0*(?=\d)")
_SPACES = re.compile("  +")
_GROUPED_DIGITS = re.compile(rf"\n(?=[\d {_POINT}]{{9,}}\n)\d+[ {_POINT}][^\n]*")  # a cell such as (312) 555 0100


@dataclass(frozen=True, eq=False)
class Rarity:
    """How many of some rows held each word, 3-gram or cell, for those that several did."""

    buckets: Array
    counts: Array
    rows: int

    @classmethod
    def of(cls, buckets: Array, rows: int) -> "Rarity":
        seen, counts = np.unique(buckets, return_counts=True)
        return cls(seen[counts > 1].astype(np.int32), counts[counts > 1].astype(np.int32), rows)

    @functools.cached_property
    def by_bucket(self) -> Array:
        counts = np.ones(BUCKETS, np.float32)
        counts[self.buckets] = self.counts
        return counts

    @functools.cached_property
    def idf(self) -> Array:
        return np.asarray(1 + np.log((1 + self.rows) / (1 + self.by_bucket)))


@dataclass(frozen=True, eq=False)
class Vocabulary:
    trigrams: Rarity
    words: Rarity
    cells: Rarity


def _replacement(character: str) -> str:
    kind = unicodedata.category(character)
    if character in _MEANINGFUL:
        return character
    if character in _JOINERS:
        return ""
    if kind[0] not in "LMN" and kind not in ("So", "Sc"):
        return " "
    return f" {character} " if ord(character) in _UNSPACED_SCRIPTS else character


_REPLACEMENTS = Translation(_replacement)


def _text_blocks(texts: Sequence[str | None] | Array) -> Iterator[slice]:
    characters = sum(map(len, filter(None, texts)))
    return blocks(len(texts), _BLOCK_ENTRIES * len(texts) // (characters + len(texts) + 1))


def pair_blocks(matrix: Features, pairs: int) -> Iterator[slice]:
    """So many pairs at a time as there is room for their rows of the matrix."""
    return blocks(pairs, _BLOCK_ENTRIES * matrix.shape[0] // (matrix.nnz + 1))


def cleaned(cells: Sequence[str | None]) -> list[str]:
    """Folded, with no idle punctuation, and one space between words. An empty cell becomes ""."""
    texts: list[str] = []
    for block in _text_blocks(cells):
        lines = "\n".join([cell.replace("\n", " ") if cell else "" for cell in cells[block]])
        lines = folded(f"\n{lines}\n")
        lines = _LOOSE_MARK.sub(" ", _DASH.sub(" ", _SIGN.sub(_MINUS, lines)))
        lines = _INNER_POINT.sub(_POINT, lines).translate(_REPLACEMENTS)
        lines = _SPACES.sub(" ", lines).replace(" \n", "\n").replace("\n ", "\n")
        lines = _GROUPED_DIGITS.sub(lambda found: found[0].replace(" ", "").replace(_POINT, ""), lines)
        texts += _LEADING_ZEROS.sub("", lines).split("\n")[1:-1]
    return texts


def trigrams(texts: Array) -> Features:
    """Of shape (texts, BUCKETS), with a 1 for each three characters that stand together in a cleaned text."""
    return _marks(texts, _hash_trigrams)


def words(texts: Array) -> Features:
    """The same for words. Those that hold a digit, such as model numbers, fall in the odd buckets."""
    return _marks(texts, _hash_words)


def short_parts(texts: Array) -> Features:
    """The same for what is too short to have a slip in it: runs of digits, as in TX350, and words such as XL and II."""
    return _marks(texts, _hash_short_parts)


def whole(column: str, cells: Iterable[bytes]) -> Array:
    """A bucket for each of a column's cells."""
    salt = zlib.crc32(column.encode(errors="replace"))
    return np.fromiter((zlib.crc32(cell, salt) % BUCKETS for cell in cells), np.int32)


def _marks(texts: Array, hash_parts: Callable[[Array], tuple[Array, Array]]) -> Features:
    """`hash_parts` turns code points into (where each part starts, its bucket)."""
    matrices = []
    for block in _text_blocks(texts):
        batch = texts[block].tolist()
        padded = " " + " \n ".join(batch) + " \n"
        points = np.frombuffer(padded.encode("utf-32-le"), np.uint32).astype(np.uint64)
        starts, buckets = hash_parts(points)
        rows = np.cumsum(points == ord("\n"))[starts]
        keys = distinct(rows << _BUCKET_BITS | buckets.astype(np.int64))
        bounds = np.searchsorted(keys, np.arange(len(batch) + 1) << _BUCKET_BITS).astype(np.int32)
        columns = (keys & (BUCKETS - 1)).astype(np.int32)
        matrices.append(sparse.csr_array((np.ones(len(keys), np.float32), columns, bounds), (len(batch), BUCKETS)))
    return concatenate(matrices)


def _bucket(hashes: Array) -> Array:
    return np.asarray((hashes * _MULTIPLIER) >> np.uint64(64 - _BUCKET_BITS))


def _hash_trigrams(points: Array) -> tuple[Array, Array]:
    inside = points != ord("\n")
    starts = np.flatnonzero(inside[:-2] & inside[1:-1] & inside[2:])
    packed = points[:-2] << np.uint64(42) | points[1:-1] << np.uint64(21) | points[2:]
    return starts, _bucket(mix(packed[starts]))


def _hash_words(points: Array) -> tuple[Array, Array]:
    is_letter = points > ord(" ")
    is_first = is_letter & ~np.roll(is_letter, 1)
    letters = points[is_letter]
    firsts = np.flatnonzero(is_first[is_letter])
    offsets = np.arange(len(letters)) - np.repeat(firsts, np.diff(firsts, append=len(letters)))
    hashes = np.add.reduceat(mix(letters | offsets.astype(np.uint64) << np.uint64(32)), firsts)
    has_digit = np.logical_or.reduceat((letters >= ord("0")) & (letters <= ord("9")), firsts)
    return np.flatnonzero(is_first), _bucket(hashes) & ~np.uint64(1) | has_digit


def _hash_short_parts(points: Array) -> tuple[Array, Array]:
    starts, buckets = _hash_words(points)
    gaps = np.flatnonzero(points <= ord(" "))
    short = (gaps[np.searchsorted(gaps, starts)] - starts <= _SHORT_WORD) & (buckets % 2 == 0)
    is_digit = (points >= ord("0")) & (points <= ord("9"))
    number_starts, number_buckets = _hash_words(np.where(is_digit, points, 0))
    return np.append(starts[short], number_starts), np.append(buckets[short], number_buckets)


def weighted(marks: Features, weights: Array) -> Features:
    """The marks, each replaced by its bucket's weight."""
    return sparse.csr_array((weights[marks.indices], marks.indices, marks.indptr), marks.shape)


def row_sums(matrix: Features, values: Array | None = None) -> Array:
    """Each row's sum of its entries, or of `values`, which has a number for each entry."""
    sums = np.zeros(matrix.shape[0], np.float32)
    filled = np.flatnonzero(np.diff(matrix.indptr))
    sums[filled] = np.add.reduceat(matrix.data if values is None else values, matrix.indptr[filled])
    return sums


def cosines(matrix: Features, lengths: Array, first: Array, second: Array) -> Array:
    """Between pairs of rows, whose lengths are given. An empty row has the cosine 0 with any."""
    products = np.empty(len(first), np.float32)
    for block in pair_blocks(matrix, len(first)):
        products[block] = row_sums(matrix[first[block]].multiply(matrix[second[block]]))
    return np.asarray(products / np.maximum(lengths[first] * lengths[second], 1e-9))


def row_lengths(matrix: Features) -> Array:
    return np.asarray(np.sqrt(row_sums(matrix, matrix.data**2)))
