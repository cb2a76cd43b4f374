"""Using the labels to place landmarks, and to weigh the features that they are compared on."""

import numpy as np

from simsearch.numeric import parallel
from simsearch.numeric.algebra import group_means
from simsearch.numeric.arrays import Array, Features, blocks, dense, is_sparse, sample
from simsearch.protocols import Supervision
from simsearch.similarities.vectors import squared_lengths

_RARE_GRAM_ENERGY = 0.3  # added to each n-gram's, since a rare one has proved little
_LEAST_RELEVANCE = 1e-3
_FEWEST_ROWS_PER_CENTRE = 1.5
_FEWEST_CENTRES_PER_CLASS = 4
_SAMPLED_ROWS_PER_CENTRE = 12
_KMEANS_ROUNDS = 3
_NUMBER_WEIGHT = 0.3  # of a standardised number beside a text's cosines


def relevance(features: Features, membership: Features) -> Array:
    """The share of each feature's energy that lies between the classes, scaled to a mean of 1."""
    sums = membership.T @ features
    between = np.asarray((sums * sums).T @ (1 / membership.sum(axis=0, dtype=np.float64)))
    total = np.asarray((features * features).sum(axis=0))
    shares = between / (total + (_RARE_GRAM_ENERGY if is_sparse(features) else 1e-12))
    return np.asarray(shares / (shares.mean() or 1) + _LEAST_RELEVANCE)


def _means(features: Features, groups: Array) -> Features:

    return group_means(features, np.unique(groups, return_inverse=True)[1])


def class_means(features: Array, labels: Array, count: int, rng: np.random.Generator) -> Array | None:
    """At most `count` k-means centres, each within one class, or None where rows themselves do as well."""
    order = np.argsort(labels, kind="stable")
    classes = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    if len(features) < _FEWEST_ROWS_PER_CENTRE * count:
        return None
    if not 1 < len(classes) <= count / _FEWEST_CENTRES_PER_CLASS:
        return None
    centres = []
    for rows in classes:
        wanted = 1 + (count - len(classes)) * len(rows) // len(features)
        members = features[rows[sample(len(rows), _SAMPLED_ROWS_PER_CENTRE * wanted, rng)]]
        means = members[sample(len(members), wanted, rng)]
        for _ in range(_KMEANS_ROUNDS):
            closeness = members @ (2 * means.T) - squared_lengths(means)
            means = _means(members, closeness.argmax(axis=1))
        centres.append(means)
    return np.concatenate(centres)


def text_landmarks(
    features: Features, leading: int, labels: Array, supervision: Supervision, count: int, rng: np.random.Generator
) -> Features:
    """Landmarks that are each the mean of a few rows of one class, so that together they cover the whole vocabulary.

    Each of the `leading` dense features is a landmark by itself.
    """
    from scipy import sparse

    total, width = features.shape
    rows = np.lexsort((rng.random(total), labels))
    if supervision.labelled:
        weights = np.sqrt(relevance(features, supervision.membership))
    else:
        rows = sample(total, count, rng)
        weights = np.ones(width)
    weights[:leading] = 0
    points = _means(features[rows], np.arange(len(rows)) * min(count, len(rows)) // len(rows))
    lengths = np.sqrt((points * points) @ weights**2).clip(min=1e-9)
    points = sparse.diags_array(1 / lengths) @ points @ sparse.diags_array(weights)
    numbers = _NUMBER_WEIGHT * sparse.eye_array(leading, width)
    return sparse.vstack([points, numbers], format="csr", dtype=np.float32)


def text_products(features: Features, points: Features) -> Array:
    """features @ points.T. Nearly every product is non-zero, so a dense right side is several times quicker."""
    result = np.empty((features.shape[0], points.shape[0]), np.float32)

    def fill(block: slice) -> None:
        result[:, block] = features @ np.ascontiguousarray(dense(points[block]).T)

    parallel.run(fill, blocks(points.shape[0], 64))
    return result
