"""A costly encoder's output, held in hidden columns of the table so that it travels and is stored with the rows."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import xxhash

from simsearch.numeric.arrays import Array, objects, unit
from simsearch.tables.table import HIDDEN


def is_costly(encoder: object) -> bool:
    """Whether an encoder or its class sets `costly = True`."""
    return bool(getattr(encoder, "costly", False))


def features_column(column: str) -> str:
    return HIDDEN + column


def passages_column(column: str) -> str:
    """Each cell holds the vectors of a long text's passages, or None."""
    return f"{HIDDEN}passages{HIDDEN}{column}"


def spans_column(column: str) -> str:
    """Each cell holds the (start, end) of those passages, or None."""
    return f"{HIDDEN}spans{HIDDEN}{column}"


def thumbnail_column(column: str) -> str:
    return f"{HIDDEN}thumbnail{HIDDEN}{column}"


def digest_column(column: str) -> str:
    """Each cell holds a hash of the file that a picture was encoded from, or 0."""
    return f"{HIDDEN}digest{HIDDEN}{column}"


def file_digests(sources: Array) -> Array:
    digests = np.zeros(len(sources), np.uint64)
    for row, source in enumerate(sources):
        if os.path.isfile(source or ""):  # noqa: PTH113  (pathlib's raises for a long data URL)
            with Path(source).open("rb") as file:
                digests[row] = int(hashlib.file_digest(file, xxhash.xxh3_64).hexdigest(), 16)
    return digests


def costly_names(column: str) -> tuple[str, ...]:
    """Every hidden column that may have been made from this one."""
    return (
        features_column(column),
        passages_column(column),
        spans_column(column),
        thumbnail_column(column),
        digest_column(column),
    )


def encode_by_passage(
    texts: Array, spans: Sequence[Sequence[tuple[int, int]]], encode: Callable[[Array], Array]
) -> tuple[Array, Array, Array]:
    """(each text's vector, its passages' vectors, their spans). The last two are None for a text without passages.

    A long text's own vector is the mean of its passages', by their lengths, so that all of it counts.
    """
    pieces: list[str | None] = []
    for text, own in zip(texts, spans, strict=True):
        pieces += [text[start:end] for start, end in own] or [text]
    vectors = encode(objects(pieces))
    counts = np.array([max(len(own), 1) for own in spans], np.int64)
    firsts = counts.cumsum() - counts
    features = vectors[firsts]
    passages = np.full(len(texts), None)
    bounds = np.full(len(texts), None)
    for row in np.flatnonzero([len(own) for own in spans]).tolist():
        passages[row] = vectors[firsts[row] : firsts[row] + counts[row]].astype(np.float32)
        bounds[row] = np.array(spans[row], np.int64)
        features[row] = unit(np.diff(bounds[row]).T @ passages[row])[0]
    return features, passages, bounds
