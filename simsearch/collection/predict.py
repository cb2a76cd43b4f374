"""`Collection.predict`: a quantity from the nearest items' values, with an interval."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simsearch.answers.quantity import Quantity
from simsearch.collection.results import Result, json_keys
from simsearch.errors import SimsearchError, option, warn
from simsearch.filters.syntax import Where
from simsearch.numeric.arrays import Array
from simsearch.search.session import Session
from simsearch.search.voters import Question, Voters, gather, in_order
from simsearch.tables import query_names
from simsearch.tables.blanks import blank_rows

_FAR = 5.0  # a novelty that is more likely a typing error than a rare item


@dataclass(frozen=True, eq=False)
class Prediction(Result):
    _keys = json_keys(
        query="_queries",
        prediction="predictions",
        low="low",
        high="high",
        neighbors="neighbors",
        neighbor_values="neighbor_values",
    )

    predictions: Array
    """One for each query; NaN for a query whose cells are all empty."""
    low: Array
    high: Array
    """The true value lies between `low` and `high` nine times in ten."""
    neighbors: Array
    """The ids of the comparable items, of shape (queries, k), nearest first."""
    neighbor_values: Array
    """Their labels, of the same shape."""
    unfamiliar: Array
    """Marks the queries that are less like the items than nearly all held-out rows were."""
    _names: list[str] | None = field(repr=False)

    @property
    def _queries(self) -> list[str]:
        return query_names(self._names, len(self.predictions))


def predict(
    session: Session, queries: Any = None, k: int | None = None, *, ids: Any = None, where: Where = None
) -> Prediction:
    """Estimate a quantity from each query's nearest items, or from those that pass `where`. Training chose k.

    An item given by `ids` is not among its own comparables, but the model has learned its value.
    """
    question = Question.of(queries, ids, k, where)
    rule = session.state.trained.calibration.rule
    if not isinstance(rule, Quantity):
        raise SimsearchError(
            "predict estimates a quantity, and this collection's label is not one. "
            f"Use classify, or build with {option('--task', 'regress')}."
        )
    if not rule.conformal:
        warn("Too few rows were held out of training to calibrate the interval, so it is a rough guess.")
    names, parts = gather(session, question)
    answers = [_answer(voters, rule, question.k) for _, voters in parts]
    predictions, low, high, neighbors, values, novelty = in_order([rows for rows, _ in parts], answers)
    _warn_of_far_queries(novelty > _FAR)
    return Prediction(predictions, low, high, neighbors, values, novelty > 0, names)


def _answer(voters: Voters, rule: Quantity, k: int | None) -> tuple[Array, ...]:
    """The arrays of a `Prediction`, and then the queries' novelty."""
    state = voters.state
    neighbors = voters.neighbors(state.trained.calibration, state.ranker)
    estimates = rule.decide(neighbors, k)
    blank = blank_rows(voters.queries, state.ranker.schema.features)
    interval = np.where(blank, np.nan, [estimates.labels, estimates.low, estimates.high])
    comparables = slice(k or rule.k)
    ids = state.ids(voters.positions[:, comparables])
    return *interval, ids, neighbors.values[:, comparables], np.where(blank, 0, neighbors.novelty)


def _warn_of_far_queries(far: Array) -> None:
    if len(far) == 1 and far[0]:
        warn("This query is far from every item, so do not trust its estimate. Check the units of its numbers.")
    elif far.any():
        warn(
            f"{far.sum():,} of {len(far):,} queries are far from every item, so their intervals are wide. "
            f"The first is row {far.argmax()}: check the units of its numbers."
        )
