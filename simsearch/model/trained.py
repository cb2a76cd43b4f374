"""A collection's model as it is stored. Nothing here trains, so opening one is quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np

from simsearch.answers.calibration import LABEL_KINDS, Calibration
from simsearch.answers.classes import Classes
from simsearch.answers.kind import LabelKind
from simsearch.model.experience import Copies, Experience
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array

if TYPE_CHECKING:
    from simsearch.matching.scorer import Scorer


@dataclass(frozen=True)
class Options:
    """What the user asked for, by name, so that a retrain can ask for it again."""

    learner: str = "auto"
    similarity: str | None = None
    index: str = "auto"
    encoders: Mapping[str, str] = field(default_factory=dict)
    text_model: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    task: str | None = None
    """One of `LABEL_KINDS`. None where it was left open, which acts as "classify"."""
    group: str | None = None
    time: str | None = None
    compare: Mapping[str, str] = field(default_factory=dict)
    """By column, a further similarity for the pair scorer."""

    @property
    def label_kind(self) -> type[LabelKind]:
        return LABEL_KINDS[self.task or Classes.name]


class HeldOutFigures(TypedDict):
    """The comparison with the plain distance. A margin is the half-width of a 95% interval."""

    metric: str
    """The name of the measure."""
    baseline: float
    learned: float
    baseline_margin: float
    learned_margin: float
    gain_margin: float
    helps: bool
    count: int
    best_sellers: NotRequired[float]
    """This and the next two are for baskets."""
    best_sellers_gain_margin: NotRequired[float]
    variety: NotRequired[float]


@dataclass(frozen=True, eq=False)
class Trained:
    ranker: Ranker
    options: Options
    learner: str
    chosen: Mapping[str, Any]
    """The settings that it was trained with."""
    experience: Experience
    heldout: HeldOutFigures | None = None
    calibration: Calibration = field(default_factory=Calibration)
    plain_calibration: Calibration = field(default_factory=Calibration)
    """The plain distance gets the same care, so that `evaluate` is fair to it."""
    split_columns: tuple[str, ...] = ()
    split_at: float = 0.0
    """Rows whose split hash of `split_columns` is below this were held out."""
    number: int = 1
    """Counts a collection's models: a build makes the first, and each retrain that switches makes the next."""
    scorer: "Scorer | None" = None
    """Decides on pairs. None unless it was trained with pairs; a question then fits one in memory."""
    copies: Copies | None = None
    """The near copies that the split kept together, if it had to."""
    judgements: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    """A fingerprint of each judged pair that it was trained with. Stored formats 1 and 2 have none."""
    refits: int = 0
    """How often it has been fitted again to a collection that had outgrown it."""

    @property
    def label_kind(self) -> type[LabelKind]:
        return self.options.label_kind

    @property
    def learned(self) -> bool:
        return self.learner != "none"

    @property
    def is_named_similarity(self) -> bool:
        """Whether it serves, just as it is, a similarity that the user named."""
        return not self.learned and self.options.similarity is not None
