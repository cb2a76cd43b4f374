"""Routes that answer queries. Small requests that arrive together share one call."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from simsearch.collection.serving import read_together
from simsearch.service import replies
from simsearch.service.batching import Batcher
from simsearch.service.bodies import Question
from simsearch.service.replies import Lines
from simsearch.service.routing import Routes

_Question = TypeVar("_Question", bound=Question)

_FEW_QUERIES = 8  # a request with more gains little from sharing a call, and would hold up the others


def add_question(
    routes: Routes,
    path: str,
    body: type[_Question],
    ask: Callable[[_Question, Any], Lines],
    *,
    reply: Any,
    partial: bool = False,
) -> None:
    """`ask` takes a request's options and its queries (None for ids), which may lack columns if `partial`."""

    def ask_together(questions: list[_Question]) -> Lines:
        if len(questions) == 1:
            return ask(questions[0], questions[0].queries)
        table, names = read_together(routes.items, [question.queries for question in questions], partial=partial)
        return _named(ask(questions[0], table), names)

    def answer_together(questions: list[_Question]) -> list[bytes]:
        shared = replies.results(routes.items, routes.limits, lambda: ask_together(questions))
        if shared.warnings and len(questions) > 1:  # they may be any caller's, and may quote that caller's query
            return [answer_together([question])[0] for question in questions]
        lines = iter(shared.lines)
        return [shared._replace(lines=list(itertools.islice(lines, each.count))).encoded() for each in questions]

    batcher = Batcher(answer_together)

    async def answer(question: _Question) -> bytes:
        if question.count > _FEW_QUERIES:
            return await routes.results(routes.long_reads, lambda: ask_together([question]))
        if not question.queries:
            return await routes.results(None, lambda: ask_together([question]))
        options = repr(vars(question) | {"queries": None})
        return await batcher.submit(options, question)

    routes.quick_read(path, body, answer, described_by=ask, reply=reply)


def _named(lines: Lines, names: list[str]) -> Iterator[dict[str, Any]]:
    for line, name in zip(lines, names, strict=True):
        yield line | {"query": name}
