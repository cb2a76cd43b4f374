"""Using the labels to place landmarks, and to weigh the features that they are compared on."""

import numpy as np

from simsearch import parallel
from simsearch.arrays import Array, Features, blocks, dense, is_sparse, sample
from simsearch.learners.labels import Labels
from simsearch.similarities.vectors import squared_lengths


def relevance(features: Features, labels: Labels) -> Array:
    """The share of each feature's energy that lies between the classes, scaled to a mean of 1."""
    sums = labels.membership.T @ features
    between = np.asarray((sums * sums).T @ (1 / labels.sizes))
    total = np.asarray((features * features).sum(axis=0))
    shares = between / (total + (0.3 if is_sparse(features) else 1e-12))  # a rare n-gram has proved little
    return np.asarray(shares / (shares.mean() or 1) + 1e-3)


def _means(features: Features, groups: Array) -> Features:
    from scipy import sparse

    groups = np.unique(groups, return_inverse=True)[1]
    shares = (1 / np.bincount(groups)[groups]).astype(np.float32)
    return sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ features


def class_means(features: Array, labels: Labels, count: int, rng: np.random.Generator) -> Array | None:
    """At most `count` k-means centres, each within one class, or None where rows themselves do as well."""
    order = np.argsort(labels.codes, kind="stable")
    classes = np.split(order, np.flatnonzero(np.diff(labels.codes[order])) + 1)
    if len(features) < 1.5 * count or not 1 < len(classes) <= count / 4:
        return None
    centres = []
    for rows in classes:
        wanted = 1 + (count - len(classes)) * len(rows) // len(features)
        members = features[rows[sample(len(rows), 12 * wanted, rng)]]
        means = members[sample(len(members), wanted, rng)]
        for _ in range(3):
            means = _means(members, (members @ (2 * means.T) - squared_lengths(means)).argmax(axis=1))
        centres.append(means)
    return np.concatenate(centres)


def text_landmarks(features: Features, lead: int, labels: Labels, count: int, rng: np.random.Generator) -> Features:
    """Landmarks that are each the mean of a few rows of one class, so that together they cover the whole vocabulary.

    Each of the `lead` dense features is a landmark by itself.
    """
    from scipy import sparse

    total, width = features.shape
    order = np.lexsort((rng.random(total), labels.codes))
    labelled = labels.obstacle() is None
    rows = order if labelled else sample(total, count, rng)
    points = _means(features[rows], np.arange(len(rows)) * min(count, len(rows)) // len(rows))
    weights = np.where(np.arange(width) < lead, 0, np.sqrt(relevance(features, labels)) if labelled else 1)
    lengths = np.sqrt((points * points) @ weights**2).clip(min=1e-9)
    points = sparse.diags_array(1 / lengths) @ points @ sparse.diags_array(weights.astype(float))
    return sparse.vstack([points, 0.3 * sparse.eye_array(lead, width)], format="csr", dtype=np.float32)


def text_products(features: Features, points: Features) -> Array:
    """features @ points.T. Nearly every product is non-zero, so a dense right side is several times quicker."""
    result = np.empty((features.shape[0], points.shape[0]), np.float32)

    def fill(block: slice) -> None:
        result[:, block] = features @ np.ascontiguousarray(dense(points[block]).T)

    parallel.run(fill, blocks(points.shape[0], 64))
    return result
