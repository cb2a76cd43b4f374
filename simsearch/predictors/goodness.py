"""`simsearch.goodness`: how well each of some similarities suits the labels."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simsearch.errors import SimsearchError, option
from simsearch.predictors.assessment import assess
from simsearch.predictors.request import FitRequest, has_setting, read_labelled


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
    from simsearch.report import check_target, write_goodness

    if html is not None:
        check_target(Path(html))
    asked = list(similarities) if isinstance(similarities, list | tuple) else [similarities]
    if not asked or None in asked:
        raise SimsearchError(f"There is no similarity to assess. Name at least one with {option('--similarity')}.")
    requests = [FitRequest.of(task, "landmark", one, _settings_for(one, asked, settings or {})) for one in asked]
    sheet, dataset = read_labelled(data, task, seed, label=label, group=group, ids=ids, columns=columns, types=types)
    encodings = [request.encode(sheet, dataset, seed) for request in requests]  # mistakes show before the long work

    reports: list[dict[str, Any]] = []
    for one, request, encoded in zip(asked, requests, encodings, strict=True):
        name = os.fspath(one) if isinstance(one, str | os.PathLike) else "learned"
        reports.append({"similarity": name} | assess(request, encoded))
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
