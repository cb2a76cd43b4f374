"""Cutting texts into hashed n-grams, in any script, with whole batches hashed at once in NumPy.

Stored models depend on these hashes: a change to them is a new `VERSION`, and the old code is frozen, as in format2.py.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from simsearch.numeric.arrays import Array, mix

VERSION = 3

_BATCH_CHARACTERS = 400_000
_LONGEST_GRAM = 5
_BASE = np.uint64(0x9E3779B97F4A7C15)
_SPACE = ord(" ")
_JOINERS = [ord(character) for character in "-/.'’_"]
_FIRST_IDEOGRAPH = 0x2E80
_FIRST_HANGUL = 0xAC00
_FIRST_PRIVATE = 0xE000
_MEANINGFUL_MARK = re.compile(
    r"""(?=[-.,/:%+\#<>]) (?:
        (?<=\d) [.,/:] (?=\d)                       # 2.5  2,5  1/2  3:1
      | (?<![\w.]) \. (?=\d)                        # .5
      | (?<![\w)\-]) - (?=\.?\d)                    # -5
      | (?<=\d) (?<!\w\w\d) - (?=\d\d?\b)           # 1-2  10-20, but not the dashes of a phone number or a code
      | (?<=\d) %                                   # 5%
      | (?<=[\w+]) [+\#] (?!\w)                     # C++  C#  A+
      | [<>] (?==?\ ?\d)                            # <5
    )""",
    re.VERBOSE,
)
MARKS = "".join(chr(_FIRST_PRIVATE + ord(mark)) for mark in "-.,/:%+#<>")
"""The private characters that stand for those marks, and count as letters."""


class Grams(NamedTuple):
    """One entry for each occurrence."""

    rows: Array
    hashes: Array


def with_marks(text: str) -> str:
    """Makes letters of the marks that change a word's meaning, as in 2.5, 1/2, -5, 5% and C++."""
    text = text.replace("\N{FRACTION SLASH}", "/").replace("\N{MINUS SIGN}", "-")
    return _MEANINGFUL_MARK.sub(_as_letter, text)


def _as_letter(mark: re.Match[str]) -> str:
    return chr(_FIRST_PRIVATE + ord(mark[0]))


def batches(texts: Iterable[str | None]) -> Iterator[list[str]]:
    """Runs of texts whose n-grams fit in a few tens of megabytes. There is always at least one."""
    batch: list[str] = []
    size = 0
    for text in texts:
        if size > _BATCH_CHARACTERS:
            yield batch
            batch = []
            size = 0
        batch.append(text or "")
        size += len(batch[-1]) + 1
    yield batch


def grams_of(normalized: list[str]) -> dict[str, Grams]:
    """By kind: words and pairs of words, runs of characters within a word, and codes (words with a digit)."""
    points, rows = _characters(normalized)
    words, has_digit = _words(points, rows)
    adjacent = words.rows[:-1] == words.rows[1:]
    pairs = Grams(words.rows[1:][adjacent], (words.hashes[:-1] * _BASE + words.hashes[1:])[adjacent])
    return {
        "words": _joined([words, pairs]),
        "characters": _joined(_character_runs(points, rows)),
        "codes": _joined([Grams(words.rows[has_digit], words.hashes[has_digit])]),
    }


def _joined(found: list[Grams]) -> Grams:
    rows, hashes = map(np.concatenate, zip(*found, strict=True))
    return Grams(rows, mix(hashes).astype(np.uint32))


def _characters(texts: list[str]) -> tuple[Array, Array]:
    """(code points, rows): each text between spaces, with one space between words and no punctuation."""
    joined = "".join(f" {text} " for text in texts)
    points = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) + 2 for text in texts])
    is_letter = np.bincount(points) > 0
    distinct = np.flatnonzero(is_letter)
    is_letter[distinct] = [_is_letter(chr(point)) for point in distinct.tolist()]
    letter = is_letter[points]
    after_letter = np.roll(letter, 1)
    joins = np.isin(points, _JOINERS) & after_letter & np.roll(letter, -1)  # KX-TG10 is KXTG10
    opens_text = np.diff(rows, prepend=-1) > 0
    wanted = ~joins & (letter | after_letter | opens_text)
    return np.where(letter, points, _SPACE)[wanted].astype(np.uint64), rows[wanted]


def _is_letter(character: str) -> bool:
    """By category and not by \\w, which would split words at the vowel signs of Indic scripts."""
    category = unicodedata.category(character)
    return category[0] in "LMN" or category in ("So", "Sc") or character in MARKS


def _character_runs(points: Array, rows: Array) -> list[Grams]:
    """A run may begin or end with the space around its word."""
    letter = points != _SPACE
    hashes = points[:-1] * _BASE + points[1:]
    within = letter[:-1] | letter[1:]
    runs = [Grams(rows[:-1][within], hashes[within])]
    for size in range(3, _LONGEST_GRAM + 1):
        hashes = hashes[:-1] * _BASE + points[size - 1 :]
        within = within[:-1] & letter[size - 2 : -1]
        runs.append(Grams(rows[: len(within)][within], hashes[within]))
    return runs


def _words(points: Array, rows: Array) -> tuple[Grams, Array]:
    """(the words, whether each has a digit). In a script written without spaces, each character is a word."""
    letter = points != _SPACE
    alone = (points >= _FIRST_IDEOGRAPH) & ((points < _FIRST_HANGUL) | (points > 0xFFFF))
    opens_word = (~np.roll(letter, 1) | alone | np.roll(alone, 1))[letter]
    starts = np.flatnonzero(opens_word)
    letters = points[letter]
    offsets = np.arange(len(letters)) - starts[np.cumsum(opens_word) - 1]
    hashes = np.add.reduceat(mix(letters + (offsets.astype(np.uint64) << np.uint64(32))), starts)
    has_digit = np.logical_or.reduceat((letters >= ord("0")) & (letters <= ord("9")), starts)
    return Grams(rows[letter][starts], hashes), has_digit
