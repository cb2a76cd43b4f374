"""Learning with any similarity: `fit` makes a predictor, and `goodness` says which similarity suits the labels."""

import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.encoders import Encoding, View, fit_view
from simsearch.errors import SimsearchError
from simsearch.predictors import storage
from simsearch.predictors.kernels import title
from simsearch.predictors.model import Model
from simsearch.predictors.rules import Job, Landmark, Nearest, Rule, rule_named
from simsearch.predictors.tasks import Task, examples_of, task_named
from simsearch.predictors.tuning import choose, some
from simsearch.progress import note
from simsearch.protocols import Similarity
from simsearch.registry import registry
from simsearch.settings import configure, settings_of
from simsearch.similarities.vectors import Cosine, Euclidean, Manhattan, Rbf
from simsearch.tables import Dataset, Schema, read_dataset, read_queries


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
        storage.check_target(Path(path), force)
    if landmarks_from is not None and method != "landmark":
        raise SimsearchError(f"The method {method!r} has no landmarks. Use --method landmark, or no --landmarks-from.")
    request = _Request.of(task, method, similarity, settings or {})
    rows = _read(data, task, seed, label=label, group=group, ids=ids, columns=columns, types=types)
    schema, view, similarities, job = request.pose(data, rows, seed)
    if landmarks_from is not None:
        pool = read_queries(landmarks_from, schema)
        if not len(pool):
            raise SimsearchError("The table of landmarks has no rows. Give at least one.")
        job = replace(job, pool=view.encode(pool))

    plan = choose(request.rule, similarities, view, job, request.sharpness)
    rule, scale, expansion = plan.fit(view, job)
    used = ({} if request.learned else _values(plan.similarity)) | _values(job.task) | _values(rule) | plan.choices
    facts = {"method": rule.name, "similarity": title(plan.similarity), "rows": len(job.examples), "settings": used}
    model = Model(job.task, schema, view, scale, expansion, facts)
    if path is not None:
        model.save(path, force=force)
    return model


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
    from simsearch.evaluation.goodness import assess, mark_best
    from simsearch.report import check_target, write_goodness

    if html is not None:
        check_target(Path(html))
    asked = list(similarities) if isinstance(similarities, list | tuple) else [similarities]
    if not asked or None in asked:
        raise SimsearchError("There is no similarity to assess. Name at least one with --similarity.")
    given = dict(settings or {})
    common = {key: value for key, value in given.items() if not any(_reaches(key, one) for one in asked)}
    requests = [
        _Request.of(task, "landmark", one, common | {key: given[key] for key in given if _reaches(key, one)})
        for one in asked
    ]
    rows = _read(data, task, seed, label=label, group=group, ids=ids, columns=columns, types=types)
    posed = [request.pose(data, rows, seed) for request in requests]  # every mistake shows before the long work
    reports = []
    for one, request, (_, view, (similarity,), job) in zip(asked, requests, posed, strict=True):
        name = os.fspath(one) if isinstance(one, str | os.PathLike) else "learned"
        assert isinstance(request.rule, Landmark)
        reports.append({"similarity": name} | assess(request.rule, similarity, view, job, request.sharpness))
    reports = mark_best(reports)
    if html is not None:
        write_goodness(reports, Path(html))
    return reports


@dataclass(frozen=True)
class _Request:
    """What the user asked for, checked before any data is read. `learned` is a collection's model."""

    task: Task
    rule: Rule
    similarity: Similarity | None
    learned: Any
    sharpness: float | None

    @classmethod
    def of(cls, task: str, method: str, similarity: Any, settings: Mapping[str, object]) -> "_Request":
        classes: dict[str, type] = {"task": task_named(task), "method": rule_named(method)}
        learned = None if similarity is None or _is_name(similarity) else _learned(similarity)
        if similarity is not None and learned is None:
            classes["similarity"] = registry().load("similarity", similarity)
        made = configure(classes, settings)
        if learned:  # it is used as it was learned, on its own features
            return cls(made["task"], replace(made["method"], scaling="none"), learned.similarity, learned, None)
        chosen = made.get("similarity")
        given = any(str(key).endswith("sharpness") for key in settings)
        sharpness = chosen.sharpness if given and isinstance(chosen, Rbf) else None
        return cls(made["task"], made["method"], chosen, None, sharpness)

    def pose(self, data: Any, rows: Dataset, seed: int) -> tuple[Schema, View, list[Similarity], Job]:
        """(how to read queries, their view, the candidate similarities, what to learn from)."""
        task, schema, table = self.task.fit(rows), rows.schema, rows.table
        numbered = examples_of(task, rows, np.arange(len(table)))
        kept = some(numbered, self.rule.rows, seed)
        if len(kept) < len(numbered):
            note(f"Learning from {len(kept):,} of the {len(numbered):,} rows. --set rows=N takes more.")
        if self.learned:
            schema = replace(self.learned.schema, label_column=schema.label_column, group_column=schema.group_column)
            table, view = read_queries(data, schema).take(kept.features), self.learned.view
        else:
            table = table.take(kept.features)
            view = fit_view(table, schema, self.similarity)
        job = Job(task, replace(kept, features=view.encode(table)), seed)
        return schema, view, [self.similarity] if self.similarity else self._candidates(view), job

    def _candidates(self, view: View) -> list[Similarity]:
        if isinstance(view, Encoding) and (view.sparse or view.unit):
            return [Cosine()] if isinstance(self.rule, Nearest) else [Cosine(), Rbf()]
        return [Euclidean(), Manhattan()] if isinstance(self.rule, Nearest) else [Euclidean(), Rbf(), Manhattan()]


def _read(data: Any, task: str, seed: int, **roles: Any) -> Dataset:
    if roles["label"] is None:
        raise SimsearchError("There is nothing to predict. Name the column with --label.")
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise SimsearchError(f"The seed cannot be {seed!r}: it takes a whole number, at least 0.")
    return read_dataset(data, numeric_label=task_named(task).numeric, **roles)


def _is_name(similarity: Any) -> bool:
    """A registered name wins over a folder of that name, which ./NAME still reaches."""
    if not isinstance(similarity, str):
        return False
    return similarity in registry().names("similarity") or not ("/" in similarity or Path(similarity).is_dir())


def _reaches(key: str, similarity: Any) -> bool:
    prefix, _, name = str(key).rpartition(".")
    known = settings_of(registry().load("similarity", similarity)) if _is_name(similarity) else {}
    return prefix in ("", "similarity") and name.replace("-", "_") in known


def _learned(source: Any) -> Any:
    from simsearch.collection import Collection

    if not isinstance(source, str | os.PathLike | Collection):
        raise SimsearchError(
            f"A similarity is a name, a Collection or a collection's folder, not a {type(source).__name__}. "
            "Give a class of your own a name with simsearch.register."
        )
    return (source if isinstance(source, Collection) else Collection.open(source))._state().model


def _values(configured: Any) -> dict[str, Any]:
    """The settings that have a value."""
    return {name: value for name in settings_of(type(configured)) if (value := getattr(configured, name)) is not None}
