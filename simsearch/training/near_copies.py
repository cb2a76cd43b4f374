"""Finds near copies (near-duplicate rows), such as a patient's visits, so that a split can keep them together.

A held-out row whose copy was trained on is answered rightly whatever the model knows. Figures and confidence that
rest on such rows do not hold for a row that has no copy.
"""

import numpy as np

from simsearch.answers.kind import MAX_K
from simsearch.index import ranking
from simsearch.index.nearest import nearest
from simsearch.model.experience import Copies
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array
from simsearch.numeric.pairs import Pairs, components
from simsearch.training.data_checks import comparable, error, error_between_neighbors
from simsearch.training.split import Split, Validation

_MIN_HELD_OUT = 30
_MIN_JUMP = 2.0  # the next item is this many times as far as a row's last near copy
_MIN_SURPRISAL = 7.0  # and evenly spread rows would show such a jump once in e^7, about a thousand
_MIN_CLASS_JUMP = 5.0  # or the rest of its class is this many times as far as all its neighbours
_MIN_EXCESS = 50  # and, spread as they are, it would need this many times its rows to reach so far
_COPIED_SHARE = 0.2
_INFORMATIVE = 0.5  # the share of a random guess's error that is left when a near copy's label is known
_SAMPLED_PAIRS = 200


def inflate_figures(split: Split, plain: Ranker, validation: Validation) -> bool:
    """Whether many of the held-out rows have near copies among the others, which tell their labels."""
    if _kept_apart(split) or validation.neighbors is None or len(split.truth) < _MIN_HELD_OUT:
        return False
    copied = _copy_counts(split, plain, validation.neighbors.scores) > 0
    return bool(copied.mean() >= _COPIED_SHARE) and _copies_tell_label(split, validation.neighbors.codes[:, 0], copied)


def find(split: Split, plain: Ranker) -> Copies:
    """The connected components of the labelled rows, where each is joined to its near copies."""
    rows = split.labels.rows
    features = plain.view.encode(split.table.take(rows))
    scores, hits, _ = nearest(plain.similarity, features, features, MAX_K + 1)
    scores, hits = ranking.without((scores, hits), np.arange(len(rows)))
    first, places = np.nonzero(np.arange(hits.shape[1]) < _copy_counts(split, plain, scores)[:, None])
    groups = components(len(rows), Pairs(first, hits[first, places], np.ones(len(first), bool)))
    # A group takes the split hash of its oldest row, which rows that are added later do not change.
    oldest = np.unique(groups, return_index=True)[1][groups]
    hashes, distinct = np.unique(split.hashes.keys[rows], return_index=True)
    return Copies(hashes, split.hashes.keys[rows[oldest[distinct]]])


def _kept_apart(split: Split) -> bool:
    """A group column that is empty, or differs in every row, keeps no rows together."""
    keys = split.hashes.keys
    return split.hashes.timed or (split.hashes.grouped and len(np.unique(keys)) < len(keys))


def _copies_tell_label(split: Split, nearest_codes: Array, copied: Array) -> bool:
    """Categories and skewed numbers also bunch rows together, which inflates no figure unless their labels agree."""
    numeric = split.kind.numeric
    own, nearest = comparable(split, np.stack([split.labels.codes[split.holdout.queries], nearest_codes]))
    random_error = error_between_neighbors(np.random.default_rng(0).permutation(own), numeric)
    return error((own - nearest)[copied], numeric) < _INFORMATIVE * random_error


def _as_distances(plain: Ranker, scores: Array) -> Array:
    if plain.space.metric == "ip":
        return np.asarray(np.sqrt(1 - scores.clip(max=1)))
    return -scores


def _class_scale(split: Split, plain: Ranker) -> tuple[float, float]:
    """(the median distance between two rows of a class, the size of the average row's class)."""
    labels = split.known.labels
    if not split.known.labelled:
        return 0.0, 1.0
    first, second = labels.draw_alike(_SAMPLED_PAIRS, np.random.default_rng(0))
    scores = plain.paired(split.table.take(first), split.table.take(second))
    return float(np.median(_as_distances(plain, scores))), float(np.average(labels.sizes, weights=labels.sizes))


def _copy_counts(split: Split, plain: Ranker, scores: Array) -> Array:
    """How many of each row's neighbours come before a jump in distance, or all if they are far nearer than its class.

    Among evenly spread points in m dimensions, the (j+1)th distance is over r times the jth with probability r^(−j·m).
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
    is_jump = (jumps > np.log(_MIN_JUMP)) & (scaled * dimensions > _MIN_SURPRISAL)

    # In a group that fills all the neighbours, the jump lies beyond them: the class would be far larger than it is.
    class_distance, class_size = _class_scale(split, plain)
    beyond = np.log(max(class_distance, 1e-30)) - logs[:, -1]
    surprisal = beyond * dimensions - np.log(class_size / count)
    in_large_group = (beyond > np.log(_MIN_CLASS_JUMP)) & (surprisal > np.log(_MIN_EXCESS))
    return np.asarray(np.where(in_large_group, count, (is_jump * ranks).max(axis=1)))
