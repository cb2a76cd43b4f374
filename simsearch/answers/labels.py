"""A label as it is stored: a class, a tuple of tags, a number, or None."""

import json
from collections.abc import Hashable, Iterable

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array


def tags_in(label: Hashable | list[Hashable]) -> tuple[Hashable, ...]:
    if label is None:
        return ()
    if isinstance(label, tuple | list):
        return tuple(dict.fromkeys(label))
    return (label,)


def distinct_tags(labels: Iterable[Hashable]) -> list[Hashable]:
    return list(dict.fromkeys(tag for label in labels for tag in tags_in(label)))


def label_key(label: Hashable) -> str:
    """A label as the key of a JSON object."""
    if isinstance(label, tuple):
        return "|".join(map(label_key, label))
    return label if isinstance(label, str) else json.dumps(label)


def exact_matches(labels: Array, truth: Array) -> Array:
    """Marks the labels that equal the true one. Tags match in any order."""
    return np.array([set(tags_in(one)) == set(tags_in(other)) for one, other in zip(labels, truth, strict=True)], bool)


def as_values(labels: Array) -> Array:
    try:
        return labels.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise SimsearchError(f"The label is a quantity, but one is no number ({error}). Correct that row.") from None
