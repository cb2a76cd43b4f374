"""The figures that `evaluate` reports, from neighbours and the true labels."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.arrays import Array, factorize
from simsearch.evaluation.voting import Vote
from simsearch.learners.labels import Labels
from simsearch.learners.metric import LearnedMetric
from simsearch.tables import Table

_BINS = 10
_COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.5)


@dataclass(frozen=True, eq=False)
class Side:
    """One similarity's neighbours of each query: their scores, positions and label codes."""

    metric: LearnedMetric
    vote: Vote
    scores: Array
    positions: Array
    codes: Array
    class_sizes: Array

    @functools.cached_property
    def winners(self) -> Array:
        return self.vote.winners(self.scores, self.codes, sizes=self.class_sizes)

    @functools.cached_property
    def confidence(self) -> Array:
        return self.vote.confidence(self.scores, self.codes, self.winners)


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that an evaluation on labels saw."""

    queries: Table
    truth: Array
    classes: Array
    """The labels that codes stand for."""
    learned: Side
    baseline: Side
    k: int
    index_recall: float
    ids: Callable[[Array], Array]
    fields: Callable[[Array], list[dict[str, Any]]]
    held_out: bool = False
    """The queries are the rows that training held out. The vote was calibrated on them, so only ranking is unbiased."""

    @functools.cached_property
    def _labels(self) -> Labels:
        return Labels.of(np.concatenate([self.classes, self.truth]))

    def relevant(self, codes: Array) -> Array:
        """Whether each code, in a row for each query, shares a label with that query."""
        return self._labels.alike(len(self.classes) + np.arange(len(self.truth))[:, None], codes)

    def right(self, side: Side) -> Array:
        return self.relevant(side.winners[:, None])[:, 0]

    @functools.cached_property
    def _relevant_items(self) -> Array:
        """How many items share a label with each query."""
        _, first, same = np.unique(factorize(self.truth)[1], return_index=True, return_inverse=True)
        shared = self._labels.membership[len(self.classes) + first] @ self._labels.membership[: len(self.classes)].T
        return np.asarray((shared > 0) @ self.learned.class_sizes)[same]

    def figures(self, side: Side) -> dict[str, Any]:
        right, k = self.right(side), self.k
        found = retrieval(self.relevant(side.codes[:, :k]), self._relevant_items)
        return {
            "accuracy": float(right.mean()),
            f"precision@{k}": found[0],
            f"recall@{k}": found[1],
            f"map@{k}": found[2],
            "calibration_error": calibration_error(side.confidence, right),
            "reliability": reliability(side.confidence, right),
            "coverage": coverage(side.confidence, right),
        }

    def report(self) -> dict[str, Any]:
        sides = {"learned": self.figures(self.learned), "baseline": self.figures(self.baseline)}
        return {
            "queries": len(self.truth),
            "k": self.k,
            "held_out": self.held_out,
            **sides,
            "index_recall": self.index_recall,
        }


def retrieval(relevant: Array, totals: Array) -> tuple[float, float, float]:
    """Mean (precision, recall, average precision) at k. Average precision divides by min(k, relevant items)."""
    k, totals = relevant.shape[1], totals.clip(min=1)
    precisions = relevant.cumsum(axis=1) / np.arange(1, k + 1)
    average = (precisions * relevant).sum(axis=1) / np.minimum(totals, k)
    return float(relevant.mean()), float((relevant.sum(axis=1) / totals).mean()), float(average.mean())


def matching(relevant: Array, k: int) -> dict[str, float]:
    """How soon each query's first match comes."""
    relevant = relevant[:, :k]
    reciprocal = (relevant / np.arange(1, relevant.shape[1] + 1)).max(axis=1, initial=0)
    return {
        "hit@1": float((reciprocal == 1).mean()),
        f"hit@{k}": float((reciprocal > 0).mean()),
        f"mrr@{k}": float(reciprocal.mean()),
    }


def reliability(confidence: Array, right: Array) -> list[dict[str, float]]:
    """Mean confidence against accuracy, in ten bins of equal width; empty ones are left out."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    members = [bins == number for number in np.unique(bins)]
    return [
        {"confidence": float(confidence[m].mean()), "accuracy": float(right[m].mean()), "count": int(m.sum())}
        for m in members
    ]


def calibration_error(confidence: Array, right: Array) -> float:
    return sum(b["count"] * abs(b["confidence"] - b["accuracy"]) for b in reliability(confidence, right)) / len(right)


def coverage(confidence: Array, right: Array) -> list[dict[str, float]]:
    """The accuracy among the most confident share of the queries, and the least confidence among them."""
    order = np.argsort(-confidence, kind="stable")
    kept = [order[: max(1, round(share * len(order)))] for share in _COVERAGES]
    return [
        {"coverage": share, "accuracy": float(right[rows].mean()), "confidence": float(confidence[rows[-1]])}
        for share, rows in zip(_COVERAGES, kept, strict=True)
    ]
