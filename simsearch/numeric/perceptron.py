"""A multilayer perceptron with ReLU units, in float32 NumPy."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from simsearch.numeric.arrays import Array, Features, is_sparse
from simsearch.numeric.optimizers import Adam

_DROPOUT_POOL = 1 << 16  # masks are slices of one pool: sampling each anew would take a fifth of the time
_NOT_DENORMAL = 1e-15  # added to every gradient, or a dead unit's running means would decay into very slow floats
# A sparse first layer learns by Adagrad, with one rate for each input, so that a step touches only its batch's inputs.
_SPARSE_START = 0.1
_SPARSE_RATE = 160  # times the rate of the other layers


def forward(inputs: Features, weights: Sequence[Array], biases: Sequence[Array]) -> Array:
    sums = inputs @ weights[0]
    sums += biases[0]
    return finish(sums, weights[1:], biases[1:])


def finish(values: Array, weights: Sequence[Array], biases: Sequence[Array]) -> Array:
    """The outputs, from the first layer's sums, which are overwritten, and the later layers."""
    for matrix, bias in zip(weights, biases, strict=True):
        values = np.maximum(values, 0, out=values) @ matrix
        values += bias
    return np.asarray(values)


class Perceptron:
    """One that is being trained, by AdamW with dropout. `widths` runs from the inputs to the outputs."""

    def __init__(
        self, widths: Sequence[int], dropout: float, decay: float, rng: np.random.Generator, sparse: bool = False
    ) -> None:
        self._rng = rng
        self._decay = decay
        self._dropout_scale = np.float32(1 / (1 - dropout))
        self._pool = (rng.random(_DROPOUT_POOL) >= dropout) * self._dropout_scale
        self.weights = [
            rng.standard_normal((inputs, outputs), np.float32) / np.float32(math.sqrt(inputs))
            for inputs, outputs in itertools.pairwise(widths)
        ]
        self.biases = [np.zeros(width, np.float32) for width in widths[1:]]
        self._dense = self.weights
        if sparse:
            self.weights[0] *= _SPARSE_START * math.sqrt(widths[0])
            self._dense = self.weights[1:]
            self._squared_gradients = np.zeros(widths[0], np.float32)
        self._adam = Adam([*self._dense, *self.biases])

    def step(self, inputs: Features, loss_gradient: Callable[[Array], Array], rate: float) -> None:
        """Learn from a batch. `loss_gradient` gives the gradient of its mean loss by the outputs."""
        by_weights, by_biases, by_first_layer = self.gradients(inputs, loss_gradient)
        if is_sparse(inputs):
            self._step_sparse(inputs, by_first_layer, rate)
        gradients = [*by_weights, *by_biases]
        for gradient in gradients:
            gradient += _NOT_DENORMAL
        for matrix in self._dense:
            matrix *= 1 - rate * self._decay
        self._adam.step(gradients, rate)

    def gradients(
        self, inputs: Features, loss_gradient: Callable[[Array], Array]
    ) -> tuple[list[Array], list[Array], Array]:
        """By (the dense weights, the biases, the first layer's sums)."""
        layers = [inputs]
        for matrix, bias in zip(self.weights[:-1], self.biases, strict=False):
            values = layers[-1] @ matrix
            values += bias
            np.maximum(values, 0, out=values)
            values *= self._mask(values.size).reshape(values.shape)
            layers.append(values)
        deltas = loss_gradient(layers[-1] @ self.weights[-1] + self.biases[-1])

        by_weights: list[Array] = []
        by_biases: list[Array] = []
        for depth in reversed(range(len(layers))):
            by_biases.insert(0, deltas.sum(axis=0))
            if not is_sparse(layers[depth]):
                by_weights.insert(0, layers[depth].T @ deltas)
            if depth:
                deltas = (deltas * self._dropout_scale) @ self.weights[depth].T
                deltas *= layers[depth] > 0
        return by_weights, by_biases, deltas

    def _mask(self, size: int) -> Array:
        if len(self._pool) < 2 * size:
            self._pool = self._rng.choice(self._pool, 4 * size)
        start = self._rng.integers(len(self._pool) - size)
        return self._pool[start : start + size]

    def _step_sparse(self, inputs: Features, deltas: Array, rate: float) -> None:
        from scipy import sparse

        used, places = np.unique(inputs.indices, return_inverse=True)
        gradient = sparse.csc_array((inputs.data, places, inputs.indptr), (len(used), inputs.shape[0])) @ deltas
        self._squared_gradients[used] += np.einsum("ij,ij->i", gradient, gradient) / gradient.shape[1]
        # The mean holds back a rare input, which would otherwise take the longest steps.
        roots = np.sqrt(self._squared_gradients[used] + self._squared_gradients.mean() + _NOT_DENORMAL**2)
        gradient *= (_SPARSE_RATE * rate / roots)[:, None]
        self.weights[0][used] -= gradient
