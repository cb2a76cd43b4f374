"""`simsearch.goodness`: how well each of some similarities suits the labels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.errors import SimsearchError, option
from simsearch.numeric.algebra import is_psd
from simsearch.numeric.arrays import Array
from simsearch.predictors.linear import LeastSquares
from simsearch.predictors.margin_curve import measure_margins
from simsearch.predictors.methods import DEFAULT_RIDGE, ITERATIONS, RIDGES, LandmarkMethod
from simsearch.predictors.request import EncodedData, FitRequest, has_setting, read_labelled
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.scaling import fit_scaling, scalings
from simsearch.predictors.tasks import Classify, Rank
from simsearch.predictors.tuning import tune
from simsearch.report import check_target, write_goodness
from simsearch.similarities.landmarks import choose_landmarks, is_costly, kernel_name
from simsearch.similarities.maps import Landmarks, apply

_FOLDS = 3  # one is held out
_FEWEST_ROWS = 12

# Several similarities are assessed in one run, so each gets fewer rows and landmarks than a fit does.
_MOST_ROWS = 3000
_MOST_COSTLY_ROWS = 600
_MOST_LANDMARKS = 1000

_LEAST_LAST_STEP = 1.25  # the curve's last landmark count is at least this many times the one before


def goodness(
    data: Any,
    *,
    label: Any,
    similarities: Any,
    task: str = "classify",
    group: Any = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    ids: Any = None,
    html: str | os.PathLike[str] | None = None,
) -> list[dict[str, Any]]:
    """Measure, on held-out rows, how well each similarity suits the labels. Returns plain data, one dict for each.

    `similarities` holds names, Collections or collections' folders. The one to use has `"best": True`. A setting
    reaches every similarity that has it. `html` is a page to plot the curves on. The other arguments are `fit`'s.
    """
    if html is not None:
        check_target(Path(html))
    asked = list(similarities) if isinstance(similarities, list | tuple) else [similarities]
    if not asked or None in asked:
        raise SimsearchError(f"There is no similarity to assess. Name at least one with {option('--similarity')}.")
    requests = [FitRequest.of(task, "landmark", one, _settings_for(one, asked, settings or {})) for one in asked]
    sheet, dataset = read_labelled(data, task, seed, label=label, group=group, ids=ids, columns=columns, types=types)
    encodings = [request.encode(sheet, dataset, seed) for request in requests]  # mistakes show before the slow part

    reports: list[dict[str, Any]] = []
    for one, request, encoded in zip(asked, requests, encodings, strict=True):
        name = os.fspath(one) if isinstance(one, str | os.PathLike) else "learned"
        reports.append({"similarity": name} | _assess(request, encoded))
    # Among equal errors, the widest margin wins.
    best = min(reports, key=lambda report: (report["error"], -report.get("gamma", 0)))
    for report in reports:
        report["best"] = report is best
    if html is not None:
        write_goodness(reports, Path(html))
    return reports


def _settings_for(similarity: object, asked: Sequence[object], settings: Mapping[str, object]) -> dict[str, object]:
    """The settings, less those that only other similarities have."""
    return {
        key: value
        for key, value in settings.items()
        if has_setting(similarity, key) or not any(has_setting(other, key) for other in asked)
    }


def _assess(request: FitRequest, encoded: EncodedData) -> dict[str, Any]:
    """Every figure comes from a third of the rows that neither chose the settings nor trained any weight."""
    method = request.method
    assert isinstance(method, LandmarkMethod)
    (similarity,) = encoded.similarities
    training, test = _hold_out(encoded.rows, _MOST_COSTLY_ROWS if is_costly(similarity) else _MOST_ROWS)
    count = method.landmarks or min(method.count(similarity), _MOST_LANDMARKS)
    # A learned scaling would measure what was learned, and not the similarity.
    scaling = scalings(training, similarity, method.scaling)[0]
    best = tune(replace(method, scaling=scaling, landmarks=count), [similarity], training, request.sharpness)
    assert isinstance(best.method, LandmarkMethod)
    ridge = best.method.ridge or DEFAULT_RIDGE

    with progress.step(f"Measuring {kernel_name(similarity)}"):
        scale = fit_scaling(training, scaling)
        training = training.mapped(scale)
        kernel = best.kernel(training)
        rng = np.random.default_rng(training.seed)
        landmarks = choose_landmarks(kernel, training.features, count, rng, method.choice == "diverse")
        landmarks = rng.permutation(landmarks)  # so that the first few are a random few
        embed = Landmarks(kernel, training.features[landmarks])
        training = training.mapped(lambda features: apply(embed, features))
        test = test.mapped(lambda features: apply(embed, scale(features)))
        peak = float(max(np.abs(training.features).max(), np.abs(test.features).max())) or 1.0  # K / peak is in [−1, 1]

        curves = _Curves(method, training, test, landmarks)
        by_landmarks = curves.by_landmarks(ridge)
        kind = training.kind
        report = {
            "task": kind.name,
            "psd": is_psd(training.features[landmarks]),
            "settings": best.kernel_settings | {"ridge": ridge},
            "heldout_rows": len(test),
            "measure": f"1 - {kind.measure}" if isinstance(kind, Classify | Rank) else kind.measure,
            "error": by_landmarks[-1]["error"],
            "landmark_curve": by_landmarks,
        }
        if isinstance(kind, Classify):
            return report | measure_margins(training, test, landmarks, peak, len(kind.classes), rng)
        return report | {"bound_curve": curves.by_bound(peak)}


def _hold_out(rows: LabelledRows, most: int) -> tuple[LabelledRows, LabelledRows]:
    fold = rows.fold(0, _FOLDS, most, most)
    if len(rows) < _FEWEST_ROWS or fold is None:
        raise SimsearchError(
            f"goodness holds out a third of the rows, in whole groups, and these {len(rows)} leave too little "
            f"to learn from. Give at least {_FEWEST_ROWS} rows, with several for each label."
        )
    return fold


@dataclass(frozen=True, eq=False)
class _Curves:
    """The features of both sides are similarities to the training rows numbered `landmarks`."""

    method: LandmarkMethod
    training: LabelledRows
    test: LabelledRows
    landmarks: Array

    def by_landmarks(self, ridge: float) -> list[dict[str, float]]:
        count = len(self.landmarks)
        sizes = [2**power for power in range(1, count.bit_length()) if _LEAST_LAST_STEP * 2**power < count]
        return [{"landmarks": size, "error": self._solve(self._problem(size), ridge)[1]} for size in [*sizes, count]]

    def by_bound(self, peak: float) -> list[dict[str, float]]:
        problem = self._problem(len(self.landmarks))
        points = sorted(self._solve(problem, ridge) for ridge in RIDGES)
        return [{"bound": bound * peak, "error": error} for bound, error in points]

    def _problem(self, size: int) -> LeastSquares:
        rows = self.training
        design = rows.features[:, :size].copy()
        landmark_kernel = design[self.landmarks[:size]]
        return LeastSquares.of(design, landmark_kernel, rows.targets(), self.method.bias, rows.query_groups)

    def _solve(self, problem: LeastSquares, ridge: float) -> tuple[float, float]:
        """(the bound on the weights w = d α, the held-out error)."""
        kind = self.training.kind
        used, weights, bias = problem.solve(ridge, self.method.sparse, ITERATIONS)
        value = self.test.measures(self.test.features[:, used] @ weights + bias)[kind.measure]
        error = 1 - value if isinstance(kind, Classify | Rank) else value
        return float(np.abs(weights).max()) * len(used), error
