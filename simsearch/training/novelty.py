"""What is new since a model was trained: to compare it fairly, and to say when a retrain is due."""

import zlib
from collections.abc import Iterable

import numpy as np

from simsearch.answers.labels import tags_in
from simsearch.errors import listed
from simsearch.learners.supervision import Pairs
from simsearch.model.experience import Experience
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array, factorize
from simsearch.tables import Table
from simsearch.training.split import Split
from simsearch.training.split_hash import row_draws

_DUE_SHARE = 0.2  # of the items or pairs; a smaller change seldom moves a held-out figure beyond its margin
_FEWEST_NEW_PAIRS = 20
_FEWEST_IN_NEW_CLASS = 50  # before a class that a sample lacked is taken for a new one


def record(split: Split, columns: tuple[str, ...], items: int, learned: bool) -> Experience:
    """`items` counts all that the collection holds, and `learned` is false if the shadow took nothing from labels."""
    labels = split.labels
    given = split.known.given
    seen = ~split.holdout.held & learned
    rows = labels.rows[seen[labels.rows]]
    pairs = given.take(seen[given.first] & seen[given.second])
    taught = np.concatenate([row_prints(split, rows), pair_prints(split, pairs)])
    classes = [] if split.kind.numeric else _classes_in(labels.values[np.unique(labels.codes[labels.rows])])
    sampled = items > split.known.items
    labelled = np.zeros(0, np.uint32)
    if len(labels.rows) and not sampled:
        labelled = _labelled_prints(split.table, columns, labels.values[labels.codes])[labels.rows]
    return Experience(np.unique(taught), labelled, _label_prints(classes), items, sampled, len(given))


def row_prints(split: Split, rows: Array) -> Array:
    return _as_prints(split.hashes.keys[rows])


def pair_prints(split: Split, pairs: Pairs) -> Array:
    """The same for a pair either way round."""
    return np.asarray(row_prints(split, pairs.first) + row_prints(split, pairs.second))


def new_pairs(trained: Trained, pairs: int) -> list[str]:
    """This and the next two give a reason to retrain, or none."""
    experience = trained.experience
    if experience is None:
        return []
    count = pairs - experience.pairs
    if count < max(_FEWEST_NEW_PAIRS, _DUE_SHARE * experience.pairs):
        return []
    return [f"{count:,} more pairs were judged"]


def new_labels(trained: Trained, labels: Array, sizes: Array) -> list[str]:
    """`sizes` counts the items that have each of `labels`."""
    if trained.options.task is None and any(isinstance(label, tuple) for label in labels[sizes > 0]):
        return ["there are lists of labels, which vote as one class each until a retrain makes them tags"]
    experience = trained.experience
    if experience is None:
        return []
    least = _FEWEST_IN_NEW_CLASS if experience.sampled else 1
    present = _classes_in(labels[sizes >= least])
    unknown = np.flatnonzero(~np.isin(_label_prints(present), experience.classes))
    if not len(unknown):
        return []
    return [f"there are new labels ({listed((present[place] for place in unknown), 3)})"]


def changed_items(trained: Trained, items: int, some: Table, labels: Array) -> list[str]:
    """`some` are drawn at random from the items, and have these `labels`."""
    experience = trained.experience
    if experience is None:
        return []
    if abs(items - experience.items) >= _DUE_SHARE * experience.items:
        return [f"the items went from {experience.items:,} to {items:,}"]
    rows = np.flatnonzero([label is not None for label in labels])
    if experience.sampled or not len(rows):
        return []
    prints = _labelled_prints(some.take(rows), trained.split_columns, labels[rows])
    changed = 1 - np.isin(prints, experience.labelled).mean()
    if changed < _DUE_SHARE:
        return []
    return [f"about {changed:.0%} of the labelled items were added or changed"]


def outgrown(trained: Trained, items: int) -> list[str]:
    experience = trained.experience
    if experience is None or items < 2 * experience.items:
        return []
    return [f"the items went from {experience.items:,} to {items:,}"]


def _classes_in(labels: Array) -> list[object]:
    return list(dict.fromkeys(tag for label in labels for tag in tags_in(label)))


def _label_prints(labels: Iterable[object]) -> Array:
    return np.fromiter((zlib.crc32(ascii(str(label)).encode()) for label in labels), np.uint32)


def _labelled_prints(table: Table, columns: tuple[str, ...], labels: Array) -> Array:
    distinct, codes = factorize(labels)
    return np.asarray(_as_prints(row_draws(table, columns, 0)) ^ _label_prints(distinct)[codes])


def _as_prints(draws: Array) -> Array:
    return (draws * 2.0**32).astype(np.uint32)
