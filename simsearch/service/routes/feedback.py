"""Pairs that users have judged, and events."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from simsearch.collection.serving import judged_with, name_of_query, sole_writer, verdicts_on
from simsearch.errors import StaleError
from simsearch.service.bodies import Body, Id, Limits, Row
from simsearch.service.replies import CHANGED_MEANWHILE, Lines
from simsearch.service.routing import Routes


class Pairs(Body):
    pairs: list[dict[str, Id | bool | float]] = Field(examples=[[{"id_a": "3", "id_b": "7", "label": 1}]])
    query: Row = Field(None, description="A row, text or vector that stands in for id_a in every pair.")
    was: list[Literal[1, 0, -1]] | None = Field(
        None, description="Refuse, with 409, unless each pair still has this label. 0 stands for none."
    )

    @model_validator(mode="after")
    def _one_first(self) -> Self:
        needed = {"id_a", "id_b"} if self.query is None else {"id_b"}
        for number, pair in enumerate(self.pairs):
            if pair.keys() - {"label", "grade"} != needed:
                raise ValueError(
                    f"Pair {number} must have id_b, perhaps label or grade, and id_a unless there is a query"
                )
        if self.was is not None and len(self.was) != len(self.pairs):
            raise ValueError("Give one entry of was for each pair")
        return self

    @property
    def query_rows(self) -> Sequence[Any]:
        return [self.query]

    def check(self, limits: Limits) -> None:
        limits.check(len(self.pairs))


class Feedback(Pairs):
    pairs: list[dict[str, Id | bool | float]] = Field([], examples=[[{"id_a": "3", "id_b": "7", "label": 1}]])
    events: list[dict[str, Any]] | None = Field(None, description="In place of pairs: each has an id and a basket.")
    by: str | None = Field(None, description="The key of each event's basket, user or session.")

    def check(self, limits: Limits) -> None:
        limits.check(len(self.pairs) + len(self.events or ()))


class Judgements(Body):
    id: Id | None = Field(None, description="Only the pairs of this item and another.")
    query: Row = Field(None, description="Only the pairs of this row, text or vector and an item.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.id is not None and self.query is not None:
            raise ValueError("Give id or query, not both")
        return self

    @property
    def query_rows(self) -> Sequence[Any]:
        return [self.query]


def add_to(routes: Routes) -> None:
    items = routes.items

    def named(body: Pairs) -> tuple[list[dict[str, Any]], list[Any] | None]:
        """(the pairs, each with both ids and a verdict; the table of queries that they refer to)."""
        graded = any("grade" in pair for pair in body.pairs)
        defaults: dict[str, Any] = {} if graded else {"label": 1}
        if body.query is None:
            return [defaults | pair for pair in body.pairs], None
        defaults["id_a"] = name_of_query(items, body.query)
        return [defaults | pair for pair in body.pairs], [body.query]

    @contextmanager
    def as_it_was(body: Pairs) -> Iterator[None]:
        with sole_writer(items):
            if body.was is not None and verdicts_on(items, body.pairs, body.query) != body.was:
                raise StaleError(CHANGED_MEANWHILE)
            yield

    def feedback(body: Feedback) -> dict[str, Any]:
        """Store similar (label 1) and different (label -1) pairs, or events, for the next retrain."""
        if body.events is not None or body.by is not None:
            stored: Any = items.feedback(body.pairs or None, events=body.events, by=body.by)
            return {"events": int(stored), "skipped": stored.skipped}
        pairs, queries = named(body)
        with as_it_was(body):
            return {"pairs": items.feedback(pairs, queries=queries)}

    def withdraw(body: Pairs) -> dict[str, Any]:
        """Take back judged pairs, all or none, whatever their verdicts."""
        pairs, queries = named(body)
        with as_it_was(body):
            return {"pairs": items.withdraw(pairs, queries=queries)}

    def judgements(body: Judgements) -> Lines:
        """The stored feedback: all of it, or the pairs of one item or of one query."""
        if body.query is not None:
            return judged_with(items, body.query)
        lines = items.judgements().to_dicts()
        if body.id is not None:
            lines = [line for line in lines if str(body.id) in _item_ids(line)]
        return lines

    routes.write("POST", "/feedback", Feedback, feedback)
    routes.write("POST", "/withdraw", Pairs, withdraw)
    routes.read("/judgements", Judgements, judgements)


def _item_ids(line: dict[str, Any]) -> tuple[str, ...]:
    """The ids of a pair of two items, and none for a pair of a query and an item."""
    return () if "fields" in line else (line["id_a"], line["id_b"])
