"""What `fit` and `goodness` were asked for, checked and read."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeGuard

from simsearch.collection import Collection
from simsearch.collection.serving import live_ranker
from simsearch.encoders import Encoding, View, fit_view
from simsearch.errors import SimsearchError, option, unknown, warn
from simsearch.model.ranker import Ranker
from simsearch.numeric.outliers import MOST_ISOLATED_SHARE, outlier_masks
from simsearch.predictors.methods import METHODS, Method, NearestMethod
from simsearch.predictors.rows import LabelledRows
from simsearch.predictors.tasks import LABEL_KINDS, LabelKind, Regress
from simsearch.progress import note
from simsearch.protocols import Similarity
from simsearch.registry.lookup import registry
from simsearch.registry.settings import configure, owners_of
from simsearch.similarities.vectors import Cosine, Euclidean, Manhattan, Rbf
from simsearch.tables import Dataset, Schema, read_dataset, read_queries
from simsearch.tables.arguments import whole_number
from simsearch.tables.sheet import Sheet
from simsearch.tables.sources import open_sheet
from simsearch.training.data_checks import warn_of_outliers


@dataclass(frozen=True, eq=False)
class EncodedData:
    """The user's rows as features, with how to read and encode more of them."""

    schema: Schema
    view: View
    similarities: list[Similarity]
    """The one that was asked for, or the candidates for these features."""
    rows: LabelledRows


@dataclass(frozen=True)
class FitRequest:
    """What the user asked for, checked before any data is read."""

    kind: LabelKind
    method: Method
    similarity: Similarity | None = None
    sharpness: float | None = None
    """That of `rbf`, where the user gave it."""
    ranker: Ranker | None = None
    """A collection's, where the similarity is its learned one."""

    @classmethod
    def of(cls, task: str, method: str, similarity: object, settings: Mapping[str, object]) -> Self:
        if task not in LABEL_KINDS:
            raise unknown("task", task, LABEL_KINDS)
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        classes: dict[str, type] = {"task": LABEL_KINDS[task], "method": METHODS[method]}
        ranker = None
        if _is_name(similarity):
            classes["similarity"] = registry().load("similarity", similarity)
        elif similarity is not None:
            ranker = _ranker_of(similarity)
        made = configure(classes, settings)
        if ranker:  # it is used as it was learned, on its own features
            return cls(made["task"], replace(made["method"], scaling="raw"), ranker.similarity, ranker=ranker)

        chosen = made.get("similarity")
        sharpness = None
        if isinstance(chosen, Rbf) and any(str(key).endswith("sharpness") for key in settings):
            sharpness = chosen.sharpness
        return cls(made["task"], made["method"], chosen, sharpness)

    def encode(self, sheet: Sheet, dataset: Dataset, seed: int) -> EncodedData:
        """`dataset` is `sheet` as read by `read_labelled`."""
        rows = LabelledRows.of(self.kind.fit(dataset), dataset, seed)
        if isinstance(self.kind, Regress):
            rows = _without_outlying_labels(rows, dataset, self.kind.far_labels == "keep")
        total = len(rows)
        rows = rows.at_most(self.method.rows)
        if len(rows) < total:
            advice = option("--set", {"rows": total})
            note(f"Learning from {len(rows):,} of the {total:,} rows. {advice} takes them all.")

        schema = dataset.schema
        if self.ranker:
            schema = _with_roles(self.ranker.schema, schema)
            table = read_queries(sheet, schema).take(rows.features)
            view = self.ranker.view
        else:
            table = dataset.table.take(rows.features)
            view = fit_view(table, schema, self.similarity)
        if self.similarity is None or getattr(self.similarity, "standardize", False):
            warn_of_outliers(table, schema)
            if isinstance(view, Encoding) and not view.unit:
                rows = replace(rows, scalable=view.standardized)
        return EncodedData(schema, view, self._similarities(view), replace(rows, features=view.encode(table)))

    def _similarities(self, view: View) -> list[Similarity]:
        if self.similarity:
            return [self.similarity]
        candidates: list[Similarity] = [Euclidean(), Rbf(), Manhattan()]
        if isinstance(view, Encoding) and (view.sparse or view.unit):
            candidates = [Cosine(), Rbf()]
        if isinstance(self.method, NearestMethod):  # rbf has the same nearest row as the first candidate
            return [candidate for candidate in candidates if not isinstance(candidate, Rbf)]
        return candidates


def _without_outlying_labels(rows: LabelledRows, dataset: Dataset, many_are_real: bool) -> LabelledRows:
    """A few would dominate a squared loss. Many may be codes for "unknown" or a second kind of row: the user says."""
    outliers = outlier_masks(rows.truth[:, None]).get(0)
    if outliers is None:
        return rows
    row = int(outliers.argmax())
    count = int(outliers.sum())
    found = f"{dataset.place(row)}: the label {rows.truth[row]:g} lies far from the usual ones ({count:,} such in all)."
    if count <= max(1, MOST_ISOLATED_SHARE * len(rows)):
        warn(f"{found} Such rows are left out. If their labels are real, predict the label's logarithm.")
        return rows.take(~outliers)
    if not many_are_real:
        raise SimsearchError(
            f"{found} If they stand for 'unknown', remove those rows. "
            f"If they are real, give {option('--set', {'far_labels': 'keep'})}."
        )
    return rows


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
    whole_number("seed", seed, 0)
    numeric = LABEL_KINDS[task].numeric
    sheet = open_sheet(data)
    # As "classify", a label such as a|b is one class and not a list of tags.
    return sheet, read_dataset(sheet, label=label, task="classify", numeric_label=numeric, **roles)


def has_setting(similarity: object, key: str) -> bool:
    """Whether `--set KEY` reaches the similarity."""
    return _is_name(similarity) and bool(owners_of(str(key), {"similarity": registry().load("similarity", similarity)}))


def _is_name(similarity: object) -> TypeGuard[str]:
    """A registered name wins over a folder of that name, which ./NAME still reaches."""
    if not isinstance(similarity, str):
        return False
    if similarity in registry().names("similarity"):
        return True
    return not ("/" in similarity or Path(similarity).is_dir())


def _ranker_of(source: object) -> Ranker:
    if isinstance(source, str | os.PathLike):
        source = Collection.open(source)
    if not isinstance(source, Collection):
        raise SimsearchError(
            f"A similarity is a name, a Collection or a collection's folder, not a {type(source).__name__}. "
            "Give a class of your own a name with simsearch.register."
        )
    return live_ranker(source)
