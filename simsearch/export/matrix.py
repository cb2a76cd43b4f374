"""A linear model as its matrix."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.collection.api import Collection, question
from simsearch.encoders import Encoding
from simsearch.errors import SimsearchError, listed, option, warn
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array
from simsearch.registry.lookup import name_of
from simsearch.search.session import Session
from simsearch.similarities.maps import Affine, Columns, Map, Unit, steps_of
from simsearch.similarities.served import Projection

_EMBEDDINGS = ("vector", "raw-vector")
_LINEAR = ("neighbors", "mahalanobis", "bilinear", "weighted-diff")


@dataclass(frozen=True)
class MatrixFile:
    """The matrix of a linear model on number columns or on an embedding, as .npz."""

    def export(self, collection: Collection, out: Path) -> dict[str, Any]:
        arrays = _arrays(collection)
        with out.open("wb") as file:
            np.savez(file, **arrays)
        return {"form": arrays["form"]}


@question
def _arrays(session: Session) -> dict[str, Any]:
    trained = session.state.trained
    similarity = trained.ranker.similarity
    columns, inputs = _inputs(trained.ranker)
    if not isinstance(similarity, Projection) or trained.ranker.own_vectors is not None:
        raise _not_linear(trained)
    by_cosine = isinstance(steps_of(similarity.query_map)[-1], Unit)
    maps = [_linear(each, by_cosine) for each in (similarity.query_map, similarity.item_map or similarity.query_map)]
    if maps[0] is None or maps[1] is None:
        raise _not_linear(trained)
    queries = maps[0].matrix.astype(np.float64)
    items = maps[1].matrix.astype(np.float64)
    arrays = {"columns": columns, "mean": _mean(maps[0], by_cosine), "queries": queries, "items": items}
    arrays |= inputs | _ranges(maps[0], columns)
    if similarity.metric == "l1":
        return arrays | {"form": "weighted-diff", "weights": np.abs(queries).sum(axis=1)}
    if similarity.metric == "l2":
        return arrays | {"form": "cosine" if by_cosine else "mahalanobis", "A": queries @ queries.T, "L": queries.T}
    return arrays | {"form": "bilinear", "A": queries @ items.T}


def _inputs(ranker: Ranker) -> tuple[Array, dict[str, Any]]:
    """(a name for each number that the matrix takes, what the file says about those)."""
    view = ranker.view
    if view.numbers is not None:
        return np.array(view.numbers), {"unit": False}
    if isinstance(view, Encoding) and len(view.parts) == 1 and name_of(view.parts[0].encoder) in _EMBEDDINGS:
        part = view.parts[0]
        return np.array([f"{part.columns[0]}[{place}]" for place in range(part.width)]), {"unit": part.unit}
    raise SimsearchError(
        "Only a model on number columns, or on one column of embeddings, has a matrix. "
        f"Build on those with {option('--columns')}, or export with {option('--format', 'vectors')}."
    )


def _mean(map: Affine, by_cosine: bool) -> Array:
    """What is subtracted from a row before the matrix, which for a cosine has to stand in for the map's shift too."""
    center = np.zeros(len(map.matrix)) if map.center is None else map.center
    if map.shift is None or not by_cosine:
        return center
    return np.asarray(center + np.linalg.lstsq(map.matrix.T.astype(np.float64), map.shift, rcond=None)[0])


def _ranges(map: Affine, columns: Array) -> dict[str, Array]:
    """Where the training rows had outliers, the soft clipping that comes before the matrix is applied."""
    if map.limits is None:
        return {}
    low = np.full(len(columns), -np.inf)
    high = np.full(len(columns), np.inf)
    softness = np.ones(len(columns))
    low[map.limits.columns] = map.limits.low
    high[map.limits.columns] = map.limits.high
    softness[map.limits.columns] = map.limits.softness
    warn(
        f"The model soft-clips the outliers of {listed(columns[map.limits.columns])}. Do the same before you apply "
        "the matrix, with the export's `low`, `high` and `softness`: docs/export.md has the formula."
    )
    return {"low": low, "high": high, "softness": softness}


def _linear(map: Map, by_cosine: bool) -> Affine | None:
    """The map as one step with a full matrix, but for a last one that sets the length."""
    *before, last = steps_of(map)[: -1 if by_cosine else None]
    if not isinstance(last, Affine):
        return None
    if last.matrix.ndim == 1:
        last = replace(last, matrix=np.diag(last.matrix))
    for step in reversed(before):
        if not isinstance(step, Columns):
            return None
        last = step.then(last)
    return last


def _not_linear(trained: Trained) -> SimsearchError:
    or_vectors = f"or export with {option('--format', 'vectors')}."
    if trained.ranker.own_vectors is not None:
        return SimsearchError(
            f"A model of events has a vector for each item, and no matrix. Use `transform`, {or_vectors}"
        )
    if trained.options.learner in _LINEAR and trained.chosen.get("scaling") == "tamed":
        standard = option("--set", {"scaling": "standard"})
        return SimsearchError(f"Tamed numbers are not linear. Build with {standard}, {or_vectors}")
    if trained.options.learner in _LINEAR:
        return SimsearchError(
            "An earlier release made this model, in a form that is not linear. "
            f"Run `retrain` with {option('--force', True)}, {or_vectors}"
        )
    return SimsearchError(
        "Only a linear model has a matrix, and this one is not. "
        f"Build with {option('--learner', 'neighbors')}, mahalanobis or bilinear, {or_vectors}"
    )
