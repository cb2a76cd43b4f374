"""Nothing learned."""

from dataclasses import dataclass, replace

import numpy as np

from simsearch.learners.preparation import all_cosine
from simsearch.numeric.arrays import Array, is_sparse
from simsearch.protocols import Similarity, Task
from simsearch.similarities.calls import adapt
from simsearch.similarities.maps import Affine, Rescale
from simsearch.similarities.served import Blend, Projection, servable


@dataclass(frozen=True)
class Unlearned:
    """The plain distance: Euclidean on standardised numbers and one-hot categories, cosine on text and embeddings.

    With --similarity, that similarity's own ranking, on the user's own values.
    """

    similarity: Similarity | None = None

    def fit(self, task: Task) -> Similarity:
        inputs = task.inputs
        if self.similarity is not None:
            return servable(adapt(self.similarity, inputs, task.seed), inputs, task.seed)
        if all_cosine(task) and not is_sparse(inputs):
            mean_of_cosines = Affine(np.full(inputs.shape[1], len(task.groups) ** -0.5))
            return Projection(mean_of_cosines, "ip")
        return weighted(task, np.ones(inputs.shape[1]))


def weighted(task: Task, weights: Array) -> Similarity:
    """The plain similarity, with a weight on each feature's share in it."""
    standard = task.standardize
    if isinstance(standard, Affine):
        return Projection(replace(standard, matrix=standard.matrix * np.sqrt(weights)))
    assert isinstance(standard, Rescale)
    differences = np.ones(len(weights), bool)
    best_cosines = 0.0
    for group in task.groups:
        if group.kind == "cosine":
            differences[group.span] = False
            best_cosines += float(weights[group.span].max())
    return Blend(replace(standard, factors=standard.factors * np.sqrt(weights)), differences, best_cosines)
