"""The report's table of the worst errors, each with its query's cells and its nearest items."""

from typing import Any

import numpy as np

from simsearch.answers.labels import as_values
from simsearch.encoders.costly import thumbnail_column
from simsearch.numeric.arrays import Array
from simsearch.tables import Schema, Table, records
from simsearch.training.evidence import LabelEvaluation

_ERRORS = 8
_NEIGHBORS = 3
_LONGEST_CELL = 240


def of_labels(found: LabelEvaluation, columns: list[str]) -> list[dict[str, Any]]:
    """The most confident wrong answers. The nearest hit with a right label is added, to show what was missed."""
    side = found.learned
    wrong = np.flatnonzero(~found.right(side))
    relevant = found.relevant(side.neighbors.codes)
    errors = []
    for row in wrong[np.argsort(-side.answers.confidence[wrong], kind="stable")[:_ERRORS]]:
        ranks = np.union1d(np.arange(relevant.shape[1])[:_NEIGHBORS], np.flatnonzero(relevant[row])[:1])
        labels = [label_text(label) for label in found.classes[side.neighbors.codes[row, ranks]]]
        error = {
            "truth": label_text(found.truth[row]),
            "answer": label_text(side.answers.labels[row]),
            "confidence": side.answers.confidence[row],
        }
        errors.append(error | _rows(found, row, ranks, labels, relevant[row, ranks].tolist(), columns))
    return errors


def of_quantities(found: LabelEvaluation, columns: list[str]) -> list[dict[str, Any]]:
    side = found.learned
    truth = as_values(found.truth)
    misses = np.abs(side.answers.labels - truth)
    ranks = np.arange(side.positions.shape[1])[:_NEIGHBORS]
    errors = []
    for row in np.argsort(-misses, kind="stable")[: min(_ERRORS, np.count_nonzero(misses))]:
        labels = [_as_text(value) for value in side.neighbors.values[row, ranks].tolist()]
        rounded = float(f"{side.answers.labels[row]:.6g}")
        error = {"truth": _as_text(float(truth[row])), "answer": _as_text(rounded), "confidence": None}
        errors.append(error | _rows(found, row, ranks, labels, [None] * len(ranks), columns))
    return errors


def _rows(
    found: LabelEvaluation, row: int, ranks: Array, labels: list[str], right: list[bool | None], columns: list[str]
) -> dict[str, Any]:
    """A query's cells, and its neighbours at some ranks."""
    schema = found.learned.ranker.schema
    positions = found.learned.positions[row, ranks]
    cells = _cells(found.rows(positions), schema, columns)
    hits = zip(ranks + 1, found.ids(positions), labels, right, cells, strict=True)
    return {
        "cells": _cells(found.queries.take(np.array([row])), schema, columns)[0],
        "neighbors": [dict(zip(("rank", "id", "label", "right", "cells"), hit, strict=True)) for hit in hits],
    }


def _cells(table: Table, schema: Schema, columns: list[str]) -> list[list[dict[str, str | None]]]:
    """For each row and column a text, and perhaps a thumbnail as a data address."""
    pictures = {name: table.others.get(thumbnail_column(name), [None] * len(table)) for name in columns}
    return [
        [{"text": _as_text(row[name]), "picture": pictures[name][number]} for name in columns]
        for number, row in enumerate(records(table, schema))
    ]


def label_text(label: Any) -> str:
    if isinstance(label, tuple | list):
        return " | ".join(sorted(map(str, label))) or "(no tag)"
    return str(label)


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        value = ", ".join(map(_as_text, value[:_LONGEST_CELL]))
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
