"""A linear model as its matrix."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.collection.api import Collection, question
from simsearch.errors import SimsearchError, listed, option, warn
from simsearch.numeric.arrays import Array
from simsearch.search.session import Session
from simsearch.similarities.maps import Affine, Columns, Map, steps_of
from simsearch.similarities.served import Projection


@dataclass(frozen=True)
class MatrixFile:
    """The matrix of a linear model on number columns, as .npz."""

    def export(self, collection: Collection, out: Path) -> dict[str, Any]:
        arrays = _arrays(collection)
        with out.open("wb") as file:
            np.savez(file, **arrays)
        return {"form": arrays["form"]}


@question
def _arrays(session: Session) -> dict[str, Any]:
    ranker = session.state.ranker
    similarity = ranker.similarity
    if ranker.view.numbers is None or not isinstance(similarity, Projection):
        raise _not_linear()
    query_map = _linear(similarity.query_map)
    for_queries = query_map.matrix.astype(np.float64)
    columns = np.array(ranker.view.numbers)
    mean = np.zeros(len(columns)) if query_map.center is None else query_map.center
    common = {"columns": columns, "mean": mean} | _ranges(query_map, columns)
    if similarity.metric == "l1":
        return common | {"form": "weighted-diff", "weights": np.abs(for_queries).sum(axis=1)}
    if similarity.metric == "l2":
        return common | {"form": "mahalanobis", "A": for_queries @ for_queries.T, "L": for_queries.T}
    for_items = _linear(similarity.item_map or similarity.query_map).matrix
    return common | {"form": "bilinear", "A": for_queries @ for_items.T}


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


def _linear(map: Map) -> Affine:
    """The map as one step with a full matrix."""
    *before, last = steps_of(map)
    if not isinstance(last, Affine):
        raise _not_linear()
    if last.matrix.ndim == 1:
        last = replace(last, matrix=np.diag(last.matrix))
    for step in reversed(before):
        if not isinstance(step, Columns):
            raise _not_linear()
        last = step.then(last)
    return last


def _not_linear() -> SimsearchError:
    return SimsearchError(
        "Only a linear model on number columns has a matrix, and this one is not. "
        f"Build with {option('--learner', 'neighbors')}, mahalanobis or bilinear, "
        f"or export with {option('--format', 'vectors')}."
    )
