"""Held-out parts of the training rows, on which setups are judged."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from simsearch.encoders import View
from simsearch.numeric.arrays import Array, Features
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.rules import Rule, Stage
from simsearch.predictors.scaling import FitScaling, Scaler
from simsearch.predictors.setups import Setup
from simsearch.predictors.training_set import TrainingSet
from simsearch.protocols import Similarity
from simsearch.serialization import dumps
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import Decay, Wrapping, is_costly
from simsearch.similarities.maps import apply

_PARTS = 5
_USUAL_FOLDS = 3  # of the parts; more add time, and seldom change the choice
_FEWEST_ROWS = 20  # with fewer, held-out figures are noise, and defaults do better
_ENOUGH_HELD = 2000  # rows, after which no further fold is made
_MOST_HELD = 3000
_COSTLY_ROWS = 400  # on each side of the one fold that a costly similarity gets


@dataclass(frozen=True, eq=False)
class Fold:
    scaler: Scaler
    held: LabelledRows
    scaled: dict[FitScaling, tuple[TrainingSet, Features]] = field(default_factory=dict)
    """By scaling, the training rows and the held-out features."""
    similarities: dict[bytes, Array] = field(default_factory=dict)

    def losses(self, setup: Setup, stage: Stage) -> dict[Rule, float]:
        """The held-out loss for each way to settle the rule."""
        training, held_features = self._scaled(setup.scaling)
        kernel = self._remembering(setup.kernel(training))
        fits: Iterator[tuple[Rule, Expansion]] = setup.rule.fits(kernel, training, stage)
        losses = {}
        for rule, expansion in fits:
            losses[rule] = training.kind.loss(apply(expansion, held_features), self.held)
        return losses

    def _scaled(self, scaling: FitScaling) -> tuple[TrainingSet, Features]:
        if scaling not in self.scaled:
            scale = self.scaler.fit(scaling)
            self.scaled[scaling] = self.scaler.training.scaled(scale), scale(self.held.features)
        return self.scaled[scaling]

    def _remembering(self, kernel: Similarity) -> Similarity:
        if isinstance(kernel, Decay) and (is_costly(kernel) or kernel.accepts != "vector"):
            return replace(kernel, similarity=_Remembered(kernel.similarity, self.similarities))
        return kernel


@dataclass(frozen=True, eq=False)
class _Remembered(Wrapping):
    """A slow similarity, computed once for all the widths and ridges that are tried."""

    known: dict[bytes, Array]

    def pairwise(self, queries: Features, items: Features) -> Array:
        key = hashlib.sha256(dumps((queries, items))).digest()
        if key not in self.known:
            self.known[key] = pairwise(self.similarity, queries, items)
        return self.known[key]


def make_folds(view: View, training: TrainingSet, similarity: Similarity, most_trained: int) -> list[Fold]:
    """One split of a large table, several of a small one, and none of a tiny one."""
    rows = training.rows
    if len(rows) < _FEWEST_ROWS:
        return []
    costly = is_costly(similarity)
    most_held = _MOST_HELD
    if costly:
        most_trained = most_held = _COSTLY_ROWS

    folds: list[Fold] = []
    for part, (train, test) in enumerate(rows.folds(_PARTS, training.seed)):
        trained = rows.take(train).at_most(most_trained, training.seed)
        held = rows.take(test).at_most(most_held, training.seed)
        if len(held) and trained.has_two_labels():
            scaler = Scaler(view, replace(training, rows=trained), similarity)
            folds.append(Fold(scaler, held))
        enough = sum(len(fold.held) for fold in folds) >= _ENOUGH_HELD
        if folds and (costly or enough or part + 1 >= _USUAL_FOLDS):
            break
    return folds
