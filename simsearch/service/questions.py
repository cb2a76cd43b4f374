"""Routes that answer queries. Small requests that arrive together share one call."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from simsearch.collection.serving import read_together
from simsearch.service.batching import Batcher
from simsearch.service.bodies import Question, encode_results
from simsearch.service.routing import Routes
from simsearch.tables.paths import refusing_paths

_Question = TypeVar("_Question", bound=Question)
Lines = Iterable[dict[str, Any]]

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

    def answer_alone(question: _Question) -> bytes:
        return encode_results(ask(question, question.queries), routes.limits)

    @refusing_paths()
    def answer_together(questions: list[_Question]) -> list[bytes]:
        if len(questions) == 1:
            return [answer_alone(questions[0])]
        table, names = read_together(routes.items, [question.queries for question in questions], partial=partial)
        lines = _named(ask(questions[0], table), names)
        return [encode_results(itertools.islice(lines, question.count), routes.limits) for question in questions]

    batcher = Batcher(answer_together)

    async def answer(question: _Question) -> bytes:
        if question.count > _FEW_QUERIES:
            return await routes.run(routes.long_reads, answer_alone, question)
        if not question.queries:
            return await routes.run(None, answer_alone, question)
        options = repr(vars(question) | {"queries": None})
        return await batcher.submit(options, question)

    routes.quick_read(path, body, answer, described_by=ask, reply=reply)


def _named(lines: Lines, names: list[str]) -> Iterator[dict[str, Any]]:
    for line, name in zip(lines, names, strict=True):
        yield line | {"query": name}
