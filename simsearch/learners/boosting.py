"""Growing boosted trees with LightGBM."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.learners.targets import target_of, targets_of
from simsearch.numeric.arrays import Array
from simsearch.protocols import Task

_PARAMETERS = {
    "feature_fraction_bynode": 0.5,
    "min_data_in_leaf": 10,
    "lambda_l2": 1.0,
    "num_threads": 1,  # folds run side by side, and the trees must not depend on the machine
    "force_col_wise": True,
    "verbose": -1,
}
_CHECKED_SHARE = 0.2
_FEWEST_CHECKED = 20  # rows; fewer cannot say when to stop
_ROUNDS_UNCHECKED = 50
_MOST_ROUNDS = 1000
_PATIENCE = 15
# Rounds past the best loss cost little accuracy, and move each item towards its own label, which is its vote.
_OVERRUN = {"classes": 1.5, "tags": 1.5, "quantity": 1.2}


@dataclass(frozen=True, eq=False)
class Grown:
    trees: list[dict[str, Any]]
    """LightGBM's nested nodes."""
    sums: Array
    """Of shape (trees, outputs): how much of each tree's value goes to each output."""
    gains: Array
    """How much the splits on each feature lowered the loss."""


def boost(task: Task, leaves: int, rate: float, rounds: int | None) -> Grown:
    rows = np.flatnonzero(task.labels >= 0)
    features = task.features[rows]
    shared = _PARAMETERS | {"num_leaves": leaves, "learning_rate": rate, "seed": task.seed % 2**31}
    trees: list[dict[str, Any]] = []
    sums = []
    gains = np.zeros(features.shape[1])
    for objective, values, outputs in _problems(task, rows):
        booster = _train(features, values, shared | objective, rounds, _OVERRUN[target_of(task)])
        grown = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
        trees += grown
        sums.append(np.tile(outputs, (len(grown) // len(outputs), 1)))
        gains += booster.feature_importance("gain")
    return Grown(trees, np.concatenate(sums, dtype=np.float32), gains)


def _problems(task: Task, rows: Array) -> list[tuple[dict[str, Any], Array, Array]]:
    """For each model to train: (its objective, each row's target, the outputs that each tree of a round adds to)."""
    target = target_of(task)
    if target == "quantity":
        return [({"objective": "regression"}, targets_of(task, rows)[:, 0], np.ones((1, 1)))]
    if target == "tags":
        tags = targets_of(task, rows).T
        outputs = np.eye(len(tags))
        return [({"objective": "binary"}, has, output[None]) for has, output in zip(tags, outputs, strict=True)]
    classes = int(task.labels.max()) + 1
    if classes == 2:
        return [({"objective": "binary"}, task.labels[rows], np.array([[-0.5, 0.5]]))]
    return [({"objective": "multiclass", "num_class": classes}, task.labels[rows], np.eye(classes))]


def _train(features: Array, values: Array, parameters: dict[str, Any], rounds: int | None, overrun: float) -> Any:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise SimsearchError(f"LightGBM could not be loaded ({error}). On macOS, run: brew install libomp") from None

    values = np.ascontiguousarray(values)  # or LightGBM warns of the copy that it makes
    everything = lightgbm.Dataset(features, values, params=parameters | {"feature_pre_filter": False}).construct()
    checked = np.random.default_rng(parameters["seed"]).random(len(values)) < _CHECKED_SHARE
    if rounds is None and checked.sum() >= _FEWEST_CHECKED:
        stopped = lightgbm.train(
            parameters,
            everything.subset(np.flatnonzero(~checked).tolist()),
            _MOST_ROUNDS,
            valid_sets=[everything.subset(np.flatnonzero(checked).tolist())],
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        )
        rounds = math.ceil(overrun * stopped.best_iteration)
    return lightgbm.train(parameters, everything, rounds or _ROUNDS_UNCHECKED)
