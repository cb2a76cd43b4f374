"""TF-IDF over hashed n-grams, in any script, with whole batches hashed at once in NumPy.

Stored models depend on these hashes: a change to them is a change of format.
"""

import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.arrays import Array, Features, concatenate, mix

Grams = tuple[Array, Array]
"""(row, 32-bit hash) of each occurrence."""

_MOST_GRAMS = 100_000
_SPARE_BUCKETS = 4096  # shared by grams outside the vocabulary, so that new words still match each other
_BATCH_CHARACTERS = 400_000
_BASE = np.uint64(0x9E3779B97F4A7C15)
_SPACE = ord(" ")
_JOINERS = [ord(character) for character in "-/.'’_"]
_FIRST_IDEOGRAPH, _FIRST_HANGUL = 0x2E80, 0xAC00
_WEIGHTS = {"words": 0.7, "characters": 1.0, "codes": 0.35}


@dataclass(frozen=True)
class Ngrams:
    """Text as TF-IDF of words (1 to 2), characters (2 to 5) and codes (words with a digit), compared by cosine."""

    accepts = "text"
    unit = True

    def fit(self, values: Array) -> dict[str, Any]:
        seen: dict[str, list[Array]] = {kind: [] for kind in _WEIGHTS}
        for batch in _batches(values):
            for kind, grams in _grams(batch).items():
                seen[kind].append(_count(*grams)[1])
        state: dict[str, Any] = {kind: _vocabulary(hashes, len(values)) for kind, hashes in seen.items()}
        return state | {"sections": {kind: len(state[kind]["idf"]) for kind in _WEIGHTS}}

    def encode(self, values: Array, state: Mapping[str, Any]) -> Features:
        from scipy import sparse

        encoded = []
        for batch in _batches(values):
            kinds = [_weigh(grams, state[kind], len(batch)) * _WEIGHTS[kind] for kind, grams in _grams(batch).items()]
            encoded.append(_unit_rows(sparse.hstack(kinds, format="csr")))
        return concatenate(encoded)


@dataclass(frozen=True)
class Tokens:
    """A list of tokens as TF-IDF, compared by cosine."""

    accepts = "tokens"
    unit = True

    def fit(self, values: Array) -> dict[str, Any]:
        return _vocabulary([_count(*_hash_tokens(values))[1]], len(values))

    def encode(self, values: Array, state: Mapping[str, Any]) -> Features:
        return _weigh(_hash_tokens(values), state, len(values))


def _hash_tokens(lists: Array) -> Grams:
    rows = np.repeat(np.arange(len(lists)), [len(tokens or ()) for tokens in lists])
    hashes = (zlib.crc32(token.encode(errors="replace")) for tokens in lists for token in tokens or ())
    return rows, np.fromiter(hashes, np.uint32, len(rows))


def _batches(texts: Iterable[str | None]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(unicodedata.normalize("NFKC", text or "").casefold())
        size += len(batch[-1]) + 1
    yield batch


def _characters(texts: list[str]) -> tuple[Array, Array]:
    """(code points, rows): each text between spaces, with one space between words and no punctuation."""
    points = np.frombuffer("".join(f" {text} " for text in texts).encode("utf-32-le", "replace"), np.uint32)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) + 2 for text in texts])
    distinct, codes = np.unique(points, return_inverse=True)
    # By category and not by \w, which would split words at the vowel signs of Indic scripts.
    kinds = [unicodedata.category(chr(point)) for point in distinct.tolist()]
    letter = np.array([kind[0] in "LMN" or kind in ("So", "Sc") for kind in kinds], dtype=bool)[codes]
    inside = np.isin(points, _JOINERS) & np.roll(letter, 1) & np.roll(letter, -1)  # KX-TG10 is KXTG10
    keep = ~inside & (letter | np.roll(letter, 1) | (np.diff(rows, prepend=-1) > 0))
    return np.where(letter, points, _SPACE)[keep].astype(np.uint64), rows[keep]


def _grams(texts: list[str]) -> dict[str, Grams]:
    points, rows = _characters(texts)
    letter = points != _SPACE

    characters, rolling, within = [], points, np.ones(len(points), bool)
    for size in range(2, 6):
        rolling = rolling[:-1] * _BASE + points[size - 1 :]
        within = within[:-1] & (letter[size - 2 : -1] if size > 2 else letter[:-1] | letter[1:])
        characters.append((rows[: len(within)][within], rolling[within]))

    alone = (points >= _FIRST_IDEOGRAPH) & ((points < _FIRST_HANGUL) | (points > 0xFFFF))  # written without spaces
    first = (letter & (~np.roll(letter, 1) | alone | np.roll(alone, 1)))[letter]
    starts, letters = np.flatnonzero(first), points[letter]
    offsets = (np.arange(len(letters)) - starts[np.cumsum(first) - 1]).astype(np.uint64)
    words, word_rows = np.add.reduceat(mix(letters + (offsets << np.uint64(32))), starts), rows[letter][starts]
    coded = np.logical_or.reduceat((letters >= ord("0")) & (letters <= ord("9")), starts)
    adjacent = word_rows[:-1] == word_rows[1:]
    bigrams = (word_rows[1:][adjacent], (words[:-1] * _BASE + words[1:])[adjacent])

    kinds = {
        "words": [(word_rows, words), bigrams],
        "characters": characters,
        "codes": [(word_rows[coded], words[coded])],
    }
    return {
        kind: (np.concatenate([r for r, _ in found]), mix(np.concatenate([h for _, h in found])).astype(np.uint32))
        for kind, found in kinds.items()
    }


def _count(rows: Array, hashes: Array) -> tuple[Array, Array, Array]:
    """(row, hash, occurrences) of each distinct gram of each row."""
    keys, counts = np.unique((rows.astype(np.int64) << 32) | hashes, return_counts=True)
    return keys >> 32, keys.astype(np.uint32), counts


def _vocabulary(hashes: list[Array], documents: int) -> dict[str, Any]:
    known, frequencies = np.unique(np.concatenate(hashes), return_counts=True)
    kept = np.sort(np.argsort(-frequencies, kind="stable")[:_MOST_GRAMS])
    frequencies = np.concatenate([frequencies[kept], np.ones(_SPARE_BUCKETS)])
    return {"hashes": known[kept], "idf": (np.log((1 + documents) / (1 + frequencies)) + 1).astype(np.float32)}


def _weigh(grams: Grams, vocabulary: Mapping[str, Any], count: int) -> Features:
    """Unit rows of (1 + log tf) · idf."""
    from scipy import sparse

    rows, hashes, counts = _count(*grams)
    known, idf = vocabulary["hashes"], vocabulary["idf"]
    places = np.searchsorted(known, hashes)
    found = known.take(places, mode="clip") == hashes if len(known) else False
    columns = np.where(found, places, len(known) + hashes % _SPARE_BUCKETS).astype(np.int32)
    weights = (1 + np.log(counts, dtype=np.float32)) * idf[columns]
    return _unit_rows(sparse.csr_array((weights, (rows.astype(np.int32), columns)), (count, len(idf))))


def _unit_rows(matrix: Features) -> Features:
    sizes = np.diff(matrix.indptr)
    squares = np.bincount(np.repeat(np.arange(len(sizes)), sizes), matrix.data**2, len(sizes))
    matrix.data /= np.repeat(np.sqrt(squares), sizes).astype(np.float32)
    return matrix
