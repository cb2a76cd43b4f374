"""Landmarks that are trained.

With the kernel K(x, l) = max(0, x·l + b), an item's similarities to landmarks are one layer of a neural network, so the
landmarks can be learned along with the metric. A few hundred then do the work of thousands of fixed ones.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simsearch.learners import network_inputs
from simsearch.learners.mixing import class_count
from simsearch.learners.neighbors import neighbor_gradient, sphere_gradient
from simsearch.learners.plain_part import fit_plain_part, sampled, with_plain_part
from simsearch.learners.preparation import all_cosine, is_large, values_per_row
from simsearch.learners.targets import (
    SOFTENING,
    Target,
    as_vectors,
    has_few_classes,
    labels_suffice,
    predictions,
    target_of,
    targets_of,
)
from simsearch.numeric.arrays import Array, Features, cached, is_sparse, unit
from simsearch.numeric.optimizers import cosine_rates
from simsearch.numeric.perceptron import Perceptron, finish, forward
from simsearch.protocols import Task
from simsearch.registry.settings import setting
from simsearch.similarities.maps import Sketch

Batch = tuple[Array, Callable[[Array], Array]]
"""Rows, and the function from their outputs to the gradient of their mean loss."""

_FEWEST_ROWS = 400  # on fewer, fixed landmarks do as well
_FEWEST_PAIRS = 200
_NARROW = 128
_BROAD = 256  # for wide input, and for many rows
_MANY_ROWS = 10_000
_RATE_TIMES_WIDTH = 1.0
_TEXT_RATE = 3e-3
_SMOOTHING = 0.05  # of a label's weight, spread over all classes
_EPOCHS = {"low": 10, "normal": 30, "high": 60}
_TEXT_EPOCHS = {"low": 4, "normal": 8, "high": 16}
_FEWEST_STEPS = 150
_BATCH_RANGE = (64, 256)
_BATCHES_PER_EPOCH = 25
_PAIR_BATCH = 256
_PAIR_OUTPUTS = 32
_MOST_PAIR_STEPS = 3000
_TEXT_VARIANT: dict[str, Any] = {"noise": 0.5, "dropout": 0.3, "decay": 0.0, "plain": 1.3}
_SKETCH_SHARE = 0.7  # of a text's plain part, where the classes are few


@dataclass(frozen=True)
class Network:
    """A small neural network's output, from labels or pairs. It suits many rows, and is quick to search."""

    width: int | None = setting(None, "units of the first layer; by default 128, or 256 for large data", least=2)
    epochs: int | None = setting(None, "passes over the rows; by default 30 to 60, or 8 on text", least=1)
    dropout: float = setting(0.1, "the share of units left out of each step", least=0, most=0.9)
    noise: float = setting(0.0, "added to the inputs in training; on text, the share left out", least=0, most=0.9)
    decay: float = setting(0.05, "the pull of the weights towards 0", least=0, most=10)
    rank: int | None = setting(None, "dimensions of the result: fewer are quicker to search", least=1)
    plain: float = setting(1.0, "the weight of the plain distance in the mix", least=0)
    reads_sparse = True

    def candidates(self, task: Task) -> list["Network"]:
        supervision = task.supervision
        enough = np.count_nonzero(task.labels >= 0) >= _FEWEST_ROWS or supervision.given.similar.sum() >= _FEWEST_PAIRS
        if not enough:
            return []
        sized = replace(self, width=self._width(task))  # by all rows, though a trial has fewer
        if is_sparse(task.inputs):
            return [replace(sized, **_TEXT_VARIANT)] if labels_suffice(task) and task.effort != "low" else []
        return [sized]

    def cost(self, task: Task) -> float:
        width = self._width(task)
        if is_sparse(task.inputs):
            return width * (values_per_row(task) + class_count(task.supervision))
        inputs = network_inputs.direction_count(task)
        return values_per_row(task) * inputs + width * (inputs + width / 2)

    def fit(self, task: Task) -> dict[str, Any]:
        target = target_of(task) if labels_suffice(task) else "pairs"
        state: dict[str, Any] = {"target": target, "sphere": target == "pairs" and all_cosine(task)}
        prepared, features = cached(task.cache, Network, lambda: network_inputs.fit(task))
        inputs = network_inputs.prepare(features, prepared)
        network = self._train(task, inputs, target, state["sphere"])
        if target == "classes":
            network.weights[-1] *= SOFTENING
            network.biases[-1] *= SOFTENING
        state |= prepared | {"weights": network.weights, "biases": network.biases}
        if is_sparse(features):
            return state | self._fit_text_part(task, state)
        scales = 1 / np.linalg.norm(state["basis"], axis=0) if "basis" in state else None  # undoes the whitening
        some = sampled(features)
        return state | fit_plain_part(task, some, _learned(some, state), self.plain, self.rank, scales)

    def projection(self, state: Mapping[str, Any]) -> Array | None:
        return state.get("basis")

    def embed(self, features: Features, state: Mapping[str, Any]) -> Array:
        if not is_sparse(features):
            return with_plain_part(_learned(features, state), features, state)
        sums = _first_sums(features, state)
        outputs = finish(sums.copy(), state["weights"][1:], state["biases"][1:])
        return with_plain_part(_as_vectors(outputs, state), _text_part(features, sums, state), state)

    def _fit_text_part(self, task: Task, state: dict[str, Any]) -> dict[str, Any]:
        """On text, the first layer stands in for the plain features.

        It starts as a random projection of the n-grams, which preserves their cosines, and training adds to it.
        With few classes, what it adds drowns the rest, so an untrained sketch of the n-grams is mixed in.
        """
        some = sampled(task.features)
        sums = _first_sums(some, state)
        part: dict[str, Any] = {"center": sums.mean(axis=0)}
        if has_few_classes(task):
            part["sketch_share"] = _SKETCH_SHARE
        plain = _text_part(some, sums, part)
        learned = _learned(some, state)
        return part | fit_plain_part(task, plain, learned, self.plain, self.rank, directions=plain.shape[1])

    def _width(self, task: Task) -> int:
        large = task.inputs.shape[1] > network_inputs.WIDE or len(task.labels) > _MANY_ROWS
        return self.width or (_BROAD if large else _NARROW)

    def _train(self, task: Task, inputs: Features, target: Target, sphere: bool) -> Perceptron:
        rng = np.random.default_rng(task.seed)
        width = self._width(task)
        if is_sparse(inputs):
            hidden = [width]
            rate = _TEXT_RATE
            epochs = self.epochs or _TEXT_EPOCHS[task.effort]
        else:
            hidden = [width, width // 2]
            rate = _RATE_TIMES_WIDTH / max(width, _NARROW)
            epochs = self.epochs or _usual_epochs(task)
        if target == "pairs":
            outputs = _PAIR_OUTPUTS
            steps = int(np.clip(epochs * len(task.labels) / _PAIR_BATCH, _FEWEST_STEPS, _MOST_PAIR_STEPS))
            batches = _pair_batches(task, sphere, rng)
        else:
            outputs = 1 if target == "quantity" else class_count(task.supervision)
            rows = np.flatnonzero(task.labels >= 0)
            size = min(len(rows), int(np.clip(len(rows) / _BATCHES_PER_EPOCH, *_BATCH_RANGE)))
            steps = max(_FEWEST_STEPS, epochs * len(rows) // size)
            batches = _label_batches(task, rows, size, target, rng)

        network = Perceptron([inputs.shape[1], *hidden, outputs], self.dropout, self.decay, rng, is_sparse(inputs))
        for current, (rows, loss_gradient) in zip(cosine_rates(rate, steps), batches, strict=False):
            network.step(network_inputs.disturbed(inputs[rows], self.noise, rng), loss_gradient, current)
        return network


def _usual_epochs(task: Task) -> int:
    """Many wide rows, such as pixels, are still underfitted when a table's would begin to overfit."""
    if is_large(task) and task.inputs.shape[1] > network_inputs.WIDE:
        return 2 * _EPOCHS[task.effort]
    return _EPOCHS[task.effort]


def _learned(features: Features, state: Mapping[str, Any]) -> Array:
    outputs = forward(network_inputs.prepare(features, state), state["weights"], state["biases"])
    return _as_vectors(outputs, state)


def _first_sums(features: Features, state: Mapping[str, Any]) -> Array:
    return np.asarray(features @ state["weights"][0] + state["biases"][0])


def _text_part(features: Features, sums: Array, state: Mapping[str, Any]) -> Array:
    trained = unit(sums - state["center"])
    if "sketch_share" not in state:
        return trained
    share = state["sketch_share"]
    sketch = Sketch(sums.shape[1])(features)
    return np.asarray((1 - share) ** 0.5 * trained + share**0.5 * sketch)


def _as_vectors(outputs: Array, state: Mapping[str, Any]) -> Array:
    if state["sphere"]:
        return unit(outputs)
    return as_vectors(outputs, state["target"])


def _label_batches(task: Task, rows: Array, size: int, target: Target, rng: np.random.Generator) -> Iterator[Batch]:
    """Cross-entropy, or the squared error of a quantity: for both, the gradient is the prediction less the target."""
    targets = np.zeros((len(task.labels), 1 if target == "quantity" else class_count(task.supervision)), np.float32)
    targets[rows] = targets_of(task, rows)
    if target == "classes":
        targets += _SMOOTHING * (1 / targets.shape[1] - targets)
    while True:
        for batch in rng.permutation(rows)[: len(rows) // size * size].reshape(-1, size):
            yield batch, lambda outputs: (predictions(outputs, target) - targets[batch]) / size  # noqa: B023


def _pair_batches(task: Task, sphere: bool, rng: np.random.Generator) -> Iterator[Batch]:
    """The neighbors loss, which uses labels and pairs alike."""
    gradient = sphere_gradient if sphere else neighbor_gradient
    while True:
        rows, alike = task.supervision.batch(_PAIR_BATCH, rng)
        if len(rows) < 2:
            yield rows, np.zeros_like
        else:
            yield rows, lambda outputs: gradient(outputs, alike)  # noqa: B023
