"""Runs libsvm, through scikit-learn, and reads its answer as an Expansion."""

from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse

from simsearch.errors import option, warn
from simsearch.numeric.arrays import Array, Features, dense, is_sparse
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.tasks import Classify, Regress
from simsearch.protocols import Similarity
from simsearch.similarities.maps import Landmarks, apply
from simsearch.similarities.vectors import Rbf

_CACHE_MEGABYTES = 500
_DEFAULT_EPSILON = 0.1  # libsvm's own, here in standard deviations of the label

# A kernel in large units may never converge, so the solver's steps are limited.
_STEPS_PER_ROW = 200
_SPARE_STEPS = 100_000


def is_native(kernel: Similarity, features: Features) -> TypeGuard[Rbf]:
    """Whether libsvm can compute the kernel itself, and so needs no Gram matrix."""
    return isinstance(kernel, Rbf) and not is_sparse(features)


def solver(kernel: Similarity, rows: LabelledRows, final: bool) -> Callable[[float], Expansion]:
    """From a cost to its machine. All costs share one Gram matrix. A fit that is not `final` only helps to tune."""
    from sklearn.svm import SVC, SVR

    inputs = rows.features
    if final and is_native(kernel, inputs):
        options = {"kernel": "rbf", "gamma": kernel.gamma, "cache_size": _CACHE_MEGABYTES}
    else:
        inputs = apply(Landmarks(kernel, inputs), inputs).astype(np.float64)
        options = {"kernel": "precomputed", "max_iter": _STEPS_PER_ROW * len(inputs) + _SPARE_STEPS}

    def fit(machine: Any, targets: Array) -> Any:
        # A candidate that does not converge merely loses. A filter for scikit-learn's warning would be process-wide.
        machine._warn_from_fit_status = lambda: None
        machine.random_state = 0  # unused, but None would draw from NumPy's global generator
        machine.fit(inputs, targets)
        if machine.fit_status_ and final:
            warn(f"The SVM stopped before it converged. Lower its cost, or use {option('--method', 'landmark')}.")
        return machine

    if isinstance(rows.kind, Classify):
        classes = len(rows.kind.classes)
        return lambda cost: _classifier(fit(SVC(C=cost, **options), rows.truth), kernel, rows.features, classes)

    values = rows.targets().values[:, 0]
    center = values.mean()
    spread = values.std() or 1
    epsilon = _DEFAULT_EPSILON
    if isinstance(rows.kind, Regress) and rows.kind.epsilon:
        epsilon = rows.kind.epsilon / spread

    def regressor(cost: float) -> Expansion:
        machine = fit(SVR(C=cost, epsilon=epsilon, **options), (values - center) / spread)
        bias = machine.intercept_ * spread + center
        if not len(machine.support_):  # every label is within epsilon of the bias
            return Expansion(kernel, rows.features[[0]], np.zeros((1, 1)), bias)
        return Expansion(kernel, rows.features[machine.support_], machine.dual_coef_.T * spread, bias)

    return regressor


def _classifier(machine: Any, kernel: Similarity, features: Features, classes: int) -> Expansion:
    seen = len(machine.classes_)  # a fold may lack some of the classes
    sign = -1 if seen == 2 else 1  # scikit-learn reverses a lone pair of classes
    weights = sign * _weights_by_pair(dense(machine.dual_coef_), machine.n_support_)
    first, second = np.triu_indices(seen, 1)
    one_hot = sparse.csr_array(np.eye(classes)[machine.classes_])
    class_pairs = one_hot[first] - one_hot[second]
    return Expansion(kernel, features[machine.support_], weights, sign * machine.intercept_, "sum", class_pairs)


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
    slots = np.arange(classes - 1)
    others = np.where(slots >= own, slots + 1, slots)
    rows = np.repeat(np.arange(len(own)), classes - 1)
    columns = pair_numbers[own, others].ravel()
    weights = sparse.csr_array((coefficients.T.ravel(), (rows, columns)), (len(own), len(first)))
    weights.eliminate_zeros()
    return weights
