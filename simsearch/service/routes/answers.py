"""Answers from neighbours: a label, a quantity, and the labels that look wrong."""

from typing import Any

from pydantic import BaseModel, Field

from simsearch.collection.results import Result
from simsearch.collection.serving import remembered
from simsearch.service.bodies import Body, Limits, Question, Results, Where
from simsearch.service.questions import add_question
from simsearch.service.replies import Lines
from simsearch.service.routing import Routes


class Classify(Question):
    abstain: float | None = Field(None, ge=0, lt=1, description="The share of known queries that may be unknown.")


class Vote(BaseModel):
    query: str
    label: Any = Field(description="Null means unknown. With tags, it is a list.")
    confidence: float
    probabilities: dict[str, float]
    neighbors: list[str]


class Estimate(BaseModel):
    query: str
    prediction: float | None
    low: float | None
    high: float | None
    neighbors: list[str]


class Audit(Body):
    n: int = Field(20, ge=1)
    where: Where = None

    def check(self, limits: Limits) -> None:
        limits.check(self.n)


class LabelIssue(BaseModel):
    id: str
    label: Any
    suggested: Any
    neighbors: list[str]


def add_to(routes: Routes) -> None:
    items = routes.items

    def classify(body: Classify, queries: Any) -> Lines:
        """A label for each query, from the vote of its neighbours."""
        return items.classify(queries, body.k, ids=body.ids, abstain=body.abstain, where=body.where).to_dicts()

    def predict(body: Question, queries: Any) -> Lines:
        """An estimate for each query, with a 90% interval and the comparables behind it."""
        return items.predict(queries, body.k, ids=body.ids, where=body.where).to_dicts()

    def audit(body: Audit) -> Result:
        """The labels that are most probably wrong. It trains several models, so it may take minutes."""
        return remembered(items, "audit", repr(body), lambda: items.audit(body.n, where=body.where))

    add_question(routes, "/classify", Classify, classify, reply=Results[Vote])
    add_question(routes, "/predict", Question, predict, reply=Results[Estimate])
    routes.read("/audit", Audit, audit, reply=Results[LabelIssue], scan=True)
