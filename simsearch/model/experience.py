"""What a model learned from, in fingerprints. `training/novelty.py` writes and reads it."""

from dataclasses import dataclass

from simsearch.numeric.arrays import Array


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
