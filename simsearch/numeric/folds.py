"""K-fold cross-validation that honours groups and time."""

from typing import Literal, NamedTuple

import numpy as np

from simsearch.numeric.arrays import Array


class FoldMasks(NamedTuple):
    train: Array
    test: Array


def k_fold(
    keys: Array, count: int, by: Literal["modulo", "rank", "time"] = "modulo", among: Array | None = None
) -> list[FoldMasks]:
    """Cut rows into `count` folds, of which some may be empty. Rows with equal keys, such as a group's, share a fold.

    by="modulo": keys are whole numbers, and the fold is key % count.
    by="rank": the folds are ranges of the keys, of about equal size, from the lowest up.
    by="time": the same from the latest down, and a fold trains only on earlier rows (forward chaining).

    `among` marks the rows to cut. The others train in every fold.
    """
    if among is None:
        among = np.ones(len(keys), bool)
    if by == "modulo":
        numbers = keys % count
    else:
        ordered = np.sort(keys[among])
        numbers = np.searchsorted(ordered, keys) * count // max(len(ordered), 1)
    if by == "time":
        return [FoldMasks(~among | (numbers < fold), among & (numbers == fold)) for fold in reversed(range(count))]
    return [FoldMasks(~among | (numbers != fold), among & (numbers == fold)) for fold in range(count)]


def shuffled_keys(groups: Array, seed: int) -> Array:
    """Number the groups in random order, from 0, and give each row its group's number."""
    distinct, codes = np.unique(groups, return_inverse=True)
    return np.asarray(np.random.default_rng(seed).permutation(len(distinct))[codes])
