"""What the page on a collection shows: the verdict, the measures, and then the sections that suit its labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.answers.labels import as_values
from simsearch.numeric.arrays import sample
from simsearch.report import errors, labels
from simsearch.report.figures import GUIDE, LEARNED, PLAIN, Line, curves
from simsearch.report.wording import FEWEST_TO_SPEAK_OF, against_best_sellers, verdict
from simsearch.training.evidence import LabelEvaluation, Side

_WEIGHTS = 12
_COLUMNS = 5
_PLOTTED_ESTIMATES = 600
_DOT_AREA = 7
_MARK_AREA = 60
_LOWER_IS_BETTER = ("calibration_error", "rmse", "mae", "interval_width")
_HEADLINES = {
    "exact_match": "The share with every tag right",
    "accuracy": "Accuracy",
    "mae": "The mean error",
    "f1": "F1",
    "ndcg": "The quality of the ranking (NDCG)",
    "hit@1": "The share that find their match first",
    "auc": "The probability that a similar pair scores above a different one",
    "precision": "The share of neighbours with the right label",
}


@dataclass(frozen=True)
class Measure:
    name: str
    plain: float | None
    learned: float
    margin: float | None
    """Of the change, at 95%."""

    @property
    def title(self) -> str:
        """In words, for a main measure."""
        return _HEADLINES.get(self.name) or _HEADLINES[self.name.partition("@")[0]]

    @property
    def lower_is_better(self) -> bool:
        return self.name in _LOWER_IS_BETTER

    @property
    def change(self) -> float | None:
        return None if self.plain is None else self.learned - self.plain

    @property
    def gain(self) -> float:
        change = self.change or 0.0
        return -change if self.lower_is_better else change

    @property
    def is_clear(self) -> bool:
        return self.margin is not None and abs(self.gain) > self.margin


def contents(found: LabelEvaluation | Mapping[str, Any], info: dict[str, Any]) -> dict[str, Any]:
    report: Mapping[str, Any] = found.report() if isinstance(found, LabelEvaluation) else found
    measures = [
        Measure(name, report["baseline"].get(name), value, report.get("margins", {}).get(name))
        for name, value in report["learned"].items()
        if isinstance(value, float)
    ]
    headline = _headline(measures)
    weights = sorted(info["weights"].items(), key=lambda pair: -pair[1])
    page = {
        "info": info,
        "report": report,
        "verdict": _verdict(headline, info, report),
        "headline": headline,
        "colors": {"plain": PLAIN, "learned": LEARNED},
        "measures": measures,
        "weights": weights[:_WEIGHTS],
        "other_weights": [share for _, share in weights[_WEIGHTS:]],
    }
    if "best_sellers" in report:
        name = f"ndcg@{report['k']}"
        figures = report["learned"][name], report["best_sellers"][name], report["best_sellers_margins"][name]
        return page | {"sections": "baskets.html", "against_best_sellers": against_best_sellers(*figures)}
    if not isinstance(found, LabelEvaluation):
        return page | {"sections": "pairs.html", "curve": _precision_recall(report)}
    # A vector's numbers tell a reader nothing, so it is shown only when there is nothing else.
    readable = [name for name, _ in weights if info["columns"][name] != "vector"]
    columns = readable[:_COLUMNS] or [weights[0][0]]
    page["columns"] = columns
    if found.kind.numeric:
        page["plain_estimates"] = _estimates(found, found.baseline, PLAIN)
        page["learned_estimates"] = _estimates(found, found.learned, LEARNED)
        return page | {"sections": "quantities.html", "errors": errors.of_quantities(found, columns)}
    page |= labels.contents(found, report)
    return page | {"sections": "labels.html", "errors": errors.of_labels(found, columns)}


def _headline(measures: list[Measure]) -> Measure | None:
    """The first of the main measures that has clearly changed, or else the first of them."""
    testable = {}
    for measure in measures:
        if measure.margin is not None and measure.plain is not None:
            testable[measure.name] = measure
            testable[measure.name.partition("@")[0]] = measure  # whatever k was
    main = [testable[name] for name in _HEADLINES if name in testable]
    return min(main, key=lambda measure: not measure.is_clear, default=None)


def _verdict(headline: Measure | None, info: dict[str, Any], report: Mapping[str, Any]) -> str:
    if headline is None or headline.margin is None or report.get("queries", report.get("pairs")) < FEWEST_TO_SPEAK_OF:
        return "There is too little here to tell whether learning helps."
    if info["learner"] == "none" and not headline.is_clear:
        return "Nothing is learned, so these are the figures of plain search."
    return verdict(headline.gain, headline.margin)


def _estimates(found: LabelEvaluation, side: Side, color: str) -> str:
    truth = as_values(found.truth)
    rows = sample(len(truth), _PLOTTED_ESTIMATES, np.random.default_rng(0))
    ends = [truth.min(), truth.max()]
    points = Line(truth[rows], side.answers.labels[rows], color, dots=_DOT_AREA, joined=False)
    return curves([Line(ends, ends, GUIDE, dashed=True), points], xlabel="true value", ylabel="estimate")


def _precision_recall(report: Mapping[str, Any]) -> str | None:
    figures = report["learned"]
    points = report.get("curve")
    if not points or figures["precision"] is None:
        return None
    line = Line([point["recall"] for point in points], [point["precision"] for point in points], LEARNED)
    chosen = Line([figures["recall"]], [figures["precision"]], LEARNED, dots=_MARK_AREA)
    return curves([line, chosen], percent="xy", xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
