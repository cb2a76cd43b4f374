"""The report's sections on a quantity."""

from typing import Any

import numpy as np

from simsearch.answers.neighbors import as_values
from simsearch.numeric.arrays import sample
from simsearch.report.cells import as_text, item_cells, query_cells
from simsearch.report.figures import GUIDE, LEARNED, PLAIN, Line, curves
from simsearch.training.evidence import Evidence, Side

_PLOTTED = 600
_DOT_AREA = 7
_ERRORS = 8
_COMPARABLES = 3


def contents(found: Evidence, columns: list[str]) -> dict[str, Any]:
    truth = as_values(found.truth)
    rows = sample(len(truth), _PLOTTED, np.random.default_rng(0))
    ends = [truth.min(), truth.max()]

    def plot(side: Side, color: str) -> str:
        points = Line(truth[rows], side.estimates.values[rows], color, dots=_DOT_AREA, joined=False)
        return curves([Line(ends, ends, GUIDE, dashed=True), points], xlabel="true value", ylabel="estimate")

    misses = np.abs(found.learned.estimates.values - truth)
    worst = np.argsort(-misses, kind="stable")[:_ERRORS]
    return {
        "estimates": {"plain": plot(found.baseline, PLAIN), "learned": plot(found.learned, LEARNED)},
        "errors": [_error(found, row, float(truth[row]), columns) for row in worst if misses[row]],
    }


def _rounded(estimate: float) -> str:
    return as_text(float(f"{estimate:.6g}"))


def _error(found: Evidence, row: int, truth: float, columns: list[str]) -> dict[str, Any]:
    side = found.learned
    positions = side.positions[row, :_COMPARABLES]
    hits = zip(found.ids(positions).tolist(), item_cells(found, positions, columns), strict=True)
    values = side.neighbors.values[row].tolist()
    return {
        "truth": as_text(truth),
        "answer": _rounded(side.estimates.values[row]),
        "confidence": None,
        "cells": query_cells(found, np.array([row]), columns)[0],
        "neighbors": [
            {"rank": rank + 1, "id": id, "label": as_text(values[rank]), "right": None, "cells": cells}
            for rank, (id, cells) in enumerate(hits)
        ],
    }
