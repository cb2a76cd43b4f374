"""Edit distance between texts."""

from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from simsearch.numeric.arrays import Array
from simsearch.registry.settings import setting


@dataclass(frozen=True)
class Edit:
    """Minus the Levenshtein distance: the fewest characters to insert, delete or replace. Letter case counts."""

    accepts = "text"
    distance = True
    normalize: bool = setting(False, "divide by the length of the longer text")

    def pairwise(self, queries: Array, items: Array) -> Array:
        scorer = Levenshtein.normalized_distance if self.normalize else Levenshtein.distance
        return np.asarray(0 - cdist(list(queries), list(items), scorer=scorer, dtype=np.float32))
