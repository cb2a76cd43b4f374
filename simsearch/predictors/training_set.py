"""What a rule learns from."""

from dataclasses import dataclass, replace
from typing import Self

from simsearch.numeric.arrays import Array, Features
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.tasks import LabelKind, Rank, Targets
from simsearch.similarities.maps import Map


@dataclass(frozen=True, eq=False)
class TrainingSet:
    kind: LabelKind
    rows: LabelledRows
    seed: int
    landmark_pool: Features = None
    """Candidates for landmarks, where they are not the rows themselves."""

    @property
    def features(self) -> Features:
        return self.rows.features

    @property
    def query_groups(self) -> Array | None:
        """When ranking, each row's query: only differences within one are to be fitted."""
        return self.rows.groups if isinstance(self.kind, Rank) else None

    def targets(self) -> Targets:
        return self.kind.targets(self.rows)

    def scaled(self, scale: Map) -> Self:
        rows = replace(self.rows, features=scale(self.features))
        pool = None if self.landmark_pool is None else scale(self.landmark_pool)
        return replace(self, rows=rows, landmark_pool=pool)
