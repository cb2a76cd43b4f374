"""TF-IDF over hashed n-grams and tokens. Stored models depend on these constants."""

import itertools
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xxhash

from simsearch.encoders.text import grams
from simsearch.encoders.text.grams import Grams
from simsearch.encoders.text.spelling import folded
from simsearch.numeric.arrays import Array, Features, concatenate, factorize

_MOST_GRAMS = 100_000
_SPARE_BUCKETS = 4096  # shared by grams outside the vocabulary, so that new words still match each other
_WEIGHTS = {"words": 0.7, "characters": 1.0, "codes": 0.35}
_VERBATIM_BUCKETS = 1024  # a text falls in two, so another shares both once in a million times
_VERBATIM_WEIGHT = 0.01  # enough to put the identical text first, and too little to reorder any others


class _Entries(NamedTuple):
    """The cells of a sparse matrix that are not zero."""

    rows: Array
    columns: Array
    values: Array


@dataclass(frozen=True)
class Ngrams:
    """Text as TF-IDF of words (1 to 2), characters (2 to 5) and codes (words with a digit), compared by cosine."""

    accepts = "text"
    unit = True
    _verbatim_width = 2 * _VERBATIM_BUCKETS

    def fit(self, values: Array) -> dict[str, Any]:
        seen: dict[str, list[Array]] = {kind: [] for kind in _WEIGHTS}
        for batch in grams.batches(values):
            for kind, found in self._grams(batch).items():
                seen[kind].append(_count(found).columns)
        state: dict[str, Any] = {kind: _vocabulary(hashes, len(values)) for kind, hashes in seen.items()}
        return state | {"version": grams.VERSION}

    def sections(self, state: Mapping[str, Any]) -> list[int]:
        """The verbatim features are too slight to be weighed on their own, so they go with the codes."""
        widths = [len(state[kind]["idf"]) for kind in _WEIGHTS]
        widths[-1] += self._verbatim_width
        return widths

    def encode(self, values: Array, state: Mapping[str, Any]) -> Features:
        distinct, codes = factorize(values)  # an explanation repeats the query's text in many rows
        encoded = concatenate([self._encode_batch(batch, state) for batch in grams.batches(distinct)])
        return encoded if len(distinct) == len(values) else encoded[codes]

    def vocabulary(self, state: Mapping[str, Any]) -> list[slice]:
        """The features that stand for grams of the fitted texts."""
        starts = itertools.accumulate(self.sections(state), initial=0)
        return [slice(start, start + len(state[kind]["hashes"])) for kind, start in zip(_WEIGHTS, starts, strict=False)]

    def _grams(self, texts: list[str]) -> dict[str, Grams]:
        return grams.grams_of([grams.with_marks(folded(text)) for text in texts])

    def _encode_batch(self, texts: list[str], state: Mapping[str, Any]) -> Features:
        parts = []
        start = 0
        for kind, found in self._grams(texts).items():
            rows, columns, values = _tf_idf(found, state[kind])
            parts.append(_Entries(rows, columns + start, values * _WEIGHTS[kind]))
            start += len(state[kind]["idf"])
        if self._verbatim_width:
            parts.append(_verbatim(texts, start))
        entries = _Entries(*map(np.concatenate, zip(*parts, strict=True)))
        return _unit_matrix(entries, (len(texts), sum(self.sections(state))))


@dataclass(frozen=True)
class Tokens:
    """A list of tokens as TF-IDF, compared by cosine."""

    accepts = "tokens"
    unit = True

    def fit(self, values: Array) -> dict[str, Any]:
        return _vocabulary([_count(_hash_tokens(values)).columns], len(values))

    def encode(self, values: Array, state: Mapping[str, Any]) -> Features:
        return _unit_matrix(_tf_idf(_hash_tokens(values), state), (len(values), len(state["idf"])))

    def vocabulary(self, state: Mapping[str, Any]) -> list[slice]:
        return [slice(len(state["hashes"]))]


def _hash_tokens(lists: Array) -> Grams:
    rows = np.repeat(np.arange(len(lists)), [len(tokens or ()) for tokens in lists])
    hashes = (zlib.crc32(token.encode(errors="replace")) for tokens in lists for token in tokens or ())
    return Grams(rows, np.fromiter(hashes, np.uint32, len(rows)))


def _verbatim(texts: list[str], start: int) -> _Entries:
    """Two features from each text as it was written, which tell apart texts that have the same n-grams."""
    written = [text.strip().encode(errors="replace") for text in texts]
    rows = np.flatnonzero([len(text) for text in written])
    hashes = np.fromiter(map(xxhash.xxh32_intdigest, filter(None, written)), np.int64, len(rows))
    first = hashes % _VERBATIM_BUCKETS
    second = hashes // _VERBATIM_BUCKETS % _VERBATIM_BUCKETS + _VERBATIM_BUCKETS
    columns = start + np.concatenate([first, second])
    return _Entries(np.tile(rows, 2), columns, np.full(len(columns), _VERBATIM_WEIGHT, np.float32))


def _count(found: Grams) -> _Entries:
    """How often each row has each hash."""
    keys, counts = np.unique((found.rows.astype(np.int64) << 32) | found.hashes, return_counts=True)
    return _Entries(keys >> 32, keys.astype(np.uint32), counts)


def _vocabulary(hashes: list[Array], documents: int) -> dict[str, Any]:
    known, frequencies = np.unique(np.concatenate(hashes), return_counts=True)
    commonest = np.sort(np.argsort(-frequencies, kind="stable")[:_MOST_GRAMS])
    frequencies = np.concatenate([frequencies[commonest], np.ones(_SPARE_BUCKETS)])
    idf = np.log((1 + documents) / (1 + frequencies)) + 1
    return {"hashes": known[commonest], "idf": idf.astype(np.float32)}


def _tf_idf(found: Grams, vocabulary: Mapping[str, Any]) -> _Entries:
    """Unit rows of (1 + log tf) · idf."""
    rows, hashes, counts = _count(found)
    known = vocabulary["hashes"]
    columns = (len(known) + hashes % _SPARE_BUCKETS).astype(np.int64)
    if len(known):
        places = np.searchsorted(known, hashes)
        columns = np.where(known.take(places, mode="clip") == hashes, places, columns)
    values = (1 + np.log(counts, dtype=np.float32)) * vocabulary["idf"][columns]
    return _unit_rows(_merge_spare(_Entries(rows, columns, values), len(known)))


def _merge_spare(entries: _Entries, first_spare: int) -> _Entries:
    """Add up the grams of a row that fell in the same spare bucket."""
    rows, columns, values = entries
    spare = columns >= first_spare
    if np.count_nonzero(spare) < 2:
        return entries
    keys, places = np.unique((rows[spare] << 32) | columns[spare], return_inverse=True)
    sums = np.bincount(places, values[spare]).astype(np.float32)
    return _Entries(
        np.concatenate([rows[~spare], keys >> 32]),
        np.concatenate([columns[~spare], keys & 0xFFFFFFFF]),
        np.concatenate([values[~spare], sums]),
    )


def _unit_rows(entries: _Entries) -> _Entries:
    lengths = np.sqrt(np.bincount(entries.rows, entries.values**2)).astype(np.float32)
    return entries._replace(values=entries.values / lengths[entries.rows])


def _unit_matrix(entries: _Entries, shape: tuple[int, int]) -> Features:
    from scipy import sparse

    rows, columns, values = _unit_rows(entries)
    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape)
