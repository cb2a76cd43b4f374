"""What the page on the goodness of similarities shows."""

import itertools
from typing import Any

from simsearch.report.figures import COLORS, Line, curves


def contents(reports: list[dict[str, Any]]) -> dict[str, Any]:
    reports = [report | {"color": color} for report, color in zip(reports, itertools.cycle(COLORS))]

    def lines(curve: str, x: str, y: str, **style: Any) -> list[Line]:
        """One for each similarity, without the points that a logarithmic axis has no place for."""
        kept = [([point for point in report[curve] if point[x] > 0], report["color"]) for report in reports]
        return [Line([p[x] for p in points], [p[y] for p in points], color, **style) for points, color in kept]

    def errors(curve: str, x: str, label: str) -> str:
        found = lines(curve, x, "error", dots=14)
        scale = "log" if any(len(line.x) for line in found) else "linear"
        return curves(found, xlabel=label, ylabel=reports[0]["measure"], xscale=scale)

    page = {"reports": reports, "landmarks": errors("landmark_curve", "landmarks", "landmarks")}
    if "curve" not in reports[0]:
        return page | {"bounds": errors("bound_curve", "bound", "weight bound B")}
    margins = lines("plain_curve", "gamma", "epsilon", dashed=True) + lines("curve", "gamma", "epsilon")
    return page | {
        "margins": curves(
            margins, percent="y", xlabel="margin γ", ylabel="share of rows ε", xscale="log", ylim=(0, 1.02)
        )
    }
