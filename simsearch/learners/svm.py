"""A linear SVM as the map: an item's vector is its class probabilities and a sketch of its n-grams."""

import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.learners.mixing import class_count
from simsearch.learners.plain_part import fit_plain_part, sampled, with_plain_part
from simsearch.learners.preparation import all_cosine, values_per_row
from simsearch.learners.targets import (
    as_vectors,
    has_few_classes,
    labels_suffice,
    require_labels,
    target_of,
    targets_of,
)
from simsearch.numeric.arrays import Array, Features, is_sparse
from simsearch.protocols import Task
from simsearch.registry.settings import setting

# From margins to logits. Sharper, and an item of a class added later would be taken for one of the old classes.
_SHARPNESS = 4.3
# "None of these" has the logit 0 beside this many classes. More take its place, with their many small shares.
# Any higher, and an unsure text of an old class would be taken for one of a class added later.
_CLASSES_AT_EVEN_ODDS = 4
_PLAIN_FOR_FEW_CLASSES = 1.3
_PLAIN_FOR_TAGS = 0.5
# Most rows lack any one tag, which pushes its margins down. A query that comes near must still find rows that have it.
_TAG_LENIENCY = 0.3
_PENALTIES = {"classes": 3.0, "tags": 10.0}  # for rows of length 1
_TABLE_PENALTIES = (0.003, 0.02, 0.1, 0.5)
_MOST_TABLE_ROWS = 2000  # with more, a model that is not linear does at least as well
_TOLERANCE = 0.05
_MOST_PASSES = 200
_MOST_WEIGHTS = 100_000_000
_MOST_DENSE_WORK = 100_000_000  # rows times features times classes; dense rows are many times slower to train on
_LIBLINEAR = threading.Lock()  # it has one random generator for the whole process


@dataclass(frozen=True)
class Svm:
    """A linear SVM's scores for the classes or tags. It suits text and small tables, and needs labels."""

    penalty: float | None = setting(None, "the cost of a row inside the margin (C): lower is smoother", above=0)
    rank: int | None = setting(None, "dimensions of the result: fewer are quicker to search", least=1)
    plain: float = setting(0.9, "the weight of the plain distance in the mix", least=0)
    reads_sparse = True
    labels_only = True

    def candidates(self, task: Task) -> list["Svm"]:
        if not labels_suffice(task) or task.quantities is not None:
            return []
        weights = task.inputs.shape[1] * class_count(task.supervision)
        on_tags = target_of(task) == "tags"
        candidate = replace(self, plain=_PLAIN_FOR_TAGS) if on_tags else self
        if is_sparse(task.inputs):
            candidate = replace(self, plain=_PLAIN_FOR_FEW_CLASSES) if has_few_classes(task) else candidate
            return [candidate] if weights <= _MOST_WEIGHTS else []
        may_suit = all_cosine(task) or (task.effort != "low" and (on_tags or len(task.labels) <= _MOST_TABLE_ROWS))
        return [candidate] if may_suit and weights * len(task.labels) <= _MOST_DENSE_WORK else []

    def ladders(self, task: Task) -> dict[str, Sequence[float]]:
        is_table = not (is_sparse(task.inputs) or all_cosine(task))
        return {"penalty": _TABLE_PENALTIES} if is_table and self.penalty is None else {}

    def cost(self, task: Task) -> float:
        return values_per_row(task) * class_count(task.supervision)

    def fit(self, task: Task) -> dict[str, Any]:
        require_labels(task, "svm")
        rows = np.flatnonzero(task.labels >= 0)
        weights, biases = self._train(task, rows)
        if target_of(task) == "classes":
            weights, biases = _with_none_of_these(weights, biases)
        else:
            biases += _SHARPNESS * _TAG_LENIENCY
        state: dict[str, Any] = {"weights": weights, "biases": biases, "target": target_of(task)}
        some = sampled(task.features)
        return state | fit_plain_part(task, some, _learned(some, state), self.plain, self.rank)

    def embed(self, features: Features, state: Mapping[str, Any]) -> Array:
        return with_plain_part(_learned(features, state), features, state)

    def _train(self, task: Task, rows: Array) -> tuple[Array, Array]:
        """Weights of shape (features, outputs) and biases, which give logits. Each output stands against the rest."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        if task.quantities is not None:
            raise SimsearchError("The learner 'svm' needs classes or tags. For a quantity, use forest or auto.")
        features = task.features[rows].astype(np.float64)
        if is_sparse(features):
            features.indices = features.indices.astype(np.int32)
            features.indptr = features.indptr.astype(np.int32)
        targets = targets_of(task, rows).T
        weights = np.empty((len(targets), features.shape[1]), np.float32)
        biases = np.empty(len(targets), np.float32)
        penalty = self.penalty or _PENALTIES[target_of(task)]
        machine = LinearSVC(C=penalty, tol=_TOLERANCE, max_iter=_MOST_PASSES, random_state=task.seed % 2**32)
        with _LIBLINEAR, warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for output, has_label in enumerate(targets):
                machine.fit(features, has_label)
                weights[output] = machine.coef_[0]
                biases[output] = machine.intercept_[0]
        return np.ascontiguousarray(_SHARPNESS * weights.T), _SHARPNESS * biases


def _with_none_of_these(weights: Array, biases: Array) -> tuple[Array, Array]:
    """One more output, with a fixed logit. Without it, a text that all classes reject would join the least unlikely."""
    logit = np.log(_CLASSES_AT_EVEN_ODDS / len(biases))
    return np.pad(weights, [(0, 0), (0, 1)]), np.append(biases, np.float32(logit))


def _learned(features: Features, state: Mapping[str, Any]) -> Array:
    return as_vectors(features @ state["weights"] + state["biases"], state["target"])
