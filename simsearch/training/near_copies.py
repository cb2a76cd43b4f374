"""Finds rows that are near copies of each other, such as a patient's visits, so that a split can keep them together.

A held-out row whose copy was trained on is answered rightly whatever the model knows. Figures and confidence that
rest on such rows do not hold for a row that has no copy.
"""

import numpy as np

from simsearch.answers.vote import MOST_VOTERS
from simsearch.index import ranking
from simsearch.index.nearest import nearest
from simsearch.model.experience import Copies
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array
from simsearch.training.leaks import comparable, error, error_between_neighbors
from simsearch.training.split import Judged, Split

_FEWEST_HELD = 30
_LEAST_JUMP = 2.0  # the next item is this many times as far as a row's last near copy
_LEAST_SURPRISE = 7.0  # and evenly spread rows would show such a jump once in e^7, about a thousand
_LEAST_LEAP = 5.0  # or the rest of its class is this many times as far as all its neighbours
_LEAST_EXCESS = 50  # and, spread as they are, it would need this many times its rows to reach so far
_COPIED_SHARE = 0.2
_TELLING = 0.5  # the share of a blind guess's error that is left when a near copy's label is known
_DRAWN_PAIRS = 200


def flatter(split: Split, plain: Ranker, judged: Judged) -> bool:
    """Whether many of the held-out rows have near copies among the others, which tell their labels."""
    if _kept_apart(split) or judged.neighbors is None or len(split.truth) < _FEWEST_HELD:
        return False
    copied = _copy_counts(split, plain, judged.neighbors.scores) > 0
    return bool(copied.mean() >= _COPIED_SHARE) and _copies_tell_label(split, judged.neighbors.codes[:, 0], copied)


def find(split: Split, plain: Ranker) -> Copies:
    """The connected components of the labelled rows, where each is joined to its near copies."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    rows = split.labels.rows
    features = plain.view.encode(split.table.take(rows))
    scores, hits, _ = nearest(plain.similarity, features, features, MOST_VOTERS + 1)
    scores, hits = ranking.without((scores, hits), np.arange(len(rows)))
    first, places = np.nonzero(np.arange(hits.shape[1]) < _copy_counts(split, plain, scores)[:, None])
    graph = sparse.coo_array((np.ones(len(first), bool), (first, hits[first, places])), (len(rows), len(rows)))
    components = connected_components(graph, directed=False)[1]
    # A group takes the draw of its oldest row, which rows that are added later do not change.
    oldest = np.unique(components, return_index=True)[1][components]
    draws, distinct = np.unique(split.draws.keys[rows], return_index=True)
    return Copies(draws, split.draws.keys[rows[oldest[distinct]]])


def _kept_apart(split: Split) -> bool:
    """A group column that is empty, or differs in every row, keeps no rows together."""
    keys = split.draws.keys
    return split.draws.timed or (split.draws.grouped and len(np.unique(keys)) < len(keys))


def _copies_tell_label(split: Split, nearest_codes: Array, copied: Array) -> bool:
    """Categories and skewed numbers also bunch rows together, which flatters no figure unless their labels agree."""
    numeric = split.kind == "regress"
    own, nearest = comparable(split, np.stack([split.labels.codes[split.holdout.queries], nearest_codes]))
    blind_error = error_between_neighbors(np.random.default_rng(0).permutation(own), numeric)
    return error((own - nearest)[copied], numeric) < _TELLING * blind_error


def _as_distances(plain: Ranker, scores: Array) -> Array:
    if plain.space.metric == "ip":
        return np.asarray(np.sqrt(1 - scores.clip(max=1)))
    return -scores


def _class_scale(split: Split, plain: Ranker) -> tuple[float, float]:
    """(the usual distance between two rows of a class, the size of the usual row's class)."""
    labels = split.known.labels
    if not split.known.labelled:
        return 0.0, 1.0
    first, second = labels.draw_alike(_DRAWN_PAIRS, np.random.default_rng(0))
    scores = plain.paired(split.table.take(first), split.table.take(second))
    return float(np.median(_as_distances(plain, scores))), float(np.average(labels.sizes, weights=labels.sizes))


def _copy_counts(split: Split, plain: Ranker, scores: Array) -> Array:
    """How many of each row's neighbours come before a jump in distance, or all if they are far nearer than its class.

    Among evenly spread points in m dimensions, the (j+1)th distance is over r times the jth with chance r^(−j·m).
    That spares tables of one or two columns, where a jump is common. The later neighbours give m.
    """
    distances = _as_distances(plain, scores)
    count = distances.shape[1]
    farthest = distances[:, -1]
    if count < 4 or not np.median(farthest):
        return np.zeros(len(distances), int)
    logs = np.log(distances.clip(min=1e-3 * np.median(farthest)))
    jumps = np.diff(logs, axis=1)
    ranks = np.arange(1, count)
    scaled = jumps * ranks  # each is exponential, with the mean 1 / m
    dimensions = 1 / max(float(np.median(scaled[:, count // 2 :].mean(axis=1))), 1e-3)
    is_jump = (jumps > np.log(_LEAST_JUMP)) & (scaled * dimensions > _LEAST_SURPRISE)

    # In a group that fills all the neighbours, the jump lies beyond them: the class would be far larger than it is.
    class_distance, class_size = _class_scale(split, plain)
    beyond = np.log(max(class_distance, 1e-30)) - logs[:, -1]
    surprise = beyond * dimensions - np.log(class_size / count)
    in_large_group = (beyond > np.log(_LEAST_LEAP)) & (surprise > np.log(_LEAST_EXCESS))
    return np.asarray(np.where(in_large_group, count, (is_jump * ranks).max(axis=1)))
