"""What stands in for the `Experience` that stored format 1 did not record. Frozen."""

from dataclasses import dataclass

import numpy as np

from simsearch.model.experience import Experience
from simsearch.numeric.arrays import Array

_MIN_UNSEEN = 20


@dataclass(frozen=True, eq=False)
class Format1Experience(Experience):
    """It never gives a reason to retrain."""

    split_at: float
    """Rows whose split hash is below this were held out; 0 if nothing was learned."""

    @property
    def had_pairs(self) -> bool:
        return True  # it may have

    def unseen(self, fingerprints: Array, held_out_hashes: Array) -> Array:
        """Only the rows that it held out are sure to be unseen.

        Where those are too few, all count. That can only favour the old model, so a new one that wins has earned it.
        """
        unseen = held_out_hashes < self.split_at
        return unseen if unseen.sum() >= _MIN_UNSEEN else np.ones(len(unseen), bool)

    def refitted(self, new: Experience) -> Experience:
        return self

    def _no_reason(self, *args: object, **kwargs: object) -> list[str]:
        return []

    new_pairs = new_labels = resized = changed_items = _no_reason
