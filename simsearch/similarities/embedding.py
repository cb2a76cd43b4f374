"""A non-linear learner's `embed`, with the state that its `fit` returned, as a map."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, Features
from simsearch.registry.blame import blaming, fault


@dataclass(frozen=True, eq=False)
class Embedding:
    learner: Any
    state: Mapping[str, Any]
    width: int = 0
    """Of the vectors, once it is known."""

    def __call__(self, features: Features) -> Array:
        with blaming(self.learner):
            vectors = np.asarray(self.learner.embed(features, self.state), np.float32)
        rows = features.shape[0]
        if vectors.ndim != 2 or vectors.shape != (rows, self.width or vectors.shape[1] or 1):
            due = f"({rows}, {self.width or 'width'})"
            raise fault(self.learner, f"returned shape {vectors.shape} from embed, where {due} was due")
        # Features too large for float32 are the user's to mend, and the ranker names their row.
        if not np.isfinite(vectors).all() and abs(features).max() < np.sqrt(np.finfo(np.float32).max):
            raise fault(self.learner, "returned NaN or infinity from embed")
        return vectors
