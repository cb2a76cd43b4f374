"""Decision trees as arrays, evaluated all at once without walking them (QuickScorer: Lucchese et al., 2015).

A tree's leaves are numbered from left to right, one bit each. A split that sends a row to the right rules out the
leaves on its left. Once every split has been tested, the row's leaf is the first that is not ruled out.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, blocks

MOST_LEAVES = 32
_CELLS_AT_ONCE = 1 << 17  # splits times rows: they stay in cache


def pack(trees: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
    """Arrays from LightGBM's nested nodes. Smaller trees are padded with splits that rule out nothing."""
    walked = [_walk(tree) for tree in trees]
    most = max(2, *(len(values) for _, values in walked))
    shape = (most - 1, len(trees))
    features = np.zeros(shape, np.int32)
    thresholds = np.zeros(shape)
    masks = np.zeros(shape, np.min_scalar_type(2**most - 1))
    leaves = np.zeros((len(trees), most), np.float32)
    for number, (splits, values) in enumerate(walked):
        leaves[number, : len(values)] = values
        for slot, (feature, threshold, mask) in enumerate(splits):
            features[slot, number] = feature
            thresholds[slot, number] = threshold
            masks[slot, number] = mask
    return {"features": features, "thresholds": _rounded_down(thresholds), "masks": masks, "leaves": leaves}


def _walk(root: Mapping[str, Any]) -> tuple[list[tuple[int, float, int]], list[float]]:
    """(each split's feature, threshold and mask of the leaves on its left; each leaf's value)."""
    splits = []
    values: list[float] = []

    def visit(node: Mapping[str, Any]) -> None:
        if "leaf_value" in node:
            values.append(node["leaf_value"])
            return
        first = len(values)
        visit(node["left_child"])
        splits.append((node["split_feature"], node["threshold"], 2 ** len(values) - 2**first))
        visit(node["right_child"])

    visit(root)
    return splits, values


def _rounded_down(thresholds: Array) -> Array:
    """As float32, such that every float32 value stays on its side."""
    with np.errstate(over="ignore"):
        narrow = thresholds.astype(np.float32)
    return np.where(narrow > thresholds, np.nextafter(narrow, np.float32(-np.inf)), narrow)


def leaf_values(rows: Array, trees: Mapping[str, Array]) -> Array:
    """Each tree's value for each row, of shape (rows, trees)."""
    columns = np.ascontiguousarray(rows.T, np.float32)
    slots, count = trees["features"].shape
    leaves = trees["leaves"]
    starts = np.arange(0, leaves.size, leaves.shape[1])[:, None]
    values = np.empty((count, len(rows)), np.float32)
    for block in blocks(count, _CELLS_AT_ONCE // max(slots * len(rows), 1)):
        goes_right = columns.take(trees["features"][:, block], axis=0) > trees["thresholds"][:, block, None]
        ruled_out = np.bitwise_or.reduce(goes_right * trees["masks"][:, block, None], axis=0)
        first_left = np.bitwise_count(ruled_out & ~(ruled_out + 1))  # counts the trailing ones
        values[block] = leaves.take(starts[block] + first_left)
    return values.T
