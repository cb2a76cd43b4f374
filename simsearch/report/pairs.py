"""The report's section on judged pairs."""

from collections.abc import Mapping
from typing import Any

from simsearch.report.figures import LEARNED, Line, curves

_MARK_AREA = 60


def contents(report: Mapping[str, Any]) -> dict[str, Any]:
    figures = report["learned"]
    points = report.get("curve")
    if not points or figures["precision"] is None:
        return {"curve": None}
    line = Line([point["recall"] for point in points], [point["precision"] for point in points], LEARNED)
    chosen = Line([figures["recall"]], [figures["precision"]], LEARNED, dots=_MARK_AREA)
    bounds = (0, 1.02)
    return {
        "curve": curves([line, chosen], percent="xy", xlabel="recall", ylabel="precision", xlim=bounds, ylim=bounds)
    }
