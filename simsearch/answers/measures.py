"""The measures that `evaluate` reports. Each is a function of answers and true labels alone."""

from collections import Counter
from typing import TypedDict

import numpy as np

from simsearch.answers.estimate import Estimates
from simsearch.answers.tags import label_key, tags_in
from simsearch.errors import listed, warn
from simsearch.numeric.arrays import Array, factorize

_BINS = 10
_COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.5)
_RARE = 1 / 3  # of the size of the average row's class
_FEWEST_TO_JUDGE_A_CLASS = 4

Terms = dict[str, Array]
"""By name, the measures that are means, with a value for each query or pair."""


class Bin(TypedDict):
    confidence: float
    accuracy: float
    count: int


class Coverage(TypedDict):
    coverage: float
    accuracy: float
    confidence: float


class ClassFigures(TypedDict):
    accuracy: float
    balanced_accuracy: float
    class_recall: dict[str, float]


class TagFigures(TypedDict):
    micro_f1: float
    macro_f1: float
    exact_match: float
    accuracy: float
    """The same as `exact_match`."""
    tag_f1: dict[str, float]


class QuantityFigures(TypedDict):
    rmse: float
    mae: float
    r2: float
    interval_coverage: float
    interval_width: float


class ConfidenceFigures(TypedDict):
    calibration_error: float
    reliability: list[Bin]
    coverage: list[Coverage]


def exactly_right(answers: Array, truth: Array) -> Array:
    """Marks the answers that are the true label. Of several labels, all must be there, in any order."""
    sets = (tuple(answer) if isinstance(answer, list) else answer for answer in answers)
    return np.array([set(tags_in(one)) == set(tags_in(other)) for one, other in zip(sets, truth, strict=True)], bool)


def class_figures(answers: Array, truth: Array) -> ClassFigures:
    right = exactly_right(answers, truth)
    classes, _, recalls = _recalls(right, truth)
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(recalls.mean()),
        "class_recall": dict(sorted(zip(map(label_key, classes), recalls.tolist(), strict=True))),
    }


def warn_of_missed_classes(answers: Array, truth: Array) -> None:
    """Accuracy and precision hardly move when a rare class is missed."""
    classes, sizes, recalls = _recalls(exactly_right(answers, truth), truth)
    usual_size = np.average(sizes, weights=sizes)
    rare = (sizes <= _RARE * usual_size) & (sizes >= _FEWEST_TO_JUDGE_A_CLASS)
    missed = np.flatnonzero(rare & (recalls < 0.5))
    if not len(missed):
        return
    found = [f"{classes[code]!r} ({recalls[code]:.0%} of {sizes[code]:,} found)" for code in missed]
    warn(
        f"The classes are uneven, and a rare class is mostly missed: {listed(found, 3)}. Balanced accuracy is "
        f"{recalls.mean():.3f}. Add items of it, or act on its entry in `probabilities` before that reaches a half."
    )


def _recalls(right: Array, truth: Array) -> tuple[Array, Array, Array]:
    """(the true classes, their sizes, the share of each that was answered rightly)."""
    classes, codes = factorize(truth)
    sizes = np.bincount(codes)
    return classes, sizes, np.bincount(codes, right) / sizes


def tag_figures(answers: Array, truth: Array) -> TagFigures:
    """Macro F1 is the mean over the tags that are either true of some row or given to one."""
    given = Counter(tag for answer in answers for tag in answer)
    true = Counter(tag for label in truth for tag in tags_in(label))
    both = Counter(tag for answer, label in zip(answers, truth, strict=True) for tag in tags_in(label) if tag in answer)
    f1 = {label_key(tag): 2 * both[tag] / count for tag, count in (given + true).items()}
    exact = float(exactly_right(answers, truth).mean())
    return {
        "micro_f1": 2 * both.total() / (given.total() + true.total()) if f1 else 1.0,
        "macro_f1": sum(f1.values()) / len(f1) if f1 else 1.0,
        "exact_match": exact,
        "accuracy": exact,
        "tag_f1": dict(sorted(f1.items())),
    }


def quantity_figures(estimates: Estimates, truth: Array) -> QuantityFigures:
    errors = estimates.values - truth
    squared = float(np.square(errors).mean())
    variance = float(truth.var())
    return {
        "rmse": squared**0.5,
        "mae": float(np.abs(errors).mean()),
        "r2": 1 - squared / variance if variance else float(squared == 0),
        "interval_coverage": float(((estimates.low <= truth) & (truth <= estimates.high)).mean()),
        "interval_width": float((estimates.high - estimates.low).mean()),
    }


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


def confidence_figures(confidence: Array, right: Array) -> ConfidenceFigures:
    return {
        "calibration_error": calibration_error(confidence, right),
        "reliability": reliability(confidence, right),
        "coverage": coverage(confidence, right),
    }


def reliability(confidence: Array, right: Array) -> list[Bin]:
    """Mean confidence against accuracy, in ten bins of equal width. Empty ones are left out."""
    numbers = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    bins: list[Bin] = []
    for number in np.unique(numbers):
        rows = np.flatnonzero(numbers == number)
        bins.append(Bin(confidence=float(confidence[rows].mean()), accuracy=float(right[rows].mean()), count=len(rows)))
    return bins


def calibration_error(confidence: Array, right: Array) -> float:
    bins = reliability(confidence, right)
    return sum(each["count"] * abs(each["confidence"] - each["accuracy"]) for each in bins) / len(right)


def coverage(confidence: Array, right: Array) -> list[Coverage]:
    """The accuracy among the most confident share of the queries, and the least confidence among them."""
    order = np.argsort(-confidence, kind="stable")
    points: list[Coverage] = []
    for share in _COVERAGES:
        rows = order[: max(1, round(share * len(order)))]
        least = float(confidence[rows[-1]])
        points.append(Coverage(coverage=share, accuracy=float(right[rows].mean()), confidence=least))
    return points
