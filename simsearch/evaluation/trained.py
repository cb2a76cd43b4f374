"""A collection's model as it is stored. Nothing here trains, so opening one is quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from simsearch.evaluation.voting import Vote
from simsearch.learners.metric import LearnedMetric
from simsearch.serialization import storable


@storable("options")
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


@storable("calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    vote: Vote = field(default_factory=Vote)
    threshold: float | None = None
    """The score above which a pair is called similar."""


@storable("trained")
@dataclass(frozen=True, eq=False)
class Trained:
    metric: LearnedMetric
    options: Options
    learner: str
    chosen: Mapping[str, Any]
    """The settings that it was trained with."""
    heldout: Mapping[str, Any] | None = None
    calibration: Calibration = field(default_factory=Calibration)
    plain_calibration: Calibration = field(default_factory=Calibration)
    """The plain distance gets the same care, so that `evaluate` is fair to it."""
    split_columns: tuple[str, ...] = ()
    split_at: float = 0.0
    """Rows whose draw from `split_columns` is below this were held out."""
