"""What `fit` and `goodness` were asked for, checked and read."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeGuard

import numpy as np

from simsearch.encoders import Encoding, View, fit_view
from simsearch.errors import SimsearchError, option
from simsearch.model.ranker import Ranker
from simsearch.predictors.rules import NearestRule, Rule, rule_named
from simsearch.predictors.sentinels import note_wild_features, rows_with_usable_labels
from simsearch.predictors.tasks import LabelKind, Regress, label_kind_named, labelled_rows
from simsearch.predictors.training_set import TrainingSet
from simsearch.progress import note
from simsearch.protocols import Similarity
from simsearch.registry.lookup import registry
from simsearch.registry.settings import configure, settings_of
from simsearch.similarities.vectors import Cosine, Euclidean, Manhattan, Rbf
from simsearch.tables import Dataset, Schema, read_dataset, read_queries
from simsearch.tables.schema.roles import with_index_of
from simsearch.tables.sheet import Sheet
from simsearch.tables.sources import open_sheet


@dataclass(frozen=True, eq=False)
class EncodedData:
    """The user's rows as features, with how to read and encode more of them."""

    schema: Schema
    view: View
    similarities: list[Similarity]
    """The one that was asked for, or the candidates for these features."""
    training: TrainingSet


@dataclass(frozen=True)
class FitRequest:
    """What the user asked for, checked before any data is read."""

    kind: LabelKind
    rule: Rule
    similarity: Similarity | None = None
    sharpness: float | None = None
    """That of `rbf`, where the user gave it."""
    ranker: Ranker | None = None
    """A collection's, where the similarity is its learned one."""

    @classmethod
    def of(cls, task: str, method: str, similarity: object, settings: Mapping[str, object]) -> Self:
        classes: dict[str, type] = {"task": label_kind_named(task), "method": rule_named(method)}
        ranker = None
        if _is_name(similarity):
            classes["similarity"] = registry().load("similarity", similarity)
        elif similarity is not None:
            ranker = _ranker_of(similarity)
        made = configure(classes, settings)
        if ranker:  # it is used as it was learned, on its own features
            rule = replace(made["method"], scaling="none")
            return cls(made["task"], rule, ranker.similarity, ranker=ranker)

        chosen = made.get("similarity")
        sharpness = None
        if isinstance(chosen, Rbf) and any(str(key).endswith("sharpness") for key in settings):
            sharpness = chosen.sharpness
        return cls(made["task"], made["method"], chosen, sharpness)

    def encode(self, sheet: Sheet, dataset: Dataset, seed: int) -> EncodedData:
        """`dataset` is `sheet` as read by `read_labelled`."""
        kind = self.kind.fit(dataset)
        rows = labelled_rows(kind, dataset, np.arange(len(dataset.table)))
        if isinstance(kind, Regress):
            rows = rows.take(rows_with_usable_labels(dataset, rows.truth))
        total = len(rows)
        rows = rows.at_most(self.rule.rows, seed)
        if len(rows) < total:
            advice = option("--set", {"rows": total})
            note(f"Learning from {len(rows):,} of the {total:,} rows. {advice} takes them all.")
        row_numbers = rows.features

        schema = dataset.schema
        if self.ranker:
            schema = _with_roles(self.ranker.schema, schema)
            table = read_queries(sheet, schema).take(row_numbers)
            view = self.ranker.view
        else:
            table = dataset.table.take(row_numbers)
            view = fit_view(table, schema, self.similarity)
            if self.similarity is None or getattr(self.similarity, "standardize", False):
                note_wild_features(dataset)
        training = TrainingSet(kind, replace(rows, features=view.encode(table)), seed)
        return EncodedData(schema, view, self._similarities(view), training)

    def _similarities(self, view: View) -> list[Similarity]:
        if self.similarity:
            return [self.similarity]
        candidates: list[Similarity] = [Euclidean(), Rbf(), Manhattan()]
        if isinstance(view, Encoding) and (view.sparse or view.unit):
            candidates = [Cosine(), Rbf()]
        if isinstance(self.rule, NearestRule):  # rbf has the same nearest row as the first candidate
            return [candidate for candidate in candidates if not isinstance(candidate, Rbf)]
        return candidates


def _with_roles(features: Schema, roles: Schema) -> Schema:
    """A collection's way to read features, with the predictor's own label and group."""
    label = roles.label_column
    if label in features.features:
        raise SimsearchError(
            f"The collection compares the column {label!r}, which is the label here, and would give the answer away. "
            f"Build it with {option('--label', label)}."
        )
    spellings = {name: spelling for name, spelling in features.spellings.items() if name in features.types}
    return replace(
        features, label_column=label, group_column=roles.group_column, numeric_label=False, spellings=spellings
    )


def read_labelled(data: object, task: str, seed: int, *, label: object, **roles: Any) -> tuple[Sheet, Dataset]:
    """`roles` are those of `read_dataset`. The sheet can be read again, as a generator or a pipe cannot."""
    if label is None:
        raise SimsearchError(f"There is nothing to predict. Name the column with {option('--label')}.")
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise SimsearchError(f"The seed cannot be {seed!r}: it takes a whole number, at least 0.")
    numeric = label_kind_named(task).numeric
    sheet = with_index_of(data, open_sheet(data))
    # As "classify", a label such as a|b is one class and not a list of tags.
    return sheet, read_dataset(sheet, label=label, task="classify", numeric_label=numeric, **roles)


def has_setting(similarity: object, key: str) -> bool:
    """Whether `--set KEY` reaches the similarity."""
    if not _is_name(similarity):
        return False
    prefix, _, name = str(key).rpartition(".")
    known = settings_of(registry().load("similarity", similarity))
    return prefix in ("", "similarity") and name.replace("-", "_") in known


def _is_name(similarity: object) -> TypeGuard[str]:
    """A registered name wins over a folder of that name, which ./NAME still reaches."""
    if not isinstance(similarity, str):
        return False
    if similarity in registry().names("similarity"):
        return True
    return not ("/" in similarity or Path(similarity).is_dir())


def _ranker_of(source: object) -> Ranker:
    from simsearch.collection import Collection
    from simsearch.collection.serving import live_ranker

    if isinstance(source, str | os.PathLike):
        source = Collection.open(source)
    if not isinstance(source, Collection):
        raise SimsearchError(
            f"A similarity is a name, a Collection or a collection's folder, not a {type(source).__name__}. "
            "Give a class of your own a name with simsearch.register."
        )
    return live_ranker(source)
