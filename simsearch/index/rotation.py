"""The rotation in front of fast-scan codes: the principal directions (PCA), mixed so that each holds an equal share."""

import numpy as np

from simsearch.index.exact import FAISS_METRICS, scan
from simsearch.numeric.arrays import Array, sample
from simsearch.protocols import Metric

_WIDTHS = (32, 64, 96, 128, 160, 192, 256, 320, 384, 512, 768, 1024)

# A width is enough when a shortlist of 30 in its directions holds nearly all of the true best 10.
_HITS = 10
_SHORTLIST = 30
_ENOUGH = 0.993
_SAMPLE_ROWS = 8000
_QUERIES = 200


def needed_width(vectors: Array, metric: int) -> int:
    """The fewest leading directions in which near vectors stay near."""
    dimensions = vectors.shape[1]
    widths = [width for width in _WIDTHS if width < dimensions]
    widest = min(dimensions, _WIDTHS[-1])
    if not widths or len(vectors) < 2 * _QUERIES:
        return widest

    rng = np.random.default_rng(0)
    rows = rng.permutation(vectors[sample(len(vectors), _SAMPLE_ROWS, rng)])
    name: Metric = "ip" if metric == FAISS_METRICS["ip"] else "l2"
    truth = scan(rows[:_QUERIES], rows[_QUERIES:], name, _HITS)[1]
    center, directions = _principal_directions(rows, metric, widths[-1])
    rotated = (rows - center) @ directions
    for width in widths:
        cut = np.ascontiguousarray(rotated[:, :width])
        shortlists = scan(cut[:_QUERIES], cut[_QUERIES:], name, _SHORTLIST)[1]
        found = (shortlists[:, :, None] == truth[:, None, :]).any(axis=1)
        if found.mean() >= _ENOUGH:
            return width
    return widest


def rotation(vectors: Array, metric: int, width: int, seed: int) -> tuple[Array, Array]:
    """(center, matrix) of the map x ↦ (x − center) @ matrix, whose `width` columns are orthonormal.

    Four bits lose least when all coordinates vary alike, which a random rotation brings about.
    """
    center, directions = _principal_directions(vectors, metric, width)
    mixing = np.linalg.qr(np.random.default_rng(seed).normal(size=(width, width)))[0]
    return center, (directions @ mixing).astype(np.float32)


def _principal_directions(vectors: Array, metric: int, width: int) -> tuple[Array, Array]:
    """(center, `width` orthonormal directions as columns, those that matter most first)."""
    from simsearch.numeric.algebra import principal  # it loads SciPy, which a query must not

    center, _, directions = principal(vectors, width)
    if metric == FAISS_METRICS["ip"]:  # a shift would change inner products, so the mean is a direction instead
        directions = np.column_stack([center, directions])
        center = np.zeros_like(center)
    # Where the vectors span fewer directions, any others will do.
    spare = np.eye(vectors.shape[1], width)
    directions = np.linalg.qr(np.column_stack([directions, spare])[:, :width])[0]
    return center.astype(np.float32), directions.astype(np.float32)
