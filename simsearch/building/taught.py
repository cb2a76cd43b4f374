"""What has changed since a model was trained: its items, and the judgements that no longer stand."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash

from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array
from simsearch.storage.judgements import row_keys
from simsearch.storage.state import State
from simsearch.tables.pairs import IdPairs

_SAMPLED_ITEMS = 400  # these give the share that has changed to within about 0.04


def taught_with(trained: Trained, feedback: Sequence[IdPairs], events: int) -> Trained:
    experience = replace(trained.experience, events=events)
    return replace(trained, judgements=_fingerprints(trained, feedback), experience=experience)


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


def has_labels(state: State) -> bool:
    if state.trained.label_kind.numeric:  # its values are too many to list
        return state.live > 0
    return len(state.live_classes) > 0


def changes_to_items(state: State) -> list[str]:
    from simsearch.training import fingerprints

    trained = state.trained
    experience = trained.experience
    if trained.ranker.own_vectors is not None:  # new items are placed by their columns, so only events teach more
        return []
    if not has_labels(state):  # growth alone sets off a refit, except after a rollback or under an earlier release
        is_stale = not trained.refits and state.live > experience.items
        return experience.resized(state.live, share=1) if is_stale else []
    reasons = []
    if trained.options.task is None and any(isinstance(label, tuple) for label in state.classes[state.live_classes]):
        reasons = ["there are lists of labels, which vote as one class each until a retrain makes them tags"]
    elif not trained.label_kind.numeric:
        reasons = experience.new_labels(state.classes, state.class_sizes)
    some = state.sample(_SAMPLED_ITEMS)
    labelled = fingerprints.of_labelled(state.table(some), trained.split_columns, state.labels(some))
    return reasons + (experience.resized(state.live) or experience.changed_items(labelled))
