"""Cutting a text into words, and a word into n-grams. Stored indexes depend on both."""

import functools
import itertools
import re
import zlib
from collections.abc import Iterator

import numpy as np

from simsearch.encoders.text.grams import MARKS, with_marks
from simsearch.encoders.text.spelling import folded, spelled
from simsearch.numeric.arrays import Array, ranges

UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_VOWEL_SIGNS = r"\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f\u0670\u0900-\u0963\u0966-\u109f\u17b4-\u17d3"
_SYMBOLS = r"$¢-¥\u20a0-\u20bf\u2600-\u27bf\U0001f000-\U0001faff"
_LETTER = rf"[\w{_VOWEL_SIGNS}{MARKS}]"  # \w omits vowel signs
_WORD = re.compile(rf"{_LETTER}+|[{_SYMBOLS}]")
_UNSPACED_RUN = re.compile(rf"[{UNSPACED}]+")
_WITH_DIGIT = re.compile(r"(?<!\S)[^\s\d]*+\d\S*+")
_JOINED_WORD = re.compile(rf"{_LETTER}++(?:[-/.]{_LETTER}++)*")
_JOINER = re.compile(r"[-/.]")
_DIGITS_OR_LETTERS = re.compile(rf"[\d{MARKS}]+|[^\d{MARKS}]+")
_DIGIT = re.compile(r"\d")
_SHOWN_WORD = re.compile(rf"[{UNSPACED}]|(?:(?![{UNSPACED}_])[\w{_VOWEL_SIGNS}\u00ad\u200c\u200d])+")
_BASE = 0x9E3779B1
_MASK = 0xFFFFFFFF
_LONGEST_WORD = 40  # characters that are cut into n-grams: the rest is a hash or an encoded file


def words_of(text: str) -> list[str]:
    """In lower case, and with their accents. Scripts without spaces give characters, and pairs of them.

    A code gives its parts and its joined form too, so that 512GB meets 512 GB, and PS-LX350 meets PSLX350.
    """
    text = with_marks(spelled(text)).replace("_", " ")
    if not text.isascii():
        text = _UNSPACED_RUN.sub(as_pairs, text)
    words: list[str] = _WORD.findall(text)
    if _DIGIT.search(text):
        for code in filter(_DIGIT.search, _JOINED_WORD.findall(" ".join(_WITH_DIGIT.findall(text)))):
            words += _other_forms(code)
    return words


def _other_forms(code: str) -> Iterator[str]:
    parts = _JOINER.split(code)
    for part in parts:
        if len(runs := _DIGITS_OR_LETTERS.findall(part)) > 1:
            yield from runs
    if len(parts) > 1:
        yield "".join(parts)


def as_pairs(run: re.Match[str]) -> str:
    """Each character, for the words that are only one, and each two neighbours."""
    pairs = map("".join, itertools.pairwise(run[0]))
    return f" {' '.join([*run[0], *pairs])} "


def written_words(text: str) -> Iterator[re.Match[str]]:
    """As they stand in the text, for marking."""
    return _SHOWN_WORD.finditer(text)


@functools.lru_cache(maxsize=10_000)
def hashed_grams(word: str) -> tuple[int, ...]:
    """The 3-grams and then the 4-grams of the folded word, from the space before it to the one after."""
    points = list(map(ord, _padded(word)))
    threes = [((a * _BASE + b) * _BASE + c) & _MASK for a, b, c in zip(points, points[1:], points[2:], strict=False)]
    return *threes, *((three * _BASE + d) & _MASK for three, d in zip(threes, points[3:], strict=False))


def all_hashed_grams(words: list[str]) -> tuple[Array, Array]:
    """The same for many words at once: (the hashes, word by word; how many each word has)."""
    padded = list(map(_padded, words))
    lengths = np.fromiter(map(len, padded), np.int64, len(padded))
    points = np.frombuffer(("".join(padded) + " ").encode("utf-32-le", "surrogatepass"), np.uint32)
    threes = (points[:-3] * _BASE + points[1:-2]) * _BASE + points[2:-1]
    both = np.concatenate([threes, threes * _BASE + points[3:]])
    starts = (lengths.cumsum() - lengths)[:, None] + np.array([0, len(threes)])
    sizes = (lengths[:, None] - np.array([2, 3])).clip(min=0)
    return both[ranges(starts.ravel(), sizes.ravel())], sizes.sum(axis=1)


def _padded(word: str) -> str:
    return f" {folded(word)[:_LONGEST_WORD]} "


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
