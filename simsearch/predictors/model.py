"""A fitted predictor."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.collection.results import Result, json_keys
from simsearch.encoders import View
from simsearch.encoders.gaps import unknown_to, warn_of_unknown
from simsearch.errors import DamagedFileError, SimsearchError, listed, warn
from simsearch.numeric.arrays import Array
from simsearch.predictors import folder
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.tasks import Classify, LabelKind, Ordinal
from simsearch.serialization import FORMAT
from simsearch.serialization.pickling import reduced
from simsearch.similarities.maps import Map, apply
from simsearch.tables import Schema, Table, query_names, read_like, read_named_queries, read_queries


@dataclass(frozen=True, eq=False)
class Predictions(Result):
    """A predictor's answer for each row."""

    queries: list[str]
    """Each row's id, or else its position."""
    predictions: Array

    _keys = json_keys(query="queries", prediction="predictions")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A predictor made by `simsearch.fit`. It never changes, so threads may share it."""

    _task: LabelKind
    _schema: Schema
    _view: View
    _scale: Map
    _expansion: Expansion
    _facts: Mapping[str, Any]

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a model from its folder."""
        model = folder.read(Path(path))
        if not isinstance(model, cls):
            raise DamagedFileError(Path(path, folder.FILE), "it holds something other than a model")
        return model

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write to a new or empty folder. Another model is replaced only with `force`, and anything else never."""
        folder.write(self, Path(path), force)

    def predict(self, data: Any) -> Array:
        """A prediction for each row: a class, a number, a level, or a score to rank by."""
        return self._task.decide(self.scores(data))

    def predictions(self, data: Any) -> Predictions:
        """`predict`, with each row's name: as dicts, a pandas frame, or a table in a notebook."""
        table, names = read_named_queries(data, self._schema)
        return Predictions(query_names(names, len(table)), self._task.decide(self._table_scores(table)))

    def scores(self, data: Any) -> Array:
        """What `predict` decides by.

        For classes the shape is (rows, classes), in the order of `info()["classes"]`. Otherwise it is (rows, 1).
        """
        return self._table_scores(read_queries(data, self._schema))

    def evaluate(self, data: Any, *, label: Any = None, group: Any = None) -> dict[str, Any]:
        """The task's own measures on labelled rows. `label` and `group` default to the columns that `fit` had."""
        schema = self._schema
        if isinstance(group, str):
            schema = replace(schema, group_column=group)
        dataset = read_like(data, schema, labels=label, stored=False, numeric_label=self._task.numeric)
        if not len(dataset.table):
            raise SimsearchError("There are no rows to evaluate on. Give at least one.")
        if not (group is None or isinstance(group, str)):
            groups = read_like(data, schema, labels=group, stored=False).labels
            dataset = replace(dataset, groups=groups)
        rows = LabelledRows.of(self._task, dataset)
        if isinstance(self._task, Classify) and (rows.truth < 0).any():
            place = dataset.place(int((rows.truth < 0).argmax()))
            warn(
                f"{place}: the label is not one of the model's classes ({listed(self._task.classes)}). "
                f"Such rows count as wrong, and there are {np.count_nonzero(rows.truth < 0):,}."
            )
        measures = rows.measures(self._table_scores(dataset.table))
        return {"task": self._task.name, "rows": len(rows), "metric": self._task.measure, **measures}

    def info(self) -> dict[str, Any]:
        """What was fitted, with the settings that were given or chosen."""
        facts = {"task": self._task.name, **self._facts}
        facts["settings"] = dict(self._facts["settings"])
        facts["landmarks"] = self._expansion.points.shape[0]
        if isinstance(self._task, Classify | Ordinal):
            facts["classes"] = list(self._task.classes)
        facts["columns"] = {name: self._schema.types[name] for name in self._schema.features}
        facts["format"] = FORMAT
        return facts

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self)

    def __repr__(self) -> str:
        facts = self.info()
        shown = [f"{key}={facts[key]!r}" for key in ("task", "method", "similarity", "landmarks")]
        return f"Model({', '.join(shown)})"

    def _table_scores(self, table: Table) -> Array:
        def score(rows: Array) -> Array:
            features = self._view.encode(table.take(rows))
            return self._expansion(self._scale(features))

        warn_of_unknown(table, unknown_to(self._view, table))
        if not len(table):
            outputs = len(self._task.classes) if isinstance(self._task, Classify) else 1
            return np.zeros((0, outputs))
        with np.errstate(over="ignore", invalid="ignore"):
            scores: Array = apply(score, np.arange(len(table)))
        overflowed = np.flatnonzero(~np.isfinite(scores).all(axis=1))
        if len(overflowed):
            raise SimsearchError(f"Row {overflowed[0]} holds numbers too large to compare. Check their units.")
        return scores
