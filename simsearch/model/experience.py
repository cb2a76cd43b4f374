"""A record of what a model was trained on: to compare it fairly with a later one, and to say when a retrain is due.

Rows are kept as fingerprints, which training/fingerprints.py makes.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from simsearch.answers.labels import distinct_tags
from simsearch.errors import listed
from simsearch.numeric.arrays import Array, find_sorted

_DUE_SHARE = 0.2  # of the items or pairs; a smaller change seldom moves a held-out figure beyond its margin
_MIN_NEW_PAIRS = 20
_MIN_NEW_CLASS_SIZE = 50  # before a class that a sample lacked is taken for a new one


def label_fingerprints(labels: Iterable[object]) -> Array:
    return np.fromiter((zlib.crc32(ascii(str(label)).encode()) for label in labels), np.uint32)


@dataclass(frozen=True, eq=False)
class Copies:
    """Groups of near copies, which every split keeps together."""

    hashes: Array
    """The split hashes of the labelled rows, ascending."""
    group_hashes: Array

    def regrouped(self, hashes: Array) -> Array:
        """The split hash of each row's group. A row that was not among them keeps its own."""
        places = find_sorted(self.hashes, hashes)
        return np.where(places >= 0, self.group_hashes[places], hashes)


@dataclass(frozen=True, eq=False)
class Experience:
    seen: Array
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
    events: int = field(default=0, kw_only=True)
    """How many the collection held."""

    @property
    def had_pairs(self) -> bool:
        return self.pairs > 0

    def unseen(self, fingerprints: Array, held_out_hashes: Array) -> Array:
        """Marks the rows or pairs that the shadow never saw. The hashes are theirs in a new split, or else infinite."""
        return ~np.isin(fingerprints, self.seen)

    def refitted(self, new: "Experience") -> "Experience":
        """A refit sees today's items, but learns from no pair or event."""
        return replace(new, pairs=self.pairs, events=self.events)

    def new_pairs(self, pairs: int) -> list[str]:
        """This and the methods below give a reason to retrain, or none."""
        count = pairs - self.pairs
        if count < max(_MIN_NEW_PAIRS, _DUE_SHARE * self.pairs):
            return []
        return [f"{count:,} more pairs were judged"]

    def new_events(self, events: int) -> list[str]:
        count = events - self.events
        return [f"{count:,} more events were stored"] if count >= max(_DUE_SHARE * self.events, 1) else []

    def new_labels(self, labels: Array, sizes: Array) -> list[str]:
        """`sizes` counts the items that have each of `labels`."""
        present = distinct_tags(labels[sizes >= (_MIN_NEW_CLASS_SIZE if self.sampled else 1)])
        new = np.flatnonzero(~np.isin(label_fingerprints(present), self.classes))
        if not len(new):
            return []
        return [f"there are new labels ({listed((present[place] for place in new), 3)})"]

    def resized(self, items: int, share: float = _DUE_SHARE) -> list[str]:
        if abs(items - self.items) < share * self.items:
            return []
        return [f"the items went from {self.items:,} to {items:,}"]

    def changed_items(self, labelled: Array) -> list[str]:
        """From the fingerprints of a random sample of today's labelled items."""
        if self.sampled or not len(labelled):
            return []
        changed = 1 - np.isin(labelled, self.labelled).mean()
        if changed < _DUE_SHARE:
            return []
        return [f"about {changed:.0%} of the labelled items were added or changed"]
