"""The report's sections on classes and tags."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, objects
from simsearch.report.cells import item_cells, label_text, query_cells
from simsearch.report.figures import GUIDE, LEARNED, PLAIN, Line, curves
from simsearch.report.layout import query_map
from simsearch.training.evidence import Evidence, Side

_CONFUSIONS = 12
_WEAKEST = 12
_ERRORS = 8
_NEIGHBORS = 3
_DOT_AREAS = (8, 220)  # of an empty bin, and what all the queries would add
_FEW_QUERIES = 20  # the steps of a curve over fewer are marked with dots


def contents(found: Evidence, report: Mapping[str, Any], columns: list[str]) -> dict[str, Any]:
    truth = objects(map(label_text, found.truth))
    page = {
        "map": None,
        "confusions": [],
        "reliability": _reliability(report),
        "coverage": _coverage(found),
        "wrong": int((~found.right(found.learned)).sum()),
        "weakest": _weakest(report),
        "errors": [_error(found, row, truth[row], columns) for row in _worst(found)],
    }
    if found.task == "tags":
        return page
    plain = _confusions(found, found.baseline, truth)
    learned = _confusions(found, found.learned, truth)
    sizes = Counter(truth)
    commonest = [
        {"truth": true, "answer": answer, "plain": plain[true, answer], "learned": count, "of": sizes[true]}
        for (true, answer), count in learned.most_common(_CONFUSIONS)
    ]
    return page | {"map": query_map(found, truth, plain + learned), "confusions": commonest}


def _confusions(found: Evidence, side: Side, truth: Array) -> Counter[tuple[str, str]]:
    """How often each (true label, wrong answer) came up."""
    wrong = ~found.right(side)
    return Counter(zip(truth[wrong], map(label_text, side.answers[wrong]), strict=True))


def _weakest(report: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The classes with the least recall, or the tags with the least F1."""
    key = "tag_f1" if report["task"] == "tags" else "class_recall"
    learned = report["learned"][key]
    counts = report.get("class_counts", {})
    return [
        {"name": name, "plain": report["baseline"][key].get(name, 0), "learned": learned[name], "of": counts.get(name)}
        for name in sorted(learned, key=learned.get)[:_WEAKEST]
    ]


def _reliability(report: Mapping[str, Any]) -> str:
    least, added = _DOT_AREAS
    lines = [Line([0, 1], [0, 1], GUIDE, dashed=True)]
    for side, color in (("baseline", PLAIN), ("learned", LEARNED)):
        bins = report[side]["reliability"]
        said = [each["confidence"] for each in bins]
        right = [each["accuracy"] for each in bins]
        areas = [least + added * each["count"] / report["queries"] for each in bins]
        lines.append(Line(said, right, color, dots=areas))
    return curves(lines, percent="xy", xlabel="confidence", ylabel="accuracy", xlim=(0, 1.02), ylim=(0, 1.02))


def _coverage(found: Evidence) -> str:
    count = len(found.truth)
    answered = np.unique(np.ceil(np.linspace(0.1, 1, 91) * count).astype(int))
    dots = 12 if count < _FEW_QUERIES else 0
    lines = []
    for side, color in ((found.baseline, PLAIN), (found.learned, LEARNED)):
        right = found.right(side)[np.argsort(-side.confidence, kind="stable")].cumsum()
        lines.append(Line(answered / count, right[answered - 1] / answered, color, dots=dots))
    return curves(lines, percent="xy", xlabel="share of queries answered, surest first", ylabel="accuracy")


def _worst(found: Evidence) -> list[int]:
    """The queries whose wrong answers were given with most confidence."""
    wrong = np.flatnonzero(~found.right(found.learned))
    surest_first = np.argsort(-found.learned.confidence[wrong], kind="stable")
    return list(wrong[surest_first[:_ERRORS]])


def _error(found: Evidence, row: int, truth: str, columns: list[str]) -> dict[str, Any]:
    """A wrong answer with its nearest hits, and the nearest of the right class, which shows what was missed."""
    side = found.learned
    relevant = found.relevant(side.codes)[row]
    ranks = np.union1d(np.arange(min(_NEIGHBORS, len(relevant))), np.flatnonzero(relevant)[:1])
    positions = side.positions[row, ranks]
    hits = zip(ranks, found.ids(positions).tolist(), item_cells(found, positions, columns), strict=True)
    return {
        "truth": truth,
        "answer": label_text(side.answers[row]),
        "confidence": side.confidence[row],
        "cells": query_cells(found, np.array([row]), columns)[0],
        "neighbors": [
            {
                "rank": rank + 1,
                "id": id,
                "label": label_text(found.classes[side.codes[row, rank]]),
                "right": relevant[rank],
                "cells": cells,
            }
            for rank, id, cells in hits
        ],
    }
