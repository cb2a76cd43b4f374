"""Runs libsvm, through scikit-learn, and reads its answer as an Expansion."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeGuard

import numpy as np
from scipy import sparse

from simsearch.errors import option, warn
from simsearch.numeric.arrays import Array, Features, dense, is_sparse
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.tasks import Classify, Regress
from simsearch.predictors.training_set import TrainingSet
from simsearch.protocols import Similarity
from simsearch.similarities.maps import Landmarks, apply
from simsearch.similarities.vectors import Rbf

_CACHE_MEGABYTES = 500
_DEFAULT_EPSILON = 0.1  # libsvm's own, here in standard deviations of the label

# A kernel in large units may never converge, so the solver's steps are limited.
_STEPS_PER_ROW = 200
_SPARE_STEPS = 100_000


def is_native(kernel: Similarity, features: Features) -> TypeGuard[Rbf]:
    """Whether libsvm can compute the kernel itself, and so needs no matrix of all pairs."""
    return isinstance(kernel, Rbf) and not is_sparse(features)


@dataclass(frozen=True, eq=False)
class Problem:
    """What all costs share. `inputs` are the features, or the similarities of all pairs."""

    kernel: Similarity
    training: TrainingSet
    inputs: Array
    options: Mapping[str, object]
    is_trial: bool
    """Whether it only helps to choose the settings."""

    @classmethod
    def of(cls, kernel: Similarity, training: TrainingSet, is_trial: bool) -> Self:
        features = training.features
        if not is_trial and is_native(kernel, features):
            native = {"kernel": "rbf", "gamma": kernel.gamma, "cache_size": _CACHE_MEGABYTES}
            return cls(kernel, training, features, native, is_trial)
        matrix = apply(Landmarks(kernel, features), features).astype(np.float64)
        steps = _STEPS_PER_ROW * len(matrix) + _SPARE_STEPS
        return cls(kernel, training, matrix, {"kernel": "precomputed", "max_iter": steps}, is_trial)

    def solve(self, cost: float) -> Expansion:
        kind = self.training.kind
        if isinstance(kind, Classify):
            return self._classifier(cost, len(kind.classes))
        return self._regressor(cost)

    def _fit(self, machine: Any, targets: Array) -> Any:
        # A trial that does not converge merely loses. A filter for scikit-learn's warning would be process-wide.
        machine._warn_from_fit_status = lambda: None
        machine.random_state = 0  # unused, but None would draw from NumPy's global generator
        machine.fit(self.inputs, targets)
        if machine.fit_status_ and not self.is_trial:
            warn(f"The SVM stopped before it converged. Lower its cost, or use {option('--method', 'landmark')}.")
        return machine

    def _classifier(self, cost: float, classes: int) -> Expansion:
        from sklearn.svm import SVC

        machine = self._fit(SVC(C=cost, **self.options), self.training.rows.truth)
        seen = len(machine.classes_)  # a fold may lack some of the classes
        sign = -1 if seen == 2 else 1  # scikit-learn turns a lone pair of classes round
        weights = sign * _weights_by_pair(dense(machine.dual_coef_), machine.n_support_)
        first, second = np.triu_indices(seen, 1)
        one_hot = sparse.csr_array(np.eye(classes)[machine.classes_])
        class_pairs = one_hot[first] - one_hot[second]
        points = self.training.features[machine.support_]
        return Expansion(self.kernel, points, weights, sign * machine.intercept_, "sum", class_pairs)

    def _regressor(self, cost: float) -> Expansion:
        from sklearn.svm import SVR

        kind = self.training.kind
        values = self.training.targets().values[:, 0]
        center = values.mean()
        spread = values.std() or 1
        epsilon = _DEFAULT_EPSILON
        if isinstance(kind, Regress) and kind.epsilon:
            epsilon = kind.epsilon / spread
        machine = self._fit(SVR(C=cost, epsilon=epsilon, **self.options), (values - center) / spread)
        bias = machine.intercept_ * spread + center
        if not len(machine.support_):  # every label is within epsilon of the bias
            return Expansion(self.kernel, self.training.features[[0]], np.zeros((1, 1)), bias)
        points = self.training.features[machine.support_]
        return Expansion(self.kernel, points, machine.dual_coef_.T * spread, bias)


def _weights_by_pair(coefficients: Array, class_sizes: Array) -> Features:
    """CSR of shape (support vectors, class pairs).

    libsvm lists the support vectors class by class, and gives each its weight against each other class in turn.
    """
    classes = len(class_sizes)
    first, second = np.triu_indices(classes, 1)
    pair_numbers = np.zeros((classes, classes), int)
    pair_numbers[first, second] = np.arange(len(first))
    pair_numbers += pair_numbers.T

    own = np.repeat(np.arange(classes), class_sizes)[:, None]
    turns = np.arange(classes - 1)
    others = np.where(turns >= own, turns + 1, turns)
    rows = np.repeat(np.arange(len(own)), classes - 1)
    columns = pair_numbers[own, others].ravel()
    weights = sparse.csr_array((coefficients.T.ravel(), (rows, columns)), (len(own), len(first)))
    weights.eliminate_zeros()
    return weights
