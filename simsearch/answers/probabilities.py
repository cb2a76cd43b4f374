"""The chances behind a classification. They are worked out only when they are read."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from simsearch.answers.tags import TagAnswers
from simsearch.answers.vote import Vote
from simsearch.numeric.arrays import Array

_LEADING = 5  # how many classes are listed, or how many tags beside those that were given
_UNVOTED_TAG = 1e-4  # the chance of a tag that no neighbour has


@dataclass(frozen=True, eq=False)
class ClassChances:
    vote: Vote
    shares: Array
    codes: Array
    """Of the voters, shaped as `shares`."""
    confidence: Array
    labels: Array
    present: Array
    """The codes of the classes that some item has."""

    def leading(self) -> list[dict[Hashable, float]]:
        """For each query, the likeliest classes that got a vote. Where the classes are few, all of them."""
        voted, unvoted = self._chances
        others = self.labels[self.present].tolist() if len(self.present) <= _LEADING else []
        order = np.argsort(-voted, axis=1, kind="stable")
        labels = self.labels[np.take_along_axis(self.codes, order, axis=1)].tolist()
        chances = np.take_along_axis(voted, order, axis=1).tolist()
        leading = []
        for own_labels, own_chances, rest in zip(labels, chances, unvoted.tolist(), strict=True):
            found = dict(zip(own_labels, own_chances, strict=True))
            found |= {label: rest for label in others if label not in found}
            leading.append(dict(itertools.islice(found.items(), _LEADING)))
        return leading

    def of(self, labels: Sequence[Hashable]) -> Array:
        voted, unvoted = self._chances
        places = {label: place for place, label in enumerate(self.labels[self.present])}
        columns = np.array([places.get(label, len(places)) for label in labels], int)
        matrix = np.zeros((len(voted), len(places) + 1))  # the last column is for labels that no item has
        matrix[:, :-1] = unvoted[:, None]
        np.put_along_axis(matrix, np.searchsorted(self.present, self.codes), voted, axis=1)
        return matrix[:, columns]

    @functools.cached_property
    def _chances(self) -> tuple[Array, Array]:
        return self.vote.chances(self.shares, self.codes, self.confidence, len(self.present))


@dataclass(frozen=True, eq=False)
class TagChances:
    answers: TagAnswers

    def leading(self) -> list[dict[Hashable, float]]:
        leading = []
        for chances in self.answers.ranked():
            given = sum(chance > 0.5 for chance in chances.values())
            leading.append(dict(itertools.islice(chances.items(), given + _LEADING)))
        return leading

    def of(self, labels: Sequence[Hashable]) -> Array:
        candidates = self.answers.candidates
        places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
        columns = np.array([places.get(tag, len(places)) for tag in candidates.tags], int)
        matrix = np.full((len(self.answers.confidence), len(places) + 1), _UNVOTED_TAG)
        matrix[candidates.queries, columns] = self.answers.chances
        return matrix[:, [places[label] for label in labels]]
