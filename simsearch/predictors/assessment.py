"""How well one similarity suits the labels: the landmark rule's held-out error, as its size and its ridge vary."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array
from simsearch.predictors.kernels import is_psd, title
from simsearch.predictors.linear import LeastSquares
from simsearch.predictors.margin_curve import measure_margins
from simsearch.predictors.request import EncodedData, FitRequest
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.rules import DEFAULT_RIDGE, RIDGES, ROUNDS, LandmarkRule
from simsearch.predictors.scaling import Scaler, scalings
from simsearch.predictors.selection import choose
from simsearch.predictors.tasks import Classify, Rank
from simsearch.predictors.training_set import TrainingSet
from simsearch.similarities.landmarks import choose_landmarks, is_costly
from simsearch.similarities.maps import Landmarks, apply

_PARTS = 3  # one is held out
_FEWEST_ROWS = 12

# Several similarities are assessed in one run, so each gets fewer rows and landmarks than a fit does.
_MOST_ROWS = 3000
_MOST_COSTLY_ROWS = 600
_MOST_LANDMARKS = 1000

_LEAST_LAST_STEP = 1.25  # the curve's last landmark count is at least this many times the one before


def assess(request: FitRequest, encoded: EncodedData) -> dict[str, Any]:
    """Every figure comes from a third of the rows that neither chose the settings nor trained any weight."""
    assert isinstance(request.rule, LandmarkRule)
    (similarity,) = encoded.similarities
    training, held = _hold_out(encoded.training, is_costly(similarity))
    count = request.rule.landmarks or min(request.rule.count(similarity), _MOST_LANDMARKS)
    # A learned scaling would judge what was learned, and not the similarity.
    scaling = scalings(encoded.view, similarity, training.features, request.rule.scaling)[0]
    rule = replace(request.rule, scaling=scaling, landmarks=count)
    setup = choose(rule, [similarity], encoded.view, training, request.sharpness)
    assert isinstance(setup.rule, LandmarkRule)
    ridge = setup.rule.ridge or DEFAULT_RIDGE

    with progress.step(f"Measuring {title(similarity)}"):
        scale = Scaler(encoded.view, training, similarity).fit(scaling)
        training = training.scaled(scale)
        kernel = setup.kernel(training)
        rng = np.random.default_rng(training.seed)
        landmarks = choose_landmarks(kernel, training.features, count, rng, rule.choice == "diverse")
        landmarks = rng.permutation(landmarks)  # so that the first few are a random few
        embed = Landmarks(kernel, training.features[landmarks])
        training = training.scaled(lambda features: apply(embed, features))
        held = replace(held, features=apply(embed, scale(held.features)))

        curves = _Curves(rule, training, held, landmarks)
        by_landmarks = curves.by_landmarks(ridge)
        report = {
            "task": training.kind.name,
            "psd": is_psd(training.features[landmarks]),
            "settings": setup.choices | {"ridge": ridge},
            "heldout_rows": len(held),
            "measure": curves.measure,
            "error": by_landmarks[-1]["error"],
            "landmark_curve": by_landmarks,
        }
        if isinstance(training.kind, Classify):
            classes = len(training.kind.classes)
            return report | dict(measure_margins(training.rows, held, landmarks, curves.peak, classes, rng))
        return report | {"bound_curve": curves.by_bound()}


def _hold_out(whole: TrainingSet, costly: bool) -> tuple[TrainingSet, LabelledRows]:
    most = _MOST_COSTLY_ROWS if costly else _MOST_ROWS
    train, test = whole.rows.folds(_PARTS, whole.seed)[0]
    trained = whole.rows.take(train).at_most(most, whole.seed)
    held = whole.rows.take(test).at_most(most, whole.seed)
    if len(whole.rows) < _FEWEST_ROWS or not trained.has_two_labels():
        raise SimsearchError(
            f"goodness holds out a third of the rows, in whole groups, and these {len(whole.rows)} leave too little "
            f"to learn from. Give at least {_FEWEST_ROWS} rows, with several for each label."
        )
    return replace(whole, rows=trained), held


@dataclass(frozen=True, eq=False)
class _Curves:
    """The features of both sides are similarities to the training rows numbered `landmarks`."""

    rule: LandmarkRule
    training: TrainingSet
    held: LabelledRows
    landmarks: Array

    @property
    def peak(self) -> float:
        """The largest similarity, by which K is scaled into [−1, 1]."""
        return float(max(np.abs(self.training.features).max(), np.abs(self.held.features).max())) or 1.0

    @property
    def measure(self) -> str:
        name = self.training.kind.measure
        return f"1 - {name}" if self._higher_is_better else name

    def by_landmarks(self, ridge: float) -> list[dict[str, float]]:
        sizes = []
        size = 2
        while _LEAST_LAST_STEP * size < len(self.landmarks):
            sizes.append(size)
            size *= 2
        sizes.append(len(self.landmarks))
        return [{"landmarks": size, "error": self._judge(self._problem(size), ridge)[1]} for size in sizes]

    def by_bound(self) -> list[dict[str, float]]:
        problem = self._problem(len(self.landmarks))
        points = sorted(self._judge(problem, ridge) for ridge in RIDGES)
        return [{"bound": bound, "error": error} for bound, error in points]

    @property
    def _higher_is_better(self) -> bool:
        return isinstance(self.training.kind, Classify | Rank)

    def _problem(self, size: int) -> LeastSquares:
        design = self.training.features[:, :size].copy()
        among = design[self.landmarks[:size]]
        return LeastSquares.of(design, among, self.training.targets(), self.rule.bias, self.training.query_groups)

    def _judge(self, problem: LeastSquares, ridge: float) -> tuple[float, float]:
        """(the bound B on the weights w = d α of the scaled K, the held-out error)."""
        kind = self.training.kind
        used, weights, bias = problem.solve(ridge, self.rule.sparse, ROUNDS)
        scores = self.held.features[:, used] @ weights + bias
        value = kind.measures(scores, self.held)[kind.measure]
        bound = float(np.abs(weights).max()) * len(used) * self.peak
        return bound, 1 - value if self._higher_is_better else value
