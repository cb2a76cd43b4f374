"""Chooses the settings left open, one at a time, on held-out training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simsearch import progress
from simsearch.encoders import View
from simsearch.numeric import parallel
from simsearch.predictors.folds import Fold, make_folds
from simsearch.predictors.kernels import title
from simsearch.predictors.rules import NearestRule, Rule, Stage, SvmRule, UnsuitableError
from simsearch.predictors.scaling import FitScaling, scalings
from simsearch.predictors.setups import Setup
from simsearch.predictors.training_set import TrainingSet
from simsearch.protocols import Similarity
from simsearch.similarities.landmarks import is_distance
from simsearch.similarities.vectors import Rbf

_FIRST_SHARPNESS = 1.0
_LEAST_SHARPNESS = 1 / 16  # the kernel is all but linear here
_MOST_SHARPNESS = 128  # and here it sees only the nearest row
_WORTHWHILE = 0.999  # a new width must bring the loss below this share of the old


def choose(
    rule: Rule, similarities: Sequence[Similarity], view: View, training: TrainingSet, sharpness: float | None
) -> Setup:
    """Settle the width, the scaling, the similarity, and then the rule's own setting. `sharpness` is that of `rbf`."""
    if isinstance(rule, SvmRule):
        similarities = rule.affordable(similarities, training.features)
    possible = scalings(view, similarities[0], training.features, rule.scaling)
    folds = make_folds(view, training, similarities[0], rule.trial_rows)
    chooser = _Chooser(rule, sharpness, folds)
    best = chooser.start(similarities[0], possible[0], _FIRST_SHARPNESS)
    if not folds:
        return best

    with progress.step("Choosing settings on held-out rows"), parallel.serial_blas():
        best = chooser.with_best_width(best)
        best = chooser.best_of([replace(best, scaling=scaling) for scaling in possible])
        width = best.sharpness or _FIRST_SHARPNESS
        starts = [chooser.start(similarity, best.scaling, width) for similarity in similarities]
        best = chooser.best_of([chooser.with_best_width(start) for start in starts])
        if rule.settled:
            return best
        return replace(best, rule=chooser.judge(best, "trial")[1])


@dataclass(frozen=True, eq=False)
class _Chooser:
    rule: Rule
    rbf_sharpness: float | None
    folds: Sequence[Fold]
    rough_losses: dict[tuple[int, FitScaling, float | None], float] = field(default_factory=dict)

    def start(self, similarity: Similarity, scaling: FitScaling, width: float) -> Setup:
        """The setup with this width, unless the user gave one or the kernel has none."""
        has_width = _is_open_rbf(similarity) or is_distance(similarity)
        if isinstance(self.rule, NearestRule) or not has_width:
            return Setup(self.rule, similarity, scaling, None)
        return Setup(self.rule, similarity, scaling, self._given_width(similarity) or width)

    def with_best_width(self, setup: Setup) -> Setup:
        """Double or halve the width for as long as the loss falls."""
        width = setup.sharpness
        if width is None or self._given_width(setup.similarity):
            return setup
        for factor in (2, 0.5):
            while _LEAST_SHARPNESS <= width * factor <= _MOST_SHARPNESS:
                other = replace(setup, sharpness=width * factor)
                if not self._rough_loss(other) < _WORTHWHILE * self._rough_loss(setup):
                    break
                setup = other
                width *= factor
        return setup

    def best_of(self, setups: Sequence[Setup]) -> Setup:
        if len(setups) == 1:
            return setups[0]
        return min(setups, key=self._rough_loss)

    def judge(self, setup: Setup, stage: Stage) -> tuple[float, Rule]:
        """(the least loss over all folds, the rule with the settings that gave it)."""
        try:
            by_fold = parallel.run(lambda fold: fold.losses(setup, stage), self.folds)
        except UnsuitableError:
            return np.inf, setup.rule  # should every candidate be so, the final fit says why
        totals = {rule: sum(losses[rule] for losses in by_fold) for rule in by_fold[0]}
        best = min(totals, key=totals.__getitem__)
        mean = totals[best] / len(self.folds)
        progress.logger.debug("%s %s %s: %g", title(setup.similarity), setup.choices, best, mean)
        return totals[best], best

    def _rough_loss(self, setup: Setup) -> float:
        key = id(setup.similarity), setup.scaling, setup.sharpness
        if key not in self.rough_losses:
            self.rough_losses[key] = self.judge(setup, "rough")[0]
        return self.rough_losses[key]

    def _given_width(self, similarity: Similarity) -> float | None:
        if _is_open_rbf(similarity):
            return self.rbf_sharpness
        return getattr(self.rule, "decay", None)


def _is_open_rbf(similarity: Similarity) -> bool:
    return isinstance(similarity, Rbf) and not similarity.gamma
