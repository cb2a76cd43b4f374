"""The rows that a predictor is trained or tested on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simsearch.numeric.arrays import Array, Features, group_codes
from simsearch.numeric.folds import k_fold, shuffled_keys
from simsearch.predictors.tasks import LabelKind, Rank, Targets
from simsearch.similarities.maps import Map
from simsearch.tables import Dataset


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """`truth` is the label kind's reading of the labels. `groups` are codes."""

    kind: LabelKind
    features: Features
    truth: Array
    groups: Array
    seed: int = 0
    scalable: Array | None = None
    """Marks the features that are numbers in units of their own. None where the similarity allows no scaling."""
    landmark_pool: Features = None
    """Candidates for landmarks, where they are not the rows themselves."""

    @classmethod
    def of(cls, kind: LabelKind, data: Dataset, seed: int = 0) -> Self:
        """Their features are the row numbers, until they are encoded. A row without a group is a group of its own."""
        numbers = groups = np.arange(len(data.table))
        if data.groups is not None:
            groups = group_codes(data.groups)
        return cls(kind, numbers, kind.truth(data), groups, seed)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def query_groups(self) -> Array | None:
        """When ranking, each row's query: only differences within one are to be fitted."""
        return self.groups if isinstance(self.kind, Rank) else None

    def targets(self) -> Targets:
        return self.kind.targets(self.truth, self.groups)

    def measures(self, scores: Array) -> dict[str, float]:
        return self.kind.measures(scores, self.truth, self.groups)

    def take(self, rows: Array) -> Self:
        return replace(self, features=self.features[rows], truth=self.truth[rows], groups=self.groups[rows])

    def at_most(self, count: int) -> Self:
        """A random `count` of the rows, in whole groups as far as can be."""
        if len(self) <= count:
            return self
        by_group = np.argsort(shuffled_keys(self.groups, self.seed), kind="stable")
        return self.take(np.sort(by_group[:count]))

    def fold(self, number: int, count: int, most_trained: int, most_tested: int) -> tuple[Self, Self] | None:
        """(training rows, test rows) of one of `count` folds. None if it has nothing to test, or one label to learn."""
        train, test = k_fold(shuffled_keys(self.groups, self.seed), count)[number]
        training = self.take(train).at_most(most_trained)
        if not test.any() or len(np.unique(training.truth)) < 2:
            return None
        return training, replace(self.take(test).at_most(most_tested), landmark_pool=None)

    def mapped(self, map: Map) -> Self:
        pool = None if self.landmark_pool is None else map(self.landmark_pool)
        return replace(self, features=map(self.features), landmark_pool=pool)
