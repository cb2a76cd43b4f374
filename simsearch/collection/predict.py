"""`Collection.predict`: a quantity from the nearest items' values, with an interval."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from simsearch import progress
from simsearch.collection.results import Result, dicts_of, with_none_for_nan
from simsearch.collection.voters import Question, Voters
from simsearch.errors import SimsearchError, option, warn
from simsearch.model.neighbors import as_values
from simsearch.numeric.arrays import Array
from simsearch.search.where import Where
from simsearch.storage.state import State
from simsearch.tables import query_names
from simsearch.tables.blanks import blank_rows

if TYPE_CHECKING:
    from simsearch.collection.api import Collection


@dataclass(frozen=True, eq=False)
class Prediction(Result):
    _columns = ("query", "prediction", "low", "high")

    predictions: Array
    """One for each query; NaN for a query whose cells are all empty."""
    low: Array
    high: Array
    """The true value lies between `low` and `high` nine times in ten."""
    neighbors: Array
    """The ids of the comparable items, of shape (queries, k), nearest first."""
    neighbor_values: Array
    """Their labels, of the same shape."""
    _names: list[str] | None = field(repr=False)

    def __len__(self) -> int:
        return len(self.predictions)

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each query, as `simsearch predict --json` prints it."""
        columns = {
            "query": query_names(self._names, len(self)),
            "prediction": with_none_for_nan(self.predictions),
            "low": with_none_for_nan(self.low),
            "high": with_none_for_nan(self.high),
            "neighbors": self.neighbors.tolist(),
            "neighbor_values": self.neighbor_values.tolist(),
        }
        return dicts_of(columns)


def predict(
    self: "Collection", queries: Any = None, k: int | None = None, *, ids: Any = None, where: Where = None
) -> Prediction:
    """Estimate a quantity from each query's nearest items, or from those that pass `where`. Training chose k.

    An item given by `ids` is not among its own comparables, but the model has learned its value.
    """
    question = Question.of(queries, ids, k, where)

    def run(state: State) -> Prediction:
        estimate = state.trained.calibration.suiting(state.trained.label_kind).estimate
        if estimate is None:
            raise SimsearchError(
                "predict estimates a quantity, and this collection's label is not one. "
                f"Use classify, or build with {option('--task', 'regress')}."
            )
        voters = Voters.gather(state, question, estimate.depth, self._fan_out)
        if not estimate.calibrated:
            progress.note("Too few rows were held out of training to calibrate the interval, so it is a rough guess.")
        values = as_values(state.labels(voters.positions))
        estimates = estimate.decide(voters.scores, values, question.k)
        blank = blank_rows(voters.queries, state.ranker.schema.features)
        if not voters.filtered:  # a filter may leave only distant items, as its user knows
            _warn_of_far_queries(state.trained.calibration.vote.far_out(voters.scores) & ~blank)
        for array in estimates:
            array[blank] = np.nan
        comparables = slice(question.k or estimate.k)
        ids = state.ids(voters.positions[:, comparables])
        return Prediction(*estimates, ids, values[:, comparables], voters.names)

    return self._read(run)


def _warn_of_far_queries(far: Array) -> None:
    if far.any():
        warn(
            f"{far.sum():,} of {len(far):,} queries are far from every item; the first is row {far.argmax()}. "
            "An estimate from neighbours cannot reach past their values, so do not trust those, or their intervals."
        )
