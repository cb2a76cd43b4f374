"""The measures of a ranking and of a confidence. Those of the answers themselves are with each label kind."""

import numpy as np

from simsearch.answers.kind import Figures
from simsearch.numeric.arrays import Array

_BINS = 10
_COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.5)

Terms = dict[str, Array]
"""By name, the measures that are means, with a value for each query or pair."""


def retrieval(relevant: Array, totals: Array, k: int) -> Terms:
    """`totals` counts each query's relevant items. Average precision divides by that, or by k if that is less."""
    relevant = relevant[:, :k]
    hits = relevant.shape[1]
    totals = totals.clip(min=1)
    precisions = relevant.cumsum(axis=1) / np.arange(1, hits + 1)
    return {
        f"precision@{k}": relevant.mean(axis=1),
        f"recall@{k}": relevant.sum(axis=1) / totals,
        f"map@{k}": (precisions * relevant).sum(axis=1) / np.minimum(totals, hits),
    }


def means(terms: Terms) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in terms.items()}


def first_match(relevant: Array, k: int) -> Terms:
    """How soon each query's first match comes."""
    reciprocals = reciprocal_ranks(relevant, k)
    return {
        "hit@1": reciprocals == 1,
        f"hit@{k}": reciprocals > 0,
        f"mrr@{k}": reciprocals,
    }


def reciprocal_ranks(relevant: Array, k: int) -> Array:
    """1 / the rank of each query's first match, or 0 if none is among its first k hits."""
    relevant = relevant[:, :k]
    return np.asarray((relevant / np.arange(1, relevant.shape[1] + 1)).max(axis=1, initial=0))


def confidence_figures(confidence: Array, right: Array) -> Figures:
    return {
        "calibration_error": calibration_error(confidence, right),
        "reliability": reliability(confidence, right),
        "coverage": coverage(confidence, right),
    }


def reliability(confidence: Array, right: Array) -> list[dict[str, float]]:
    """Mean confidence against accuracy, in ten bins of equal width. Empty ones are left out."""
    numbers = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    bins = []
    for number in np.unique(numbers):
        rows = np.flatnonzero(numbers == number)
        mean = float(confidence[rows].mean())
        bins.append({"confidence": mean, "accuracy": float(right[rows].mean()), "count": len(rows)})
    return bins


def calibration_error(confidence: Array, right: Array) -> float:
    """The expected calibration error (ECE)."""
    bins = reliability(confidence, right)
    return sum(each["count"] * abs(each["confidence"] - each["accuracy"]) for each in bins) / len(right)


def coverage(confidence: Array, right: Array) -> list[dict[str, float]]:
    """The accuracy among the most confident share of the queries, and the least confidence among them."""
    order = np.argsort(-confidence, kind="stable")
    points = []
    for share in _COVERAGES:
        rows = order[: max(1, round(share * len(order)))]
        least = float(confidence[rows[-1]])
        points.append({"coverage": share, "accuracy": float(right[rows].mean()), "confidence": least})
    return points
