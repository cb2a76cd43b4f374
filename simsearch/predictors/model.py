"""A fitted predictor."""

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.arrays import Array
from simsearch.encoders import View
from simsearch.errors import DamagedFileError, SimsearchError
from simsearch.predictors import storage
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.tasks import Classify, Task, examples_of
from simsearch.serialization import FORMAT, storable
from simsearch.similarities.maps import Map, apply
from simsearch.tables import Schema, Table, read_like, read_queries


@storable("model")
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A predictor made by `simsearch.fit`. It never changes, so threads may share it."""

    _task: Task
    _schema: Schema
    _view: View
    _scale: Map
    _expansion: Expansion
    _facts: Mapping[str, Any]

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a model from its folder."""
        importlib.import_module("simsearch.learners.metric")  # registers what a collection's similarity is stored as
        model = storage.read(Path(path))
        if not isinstance(model, cls):
            raise DamagedFileError(Path(path, storage.FILE), "it holds something other than a model")
        return model

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write to a new or empty folder. Another model is replaced only with `force`, and anything else never."""
        storage.write(self, Path(path), force)

    def predict(self, data: Any) -> Array:
        """A prediction for each row: a class, a number, a level, or a score to rank by."""
        return self._task.decide(self._scores(data))

    def evaluate(self, data: Any, *, label: Any = None, group: Any = None) -> dict[str, Any]:
        """The task's own measures on labelled rows. `label` and `group` default to the columns that `fit` had."""
        schema = replace(self._schema, group_column=group) if isinstance(group, str) else self._schema
        rows = read_like(data, schema, labels=label, stored=False, numeric_label=self._task.numeric)
        if not len(rows.table):
            raise SimsearchError("There are no rows to evaluate on. Give at least one.")
        if not (group is None or isinstance(group, str)):
            rows = replace(rows, groups=read_like(data, schema, labels=group, stored=False).labels)
        examples = examples_of(self._task, rows, None)
        measures = self._task.measures(self._table_scores(rows.table), examples)
        return {"task": self._task.name, "rows": len(examples), "metric": self._task.measure, **measures}

    def info(self) -> dict[str, Any]:
        """What was fitted, with the settings that were given or chosen."""
        return {
            "task": self._task.name,
            **self._facts,
            "settings": dict(self._facts["settings"]),
            "landmarks": self._expansion.points.shape[0],
            **({"classes": list(self._task.classes)} if hasattr(self._task, "classes") else {}),
            "columns": {name: self._schema.types[name] for name in self._schema.features},
            "format": FORMAT,
        }

    def __repr__(self) -> str:
        facts = self.info()
        return f"Model({', '.join(f'{key}={facts[key]!r}' for key in ('task', 'method', 'similarity', 'landmarks'))})"

    def _scores(self, data: Any) -> Array:
        """Of shape (rows, classes), in the order of `info()["classes"]`; (rows, 1) for the other tasks."""
        return self._table_scores(read_queries(data, self._schema))

    def _table_scores(self, table: Table) -> Array:
        def score(rows: Array) -> Array:
            return self._expansion(self._scale(self._view.encode(table.take(rows))))

        if not len(table):
            return np.zeros((0, len(self._task.classes) if isinstance(self._task, Classify) else 1))
        with np.errstate(over="ignore", invalid="ignore"):
            scores: Array = apply(score, np.arange(len(table)))
        if len(wild := np.flatnonzero(~np.isfinite(scores).all(axis=1))):
            raise SimsearchError(f"Row {wild[0]} holds numbers too large to compare. Check their units.")
        return scores
