"""What every answer is made from: some queries' nearest labelled items."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from simsearch.answers.labels import as_values
from simsearch.numeric.arrays import Array, blocks

_RIDGE = 0.05  # as a share of the neighbours' mean squared distance from their centre
_MAX_CELLS = 4_000_000  # of the (queries, neighbours, dimensions) array that is held at once


@dataclass(frozen=True, eq=False)
class Neighborhoods:
    scores: Array
    """Of shape (queries, neighbours), nearest first."""
    codes: Array
    """Of the same shape: each neighbour's label, as a position in `labels`."""
    labels: Array
    sizes: Array
    """How many items have each of `labels`."""
    local_weights: Array | None = None
    """Only tags need these. See `local_linear_weights`."""
    imputed: "Imputed | None" = None
    novelty: Array | float = 0.0
    """Of each query. See `NoveltyDetector.novelty`."""

    @classmethod
    def joined(cls, parts: Sequence["Neighborhoods"]) -> "Neighborhoods":
        """All the parts' queries, as deep as the shallowest goes. Their scores must be on one scale."""
        depth = min(part.scores.shape[1] for part in parts)

        def stacked(arrays: Iterable[Any]) -> Array:
            return np.concatenate([array[:, :depth] for array in arrays])

        scores = stacked(part.scores for part in parts)
        codes = stacked(part.codes for part in parts)
        sizes = np.max([part.sizes for part in parts], axis=0)
        weights = None if parts[0].local_weights is None else stacked(part.local_weights for part in parts)
        return cls(scores, codes, parts[0].labels, sizes, weights)

    def take(self, queries: Array) -> "Neighborhoods":
        taken = replace(self, scores=self.scores[queries], codes=self.codes[queries])
        if self.local_weights is None:
            return taken
        return replace(taken, local_weights=self.local_weights[queries])

    @functools.cached_property
    def values(self) -> Array:
        """The neighbours' labels, where those are quantities."""
        return as_values(self.labels[self.codes])


class Imputed(NamedTuple):
    """The queries that left cells empty, and the neighbours of their completions. See `search/imputation.py`."""

    rows: Array
    neighbors: Neighborhoods
    """Each query's completions follow one another."""

    @property
    def completions(self) -> int:
        """How many each query has."""
        return len(self.neighbors.codes) // len(self.rows)


class HeldOut(NamedTuple):
    """Labelled rows, with their neighbours under a model that never saw them."""

    neighbors: Neighborhoods
    truth: Array
    groups: Array | None


def local_linear_weights(queries: Array, items: Array, hits: Array) -> Array:
    """For each query, weights on its hits that add up to 1, and under which their vectors best add up to its own.

    This is the step of locally linear embedding (Roweis and Saul, 2000). A mean of the neighbours cannot reach a mix
    of tags that none of them has, and these weights, some of them negative, can. `hits` holds row numbers of `items`.
    """
    count = hits.shape[1]
    weights = np.empty(hits.shape)
    for block in blocks(len(hits), _MAX_CELLS // (count * max(items.shape[1], count))):
        around = items[hits[block]].astype(np.float32)
        centre = around.mean(axis=1, keepdims=True)
        around -= centre
        gram = (around @ around.transpose(0, 2, 1)).astype(np.float64)
        spread = np.trace(gram, axis1=1, axis2=2) / count
        gram += np.where(spread > 0, _RIDGE * spread, 1)[:, None, None] * np.eye(count)
        offsets = around @ (queries[block, None] - centre).transpose(0, 2, 1)
        weights[block] = 1 / count + np.linalg.solve(gram, offsets)[:, :, 0]
    return weights
