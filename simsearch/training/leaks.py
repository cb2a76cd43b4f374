"""Warns of data on which held-out figures will be better than later ones."""

import numpy as np

from simsearch.errors import option, warn
from simsearch.model.neighbors import as_values
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, factorize, sample
from simsearch.tables import Schema
from simsearch.training.split import Judged, Split

_FEWEST_HELD = 30
_LEAST_JUMP = 2.0  # the next item is this many times as far as a row's last near copy
_LEAST_SURPRISE = 7.0  # and evenly spread rows would show such a jump once in e^7, about a thousand
_LEAST_LEAP = 5.0  # or the rest of its class is this many times as far as all its neighbours
_LEAST_EXCESS = 50  # and, spread as they are, it would need this many times its rows to reach so far
_COPIED_SHARE = 0.2
_TELLING = 0.5  # the share of a blind guess's error that is left when a near copy's label is known
_DRAWN_PAIRS = 200

_FEWEST_PROBED = 100
_MOST_PROBED = 4000
_MOST_CLASSES = 0.1  # for each row; with more, too few rows lie beside another of their class
_GIVEN_AWAY = 0.03  # the share of a blind guess's error that is left when one column is known


def warn_of_near_copies(split: Split, plain: Ranker, judged: Judged) -> None:
    if _kept_apart(split) or judged.neighbors is None or len(split.truth) < _FEWEST_HELD:
        return
    distances = _as_distances(plain, judged.neighbors.scores)
    copied = _have_near_copies(distances, *_class_scale(split, plain))
    if copied.mean() >= _COPIED_SHARE and _copies_tell_label(split, judged.neighbors.codes[:, 0], copied):
        warn(
            f"{copied.mean():.0%} of the held-out rows have near copies among the training rows, so the figures and "
            "the confidence are too good for rows that have none. If rows come in groups, such as a patient's visits, "
            f"name that column with {option('--group')}; if they come over time, with {option('--time')}."
        )


def _kept_apart(split: Split) -> bool:
    """A group column that is empty, or differs in every row, keeps no rows together."""
    keys = split.draws.keys
    return split.draws.timed or (split.draws.grouped and len(np.unique(keys)) < len(keys))


def _copies_tell_label(split: Split, nearest_codes: Array, copied: Array) -> bool:
    """Categories and skewed numbers also bunch rows together, which flatters no figure unless their labels agree."""
    numeric = split.kind == "regress"
    own, nearest = _comparable(split, np.stack([split.labels.codes[split.holdout.queries], nearest_codes]))
    blind_error = _error_between_neighbors(np.random.default_rng(0).permutation(own), numeric)
    return _error((own - nearest)[copied], numeric) < _TELLING * blind_error


def _comparable(split: Split, codes: Array) -> Array:
    """Label codes as they are, or a quantity's ranks, so that a few huge values do not decide an error."""
    if split.kind != "regress":
        return codes
    values = as_values(split.labels.values[codes])
    return np.searchsorted(np.sort(values, axis=None), values)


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


def _have_near_copies(distances: Array, class_distance: float, class_size: float) -> Array:
    """Marks the rows whose ascending distances jump, or are all far below those within a class.

    Among evenly spread points in m dimensions, the (j+1)th distance is over r times the jth with chance r^(−j·m).
    That spares tables of one or two columns, where a jump is common. The later neighbours give m.
    """
    count = distances.shape[1]
    farthest = distances[:, -1]
    if count < 4 or not np.median(farthest):
        return np.zeros(len(distances), bool)
    logs = np.log(distances.clip(min=1e-3 * np.median(farthest)))
    jumps = np.diff(logs, axis=1)
    scaled = jumps * np.arange(1, count)  # each is exponential, with the mean 1 / m
    dimensions = 1 / max(float(np.median(scaled[:, count // 2 :].mean(axis=1))), 1e-3)
    has_jump = ((jumps > np.log(_LEAST_JUMP)) & (scaled * dimensions > _LEAST_SURPRISE)).any(axis=1)

    # In a group that fills all the neighbours, the jump lies beyond them: the class would be far larger than it is.
    beyond = np.log(max(class_distance, 1e-30)) - logs[:, -1]
    surprise = beyond * dimensions - np.log(class_size / count)
    in_large_group = (beyond > np.log(_LEAST_LEAP)) & (surprise > np.log(_LEAST_EXCESS))
    return np.asarray(has_jump | in_large_group)


def warn_of_give_aways(split: Split, schema: Schema) -> None:
    labels = split.labels
    rows = labels.rows[sample(len(labels.rows), _MOST_PROBED, np.random.default_rng(0))]
    if len(schema.features) < 2 or len(rows) < _FEWEST_PROBED:
        return
    rows = np.random.default_rng(0).permutation(rows)  # a file that is sorted by label must not order the ties
    numeric = split.kind == "regress"
    truth = _comparable(split, labels.codes[rows])
    blind_error = _error_between_neighbors(truth, numeric)
    if blind_error * len(rows) < _FEWEST_HELD and not numeric:
        return
    table = split.table.take(rows)
    for name in schema.features:
        if schema.types[name] in ("vector", "sparse"):
            continue
        if _error_left(table.column(name), truth, numeric) < _GIVEN_AWAY * blind_error:
            warn(
                f"The column {name!r} alone all but gives the label away. If it is filled in only once the label is "
                f"known, the figures are too good: leave it out with {option('--columns')}."
            )
            return


def _error_left(cells: Array, truth: Array, numeric: bool) -> float:
    """The error of guessing a row's label from the row beside it, when they are in order of one column."""
    if cells.dtype == object:
        cells = factorize(cells)[1]
    order = np.argsort(cells, kind="stable")
    if numeric:
        return _error_between_neighbors(truth[order], numeric)
    # Each class must begin somewhere, and that is no error.
    beginnings = (np.count_nonzero(np.bincount(truth)) - 1) / (len(truth) - 1)
    if beginnings > _MOST_CLASSES:
        return 1.0
    return _error_between_neighbors(truth[order], numeric) - beginnings


def _error_between_neighbors(truth: Array, numeric: bool) -> float:
    return _error(np.diff(truth), numeric)


def _error(differences: Array, numeric: bool) -> float:
    return float(np.square(differences).mean() if numeric else (differences != 0).mean())
