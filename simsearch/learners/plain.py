"""Nothing learned."""

from dataclasses import dataclass, replace

import numpy as np

from simsearch.arrays import Array
from simsearch.learners.task import Task
from simsearch.protocols import Similarity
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
        if self.similarity is not None:
            return servable(adapt(self.similarity, task.raw, task.seed), task.raw, task.seed)
        if task.encoding.unit and not task.encoding.sparse:
            return Projection(Affine(np.full(task.raw.shape[1], len(task.encoding.parts) ** -0.5)), "ip")
        return weighted(task, np.ones(task.raw.shape[1]))


def weighted(task: Task, weights: Array) -> Similarity:
    """The plain similarity, with a weight on each feature's share in it."""
    standard = task.standard
    if not isinstance(standard, Rescale):
        return Projection(replace(standard, matrix=standard.matrix * np.sqrt(weights)))
    differences, best = np.ones(len(weights), bool), 0.0
    for part, span in task.encoding.spans():
        if getattr(part.encoder, "unit", False):
            differences[span], best = False, best + float(weights[span].max())
    return Blend(replace(standard, factors=standard.factors * np.sqrt(weights)), differences, best)
