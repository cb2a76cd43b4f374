"""Boosted trees as the map: an item's vector is what they predict for it, beside the features that they used.

LightGBM grows them: it writes its trees out through a public method, where scikit-learn's are private, and it is the
quicker. A query needs only NumPy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from simsearch.learners import boosting
from simsearch.learners.mixing import class_count
from simsearch.learners.plain_part import fit_plain_part, sampled, with_plain_part
from simsearch.learners.preparation import all_cosine, dense_width
from simsearch.learners.targets import SOFTENING, as_vectors, labels_suffice, require_labels, target_of
from simsearch.numeric import trees
from simsearch.numeric.arrays import Array
from simsearch.protocols import Task
from simsearch.registry.settings import setting

_FEWEST_ROWS = 400  # on fewer, smooth models do better, and loading LightGBM would double the build's time
_MOST_OUTPUTS = {"low": 1, "normal": 10, "high": 50}  # each round grows a tree for each
_MOST_FEATURES_TIMES_OUTPUTS = 1000
_FEW_LEAVES = 6  # for a noisy yes or no; with more classes, small trees are slow to converge
_GAIN_POWER = 0.25  # a feature's gain spans orders of magnitude, and a weak one should still count
_LEAST_GAIN = 1e-4  # of the greatest
_TYPICAL_ROUNDS = 150
_COST_PER_LEAF = 15  # a split is tested in about the time of this many multiply-adds


@dataclass(frozen=True)
class Forest:
    """Boosted trees' chances, or their estimate of a quantity. It suits tables of mixed columns, and needs labels."""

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
        outputs = _outputs(task)
        too_wide = dense_width(task) * outputs > _MOST_FEATURES_TIMES_OUTPUTS and task.effort != "high"
        if too_wide or outputs > _MOST_OUTPUTS[task.effort]:
            return []
        if outputs == 1 and task.quantities is None and task.effort != "low":
            return [self, replace(self, leaves=_FEW_LEAVES)]
        return [self]

    def cost(self, task: Task) -> float:
        return (self.rounds or _TYPICAL_ROUNDS) * _outputs(task) * self.leaves * _COST_PER_LEAF

    def fit(self, task: Task) -> dict[str, Any]:
        require_labels(task, "forest")
        rate = min(2 * self.rate, 1) if task.trial and not self.rounds else self.rate  # half of the trees
        grown = boosting.boost(task, self.leaves, rate, self.rounds)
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
