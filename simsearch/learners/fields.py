"""Learning how much each field counts: few weights, so a few dozen matches are enough."""

from dataclasses import dataclass

import numpy as np

from simsearch.index.nearest import nearest
from simsearch.learners.plain import weighted
from simsearch.numeric.arrays import Array, dense, is_sparse
from simsearch.numeric.optimizers import descend
from simsearch.numeric.statistics import softmax
from simsearch.protocols import Similarity, Task
from simsearch.registry.settings import setting

_ANCHORS = 1000
_RIVALS = 20  # near misses for each anchor, in each round
_MOST_SEARCHED = 20_000
_START_BESIDE_TEXT = 0.05  # or the first near misses would be alike in price, and in nothing else
_SHARPNESS = 10  # of the softmax over cosines, at the start
_PULL = 0.1  # of the log weights towards their start
_STEPS = 200
_RATE = 0.2


@dataclass(frozen=True)
class Fields:
    """One weight for each column, and for each kind of n-gram in a text. It suits matching two tables."""

    rounds: int = setting(2, "how often near misses are sought, under the weights so far", least=1)

    def candidates(self, task: Task) -> list["Fields"]:
        """Labels are evidence enough for a richer model."""
        return [] if task.supervision.labelled else [self]

    def cost(self, task: Task) -> float:
        return 0  # beyond the plain distance

    def fit(self, task: Task) -> Similarity:
        rng = np.random.default_rng(task.seed)
        sections = _Sections.of(task)
        anchors, positives, negatives = task.supervision.triplets(_ANCHORS, rng, near_misses=False)
        distinct = np.unique(np.column_stack([anchors, positives]), axis=0, return_index=True)[1]
        anchors = anchors[distinct]
        choices = np.column_stack([positives, negatives])[distinct]  # the first is the right one
        pool = np.sort(rng.permutation(task.supervision.items)[:_MOST_SEARCHED])

        start = np.ones(len(sections.cosine))
        if sections.cosine.any():
            start[~sections.cosine] = _START_BESIDE_TEXT
        weights = start
        evidence = sections.compare(task, anchors, choices)
        for _ in range(self.rounds):
            similarity = weighted(task, weights[sections.of_feature])
            rivals = pool[nearest(similarity, task.inputs[anchors], task.inputs[pool], _RIVALS)[1]]
            choices = np.hstack([choices, rivals])
            evidence = np.hstack([evidence, sections.compare(task, anchors, rivals)])
            ignored = task.supervision.alike(anchors[:, None], choices) | (choices == anchors[:, None])
            ignored[:, 0] = False
            weights = _fit_weights(evidence, ignored, start)
        return weighted(task, (weights / weights.max())[sections.of_feature])


@dataclass(frozen=True, eq=False)
class _Sections:
    """The runs of features that each get one weight."""

    of_feature: Array
    cosine: Array
    """Marks the sections that are compared by cosine."""

    @classmethod
    def of(cls, task: Task) -> "_Sections":
        widths = [width for group in task.groups for width in group.sections]
        cosine = np.array([group.kind == "cosine" for group in task.groups for _ in group.sections])
        return cls(np.repeat(np.arange(len(widths)), widths), cosine & is_sparse(task.inputs))

    def compare(self, task: Task, anchors: Array, others: Array) -> Array:
        """Of shape (anchors, others, sections): each section's cosine, or minus half its squared distance."""
        from scipy import sparse

        width = len(self.of_feature)
        totals = sparse.csr_array((np.ones(width, np.float32), self.of_feature, np.arange(width + 1)))
        rows, places = np.unique(np.column_stack([anchors, others]), return_inverse=True)
        places = places.reshape(len(anchors), -1)
        scaled = task.standardize(task.inputs[rows])
        half_squares = dense((scaled * scaled) @ totals) * ~self.cosine / 2
        own = scaled[places[:, 0]]
        parts = [dense((own * scaled[other]) @ totals) - half_squares[other] for other in places[:, 1:].T]
        return np.asarray(np.stack(parts, axis=1) - half_squares[places[:, :1]])


def _fit_weights(evidence: Array, ignored: Array, start: Array) -> Array:
    """Weights under which a softmax over each anchor's choices picks the first. Logarithms make them positive."""
    origin = np.log(_SHARPNESS * start)
    logs = origin.copy()

    def gradients() -> list[Array]:
        weights = np.exp(logs)
        probabilities = softmax(np.where(ignored, -np.inf, evidence @ weights))
        probabilities[:, 0] -= 1
        return [(np.tensordot(probabilities, evidence, 2) * weights + _PULL * (logs - origin)) / len(evidence)]

    descend([logs], gradients, _STEPS, _RATE)
    return np.asarray(np.exp(logs))
