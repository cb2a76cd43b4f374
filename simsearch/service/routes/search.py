"""Finding similar items."""

from typing import Any

from pydantic import BaseModel, Field

from simsearch.collection import hits
from simsearch.service.bodies import FEW_HITS, Body, Id, Limits, Question, Results, Where
from simsearch.service.questions import add_question
from simsearch.service.replies import Lines
from simsearch.service.routing import Routes

_KEYWORDS = ("k", "where", "exact", "min_score", "rerank", "passages", "boost", "distinct", "diverse", "offset")


class _HitOptions(Body):
    k: int = Field(10, ge=1)
    where: Where = None
    min_score: float | None = Field(None, description="Leave out the hits that score below this.")
    exact: bool = Field(False, description="Compare with every item.")
    rerank: str | None = Field(None, description="The name of a re-ranker that the server has installed.")
    passages: bool = Field(False, description="Make each hit a passage, so that an item may come more than once.")
    boost: dict[str, float] | None = Field(None, description="By number or date column, how much its rank lifts a hit.")
    distinct: str | list[str] | dict[str, int] | None = Field(
        None, description="A column whose value no two hits share, or by column, how many may."
    )
    diverse: float = Field(0, ge=0, le=1, description="How much a hit is lowered for being like an earlier one.")
    offset: int = Field(0, ge=0, description="Skip so many hits. They count towards the limit on k.")
    fields: bool = Field(True, description="Include each hit's stored row.")
    explain: bool = Field(False, description="Include what each column adds to each hit's score.")

    @property
    def keywords(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _KEYWORDS}

    def is_much_work(self, queries: int) -> bool:
        return self.rerank is not None or queries * (self.k + self.offset) > FEW_HITS or (self.explain and queries > 1)


class Search(_HitOptions, Question):
    k: int = Field(10, ge=1)

    @property
    def is_costly(self) -> bool:
        return super().is_costly or self.is_much_work(self.count)

    def check(self, limits: Limits) -> None:
        limits.check(self.count, self.k, self.offset)


class Recommend(_HitOptions):
    like: list[Id]
    unlike: list[Id] = Field(default_factory=list)

    @property
    def is_costly(self) -> bool:
        return self.is_much_work(len(self.like) + len(self.unlike))

    def check(self, limits: Limits) -> None:
        limits.check(len(self.like) + len(self.unlike), self.k, self.offset)


class Hit(BaseModel):
    id: str
    score: float = Field(description="Higher is more alike.")
    label: Any
    passage: str | None = Field(None, description="The best part of a long text.")
    line: int | None = Field(None, description="Where the passage begins, from 1. A PDF has a page instead.")
    page: int | None = None
    heading: str | None = None
    marks: list[tuple[int, int]] = Field([], description="The start and end in the passage of each word that matches.")
    fields: dict[str, Any] = {}
    explanation: dict[str, float] = {}


class Hits(BaseModel):
    query: str
    hits: list[Hit]


def _lines(body: _HitOptions, found: hits.Hits) -> Lines:
    return found.iter_dicts(fields=body.fields, explain=body.explain)


def add_to(routes: Routes) -> None:
    items = routes.items

    def search(body: Search, queries: Any) -> hits.Hits:
        """The k items most like each query, best first."""
        if queries is None:
            return items.similar_to(body.ids, **body.keywords)
        return items.search(queries, **body.keywords)

    def recommend(body: Recommend) -> Lines:
        """More like these items, and less like those."""
        return _lines(body, items.recommend(body.like, body.unlike, **body.keywords))

    add_question(routes, "/search", Search, search, _lines, reply=Results[Hits], partial=True)
    routes.read("/recommend", Recommend, recommend, reply=Results[Hits])
