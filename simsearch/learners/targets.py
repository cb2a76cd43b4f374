"""The targets that labels give, and predictions of them as vectors: what `forest`, `network` and `svm` share."""

from typing import Literal

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array
from simsearch.numeric.statistics import sigmoid, softmax
from simsearch.protocols import Task

Target = Literal["classes", "tags", "quantity", "pairs"]

MOST_CLASSES = 1000  # each has an output of its own
# A trained predictor is sure even of a class that it never saw, and would scatter its items among the old classes.
# Its logits are multiplied by this.
SOFTENING = 0.6
_NEGLIGIBLE_PAIRS = 0.005  # for each labelled row
_FEW_CLASSES = 30


def target_of(task: Task) -> Target:
    if not task.supervision.labelled:
        return "pairs"
    if task.quantities is not None:
        return "quantity"
    several = task.supervision.membership.nnz > np.count_nonzero(task.labels >= 0)
    return "tags" if several else "classes"


def targets_of(task: Task, rows: Array) -> Array:
    """What some labelled rows should give, of shape (rows, outputs): 1 for each label, or the standardised quantity."""
    if task.quantities is None:
        return np.asarray(task.supervision.membership[rows].toarray())
    standard = (task.quantities[rows] - np.nanmean(task.quantities)) / np.nanstd(task.quantities)
    return np.asarray(standard[:, None], np.float32)


def labels_suffice(task: Task) -> bool:
    """Whether a learner that reads only labels would miss nothing worth having."""
    supervision = task.supervision
    if not supervision.labelled or supervision.membership.shape[1] > MOST_CLASSES:
        return False
    return bool(len(supervision.given) <= _NEGLIGIBLE_PAIRS * np.count_nonzero(task.labels >= 0))


def has_few_classes(task: Task) -> bool:
    """So few that what tells them apart says little about a class that is added later."""
    return target_of(task) == "classes" and task.supervision.membership.shape[1] < _FEW_CLASSES


def require_labels(task: Task, learner: str) -> None:
    instead = "Use the learner network, landmark or auto."
    if not task.supervision.labelled:
        raise SimsearchError(f"The learner {learner!r} needs labels, and cannot learn from pairs. {instead}")
    if (classes := task.supervision.membership.shape[1]) > MOST_CLASSES:
        raise SimsearchError(
            f"The learner {learner!r} takes up to {MOST_CLASSES:,} classes, and there are {classes:,}. {instead}"
        )


def predictions(outputs: Array, target: Target) -> Array:
    """The probability of each class or tag, from its logit. Other outputs stay as they are."""
    if target == "classes":
        return softmax(outputs)
    if target == "tags":
        return sigmoid(outputs)
    return outputs


def as_vectors(outputs: Array, target: Target) -> Array:
    """Probabilities become their square roots, between which the Euclidean distance is Hellinger's."""
    if target in ("classes", "tags"):
        return np.sqrt(predictions(outputs, target))
    return outputs
