"""`simsearch.fit`: a predictor over any similarity."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from simsearch import progress
from simsearch.errors import SimsearchError, option
from simsearch.predictors import folder
from simsearch.predictors.model import Model
from simsearch.predictors.request import FitRequest, read_labelled
from simsearch.predictors.scaling import fit_scaling
from simsearch.predictors.tuning import tune
from simsearch.registry.settings import settings_of
from simsearch.similarities.landmarks import kernel_name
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
    rows = encoded.rows
    if landmarks_from is not None:
        pool = read_queries(as_source(landmarks_from), encoded.schema)
        if not len(pool):
            raise SimsearchError("The table of landmarks has no rows. Give at least one.")
        rows = replace(rows, landmark_pool=encoded.view.encode(pool))

    best = tune(request.method, encoded.similarities, rows, request.sharpness)
    with progress.step("Fitting"):
        scale = fit_scaling(rows, best.scaling)
        rows = rows.mapped(scale)
        fitted, expansion = next(best.method.fits(best.kernel(rows), rows, "final"))

    used = _setting_values(rows.kind) | _setting_values(fitted) | best.kernel_settings
    if request.ranker is None:
        used = _setting_values(best.similarity) | used
    facts = {"method": method, "similarity": kernel_name(best.similarity), "rows": len(rows), "settings": used}
    model = Model(rows.kind, encoded.schema, encoded.view, scale, expansion, facts)
    if path is not None:
        model.save(path, force=force)
    return model


def _setting_values(configured: object) -> dict[str, object]:
    """The settings that have a value."""
    values = {name: getattr(configured, name) for name in settings_of(type(configured))}
    return {name: value for name, value in values.items() if value is not None}
