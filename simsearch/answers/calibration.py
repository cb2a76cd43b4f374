"""What is stored of how scores become answers. fitting.py settles it."""

from dataclasses import dataclass, field, replace

from simsearch.answers.estimate import Estimate
from simsearch.answers.score_map import ScoreMap
from simsearch.answers.tags import TagVote
from simsearch.answers.vote import Vote

LABEL_KINDS = ("classify", "tags", "regress")


@dataclass(frozen=True, eq=False)
class Calibration:
    """How scores become answers."""

    vote: Vote = field(default_factory=Vote)
    threshold: float | None = None
    """The score above which a pair is called similar."""
    slope: float | None = None
    """The log odds of "similar" that a unit of score adds."""
    tags: TagVote | None = None
    estimate: Estimate | None = None
    score_map: ScoreMap | None = None
    """From the shadow's scores to those that the rest was settled on. None where they are the same."""
    vocabulary: Vote | None = None
    """Its familiarities are the held-out rows' `vocabulary_shares`. Only a learned model on words has it."""

    def suiting(self, label_kind: str) -> "Calibration":
        """With the usual rule for tags or a quantity, where training had no labels to settle one on."""
        if label_kind == "tags" and self.tags is None:
            return replace(self, tags=TagVote())
        if label_kind == "regress" and self.estimate is None:
            return replace(self, estimate=Estimate())
        return self
