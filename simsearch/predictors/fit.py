"""`simsearch.fit`: a predictor over any similarity."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simsearch.errors import SimsearchError, option
from simsearch.numeric.arrays import Features
from simsearch.predictors import folder
from simsearch.predictors.kernels import title
from simsearch.predictors.model import Model
from simsearch.predictors.request import EncodedData, FitRequest, read_labelled
from simsearch.predictors.selection import choose
from simsearch.registry.settings import settings_of
from simsearch.tables import read_queries
from simsearch.tables.queries import as_source


def fit(
    data: Any,
    *,
    task: str,
    label: Any,
    group: Any = None,
    method: str = "landmark",
    similarity: Any = None,
    landmarks_from: Any = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    ids: Any = None,
    path: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> Model:
    """Learn to predict `label` from similarities to other rows. Settings left open are chosen on held-out rows.

    `task` is "classify", "regress", "ordinal" or "rank", and `method` is "landmark", "svm", "smooth" or "nearest".
    `similarity` is a name, a Collection or a collection's folder; by default, one is chosen. `label` and `group` are
    column names or sequences; a group is a query when ranking, and is never split when rows are held out.
    `landmarks_from` is a second table, which needs no labels. With `path`, the model is saved there.
    """
    if path is not None:
        folder.check_target(Path(path), force)
    if landmarks_from is not None and method != "landmark":
        raise SimsearchError(
            f"The method {method!r} has no landmarks. "
            f"Use {option('--method', 'landmark')}, or no {option('--landmarks-from')}."
        )
    request = FitRequest.of(task, method, similarity, settings or {})
    sheet, dataset = read_labelled(data, task, seed, label=label, group=group, ids=ids, columns=columns, types=types)
    encoded = request.encode(sheet, dataset, seed)
    training = encoded.training
    if landmarks_from is not None:
        training = replace(training, landmark_pool=_read_pool(landmarks_from, encoded))

    setup = choose(request.rule, encoded.similarities, encoded.view, training, request.sharpness)
    rule, scale, expansion = setup.fit(encoded.view, training)

    used = _setting_values(training.kind) | _setting_values(rule) | setup.choices
    if request.ranker is None:
        used = _setting_values(setup.similarity) | used
    facts = {
        "method": rule.name,
        "similarity": title(setup.similarity),
        "rows": len(training.rows),
        "settings": used,
    }
    model = Model(training.kind, encoded.schema, encoded.view, scale, expansion, facts)
    if path is not None:
        model.save(path, force=force)
    return model


def _read_pool(data: object, encoded: EncodedData) -> Features:
    table = read_queries(as_source(data), encoded.schema)
    if not len(table):
        raise SimsearchError("The table of landmarks has no rows. Give at least one.")
    return encoded.view.encode(table)


def _setting_values(configured: object) -> dict[str, object]:
    """The settings that have a value."""
    values = {name: getattr(configured, name) for name in settings_of(type(configured))}
    return {name: value for name, value in values.items() if value is not None}
