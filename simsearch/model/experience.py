"""What a model learned from, in fingerprints. `training/novelty.py` writes and reads it."""

from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array


@dataclass(frozen=True, eq=False)
class Copies:
    """Groups of near copies, which every split keeps together."""

    hashes: Array
    """The split hashes of the labelled rows, ascending."""
    group_hashes: Array

    def regrouped(self, hashes: Array) -> Array:
        """The split hash of each row's group. A row that was not among them keeps its own."""
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, self.group_hashes[places], hashes)


@dataclass(frozen=True, eq=False)
class Experience:
    taught: Array
    """The labelled rows and the pairs that the shadow saw. A later model is compared with it on others."""
    labelled: Array
    """Each labelled row of the sample, with its label."""
    classes: Array
    """The sample's classes or tags."""
    items: int
    """How many the collection held."""
    sampled: bool
    """Whether that was more than training looked at."""
    pairs: int
