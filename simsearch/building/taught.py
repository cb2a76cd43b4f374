"""The judgements that a model was trained with, so that it is known when one of them no longer stands."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash

from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array
from simsearch.storage.judgements import row_keys
from simsearch.tables.pairs import IdPairs


def taught_with(trained: Trained, feedback: Sequence[IdPairs]) -> Trained:
    return replace(trained, judgements=_fingerprints(trained, feedback))


def withdrawn(trained: Trained, feedback: Sequence[IdPairs]) -> int:
    """How many of the model's judgements have been withdrawn or reversed."""
    if not len(trained.judgements):  # without fingerprints, only a fall in their number shows
        return max(trained.experience.pairs - sum(map(len, feedback)), 0)
    return int(np.count_nonzero(~np.isin(trained.judgements, _fingerprints(trained, feedback))))


def _fingerprints(trained: Trained, feedback: Sequence[IdPairs]) -> Array:
    keys = (key for pairs in feedback for key in _keys(pairs, trained.ranker.schema.features))
    return np.fromiter((xxhash.xxh3_64_intdigest(ascii(key).encode()) for key in keys), np.uint64)


def _keys(pairs: IdPairs, features: tuple[str, ...]) -> Iterator[Hashable]:
    seconds = pairs.second.tolist()
    sides: Iterator[list[Any]]
    if pairs.queries is None:
        sides = map(sorted, zip(pairs.first.tolist(), seconds, strict=True))
    else:
        rows = row_keys(pairs.queries, features)
        sides = ([rows[row], second] for row, second in zip(pairs.query_rows, seconds, strict=True))
    return ((*pair, similar) for pair, similar in zip(sides, pairs.similar.tolist(), strict=True))
