"""The vote as stored format 1 calibrated it. Frozen: stored answers depend on it."""

from dataclasses import dataclass

import numpy as np

from simsearch.answers.vote import Vote
from simsearch.numeric.arrays import Array
from simsearch.numeric.odds import sigmoid


@dataclass(frozen=True, eq=False)
class Format1Vote(Vote):
    """It has no sharp temperature, and makes no allowance for small classes."""

    def _most_voters(self, class_sizes: Array) -> Array:
        return np.asarray(2 * class_sizes.clip(min=1) - 1)

    def _boost(self, class_sizes: Array) -> Array:
        return np.ones(len(class_sizes))

    def _confidence(self, scores: Array, codes: Array, winners: Array, sizes: Array) -> Array:
        return sigmoid(self.evidence(scores, codes, winners, sizes)[:, :-1] @ self.weights)
