"""Boosted trees as the map: an item's vector is what they predict for it, beside the features that they used.

LightGBM grows them: it writes its trees out through a public method, where scikit-learn's are private, and it is the
quicker. A query needs only NumPy.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.learners.mixing import class_count
from simsearch.learners.plain_part import fit_plain_part, sampled, with_plain_part
from simsearch.learners.preparation import TEXT_DIRECTIONS, all_cosine, dense_width
from simsearch.learners.targets import SOFTENING, as_vectors, labels_suffice, require_labels, target_of, targets_of
from simsearch.numeric import trees
from simsearch.numeric.arrays import Array, is_sparse
from simsearch.protocols import Task
from simsearch.registry.settings import setting

_FEWEST_ROWS = 150  # on fewer, smooth models do better, and loading LightGBM would double the build's time
_MOST_QUICK_SPLITS = 400  # features times outputs: each round grows a tree for each output, and reads each feature
_FEW_LEAVES = 6  # for a noisy yes or no; with more classes, small trees are slow to converge
_ALL_BINS = 4000  # of all features; on a wide table, most of a tree's time goes on its histograms
_BIN_RANGE = (31, 255)
_LEAST_SPLIT_GAIN = 0.02  # in log-likelihood; without it, trees go on growing for classes that are already told apart
_GAIN_POWER = 0.25  # a feature's gain spans orders of magnitude, and a weak one should still count
_LEAST_GAIN = 1e-4  # of the greatest
_TYPICAL_ROUNDS = 150
_COST_PER_LEAF = 15  # a split is tested in about the time of this many multiply-adds

_PARAMETERS = {
    "feature_fraction_bynode": 0.5,
    "min_data_in_leaf": 5,
    "lambda_l2": 2.0,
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


@dataclass(frozen=True)
class Forest:
    """Boosted trees' class probabilities, or their estimate. It suits tables of mixed columns, and needs labels."""

    leaves: int = setting(24, "the most leaves of a tree", least=2, most=trees.MOST_LEAVES)
    rate: float = setting(0.1, "the share of each tree's correction that is taken", above=0, most=1)
    rounds: int | None = setting(None, "trees for each class; by default, chosen on a fifth of the rows", least=1)
    rank: int | None = setting(None, "dimensions of the result: fewer are quicker to search", least=1)
    plain: float = setting(0.6, "the weight of the plain distance in the mix", least=0)
    scalings = ("tamed",)
    labels_only = True

    def candidates(self, task: Task) -> list["Forest"]:
        if not labels_suffice(task) or len(task.labels) < _FEWEST_ROWS or all_cosine(task):
            return []
        if task.effort == "low":
            return [self] if _outputs(task) == 1 and not self.is_slow(task) else []
        if _outputs(task) == 1 and task.quantities is None:
            return [self, replace(self, leaves=_FEW_LEAVES)]
        return [self]

    def is_slow(self, task: Task) -> bool:
        width = dense_width(task) + (TEXT_DIRECTIONS if is_sparse(task.inputs) else 0)
        return width * _outputs(task) > _MOST_QUICK_SPLITS

    def cost(self, task: Task) -> float:
        return (self.rounds or _TYPICAL_ROUNDS) * _outputs(task) * self.leaves * _COST_PER_LEAF

    def fit(self, task: Task) -> dict[str, Any]:
        require_labels(task, "forest")
        rate = min(2 * self.rate, 1) if task.trial and not self.rounds else self.rate  # half of the trees
        grown = _boost(task, self.leaves, rate, self.rounds)
        state: dict[str, Any] = {**trees.pack(grown.trees), "sums": grown.sums, "target": target_of(task)}
        if state["target"] == "classes":
            state["sums"] = grown.sums * SOFTENING
        weights = (grown.gains / (grown.gains.max() or 1) + _LEAST_GAIN) ** _GAIN_POWER
        some = sampled(task.features)
        return state | fit_plain_part(task, some, _learned(some, state), self.plain, self.rank, weights)

    def embed(self, features: Array, state: Mapping[str, Any]) -> Array:
        return with_plain_part(_learned(features, state), features, state)


def _learned(features: Array, state: Mapping[str, Any]) -> Array:
    return as_vectors(trees.leaf_values(features, state) @ state["sums"], state["target"])


def _outputs(task: Task) -> int:
    classes = class_count(task.supervision)
    if task.quantities is not None or classes == 2:
        return 1
    return classes


@dataclass(frozen=True, eq=False)
class _Ensemble:
    trees: list[dict[str, Any]]
    """LightGBM's nested nodes."""
    sums: Array
    """Of shape (trees, outputs): how much of each tree's value goes to each output."""
    gains: Array
    """How much the splits on each feature lowered the loss."""


def _boost(task: Task, leaves: int, rate: float, rounds: int | None) -> _Ensemble:
    rows = np.flatnonzero(task.labels >= 0)
    features = task.features[rows]
    shared = _PARAMETERS | {"num_leaves": leaves, "learning_rate": rate, "seed": task.seed % 2**31}
    shared["max_bin"] = _bin_count(features)
    if task.quantities is None:
        shared["min_gain_to_split"] = _LEAST_SPLIT_GAIN
    all_trees: list[dict[str, Any]] = []
    sums = []
    gains = np.zeros(features.shape[1])
    for objective, values, outputs in _problems(task, rows):
        booster = _train(features, values, shared | objective, rounds, _OVERRUN[target_of(task)])
        grown = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
        all_trees += grown
        sums.append(np.tile(outputs, (len(grown) // len(outputs), 1)))
        gains += booster.feature_importance("gain")
    return _Ensemble(all_trees, np.concatenate(sums, dtype=np.float32), gains)


def _bin_count(features: Array) -> int:
    """For each feature. One that has only two values needs no share of them."""
    between = (features > features.min(axis=0)) & (features < features.max(axis=0))
    return int(np.clip(_ALL_BINS / max(int(between.any(axis=0).sum()), 1), *_BIN_RANGE))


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
