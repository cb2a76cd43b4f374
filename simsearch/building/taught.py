"""The judgements that a model was trained with, so that it is known when one of them no longer stands."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import xxhash

from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array
from simsearch.storage.judgements import row_keys
from simsearch.storage.state import Feedback


def taught_with(trained: Trained, feedback: Sequence[Feedback]) -> Trained:
    return replace(trained, judgements=_fingerprints(trained, feedback))


def withdrawn(trained: Trained, feedback: Sequence[Feedback]) -> int:
    """How many of the model's judgements have been withdrawn or reversed."""
    if trained.judgements is None:  # a model from before stored format 3 knows only how many it had
        had = trained.experience.pairs if trained.experience else 0
        return max(had - sum(len(each.second) for each in feedback), 0)
    if not len(trained.judgements):
        return 0
    return int(np.count_nonzero(~np.isin(trained.judgements, _fingerprints(trained, feedback))))


def _fingerprints(trained: Trained, feedback: Sequence[Feedback]) -> Array:
    keys = (key for pairs in feedback for key in _keys(pairs, trained.ranker.schema.features))
    return np.fromiter((xxhash.xxh3_64_intdigest(ascii(key).encode()) for key in keys), np.uint64)


def _keys(pairs: Feedback, features: tuple[str, ...]) -> Iterator[Hashable]:
    rows = None if pairs.queries is None else row_keys(pairs.queries, features)
    for first, second, similar in zip(pairs.first.tolist(), pairs.second.tolist(), pairs.similar.tolist(), strict=True):
        sides = sorted([first, second]) if rows is None else [rows[first], second]
        yield (*sides, similar)
