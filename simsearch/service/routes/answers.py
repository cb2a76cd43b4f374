"""Answers from neighbours: a label, or a quantity."""

from typing import Any

from pydantic import BaseModel, Field

from simsearch.collection.classify import Classification
from simsearch.collection.predict import Prediction
from simsearch.service.bodies import Question, Results
from simsearch.service.questions import add_question
from simsearch.service.replies import Lines
from simsearch.service.routing import Routes


class Classify(Question):
    abstain: float | None = Field(None, ge=0, lt=1, description="The share of known queries that may be unknown.")
    explain: bool = Field(False, description="Include each neighbour's share of the vote on a class.")


class Vote(BaseModel):
    query: str
    label: Any = Field(description="Null means unknown. With tags, it is a list.")
    confidence: float
    probabilities: dict[str, float]
    neighbors: list[str]
    weights: list[float] = []


class Estimate(BaseModel):
    query: str
    prediction: float | None
    low: float | None
    high: float | None
    neighbors: list[str]


def add_to(routes: Routes) -> None:
    items = routes.items

    def classify(body: Classify, queries: Any) -> Classification:
        """A label for each query, from the vote of its neighbours."""
        return items.classify(queries, body.k, ids=body.ids, abstain=body.abstain, where=body.where)

    def votes(body: Classify, found: Classification) -> Lines:
        return found.to_dicts(explain=body.explain)

    def predict(body: Question, queries: Any) -> Prediction:
        """An estimate for each query, with a 90% interval and the comparables behind it."""
        return items.predict(queries, body.k, ids=body.ids, where=body.where)

    add_question(routes, "/classify", Classify, classify, votes, reply=Results[Vote])
    add_question(routes, "/predict", Question, predict, lambda _, found: found.to_dicts(), reply=Results[Estimate])
