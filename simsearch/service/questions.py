"""Routes that answer queries. Small requests that arrive together share one call."""

import asyncio
import itertools
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, TypeVar

from simsearch.collection.serving import read_together
from simsearch.service import replies
from simsearch.service.bodies import Question
from simsearch.service.replies import Lines
from simsearch.service.routing import Routes

_Question = TypeVar("_Question", bound=Question)

_FEW_QUERIES = 8  # a request with more gains little from sharing a call, and would hold up the others

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_MOST_TOGETHER = 64  # a larger call saves no more, and makes its first job wait
_QUICK_SECONDS = 5e-4  # about what handing a job to a thread and back costs under load
_MOST_KEYS = 256  # callers choose the keys, so only so many are remembered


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


class Batcher(Generic[_Job, _Result]):
    """Jobs with one key wait only while an earlier call for that key runs, and then all go in the next.

    A lone job starts at once. Under load, a thread hop and the fixed cost of a search are paid once for many.
    While a key's jobs are quicker than passing the interpreter between threads, they run on the loop itself.
    """

    def __init__(self, work: Callable[[list[_Job]], list[_Result]]) -> None:
        self._work = work
        self._waiting: dict[Hashable, list[tuple[_Job, asyncio.Future[_Result]]]] = {}
        self._quick: set[Hashable] = set()
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly

    def submit(self, key: Hashable, job: _Job) -> asyncio.Future[_Result]:
        loop = asyncio.get_running_loop()
        key = (loop, key)
        future = loop.create_future()
        if key not in self._waiting:
            self._waiting[key] = []
            task = loop.create_task(self._drain(key))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._waiting[key].append((job, future))
        return future

    async def _drain(self, key: Hashable) -> None:
        waiting = self._waiting[key]
        try:
            while waiting:
                taken = waiting[:_MOST_TOGETHER]
                del waiting[:_MOST_TOGETHER]
                jobs = [job for job, _ in taken]
                if key in self._quick:
                    outcomes = self._timed(key, jobs, time.perf_counter)
                else:
                    outcomes = await asyncio.to_thread(self._timed, key, jobs, time.thread_time)
                for (_, future), outcome in zip(taken, outcomes, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(outcome, Exception):
                        future.set_exception(outcome)
                    else:
                        future.set_result(outcome)
        finally:
            del self._waiting[key]

    def _timed(self, key: Hashable, jobs: list[_Job], clock: Callable[[], float]) -> list[_Result | Exception]:
        start = clock()
        outcomes = self._attempt(jobs)
        if len(self._quick) > _MOST_KEYS:
            self._quick.clear()
        if clock() - start < _QUICK_SECONDS * len(jobs):
            self._quick.add(key)
        else:
            self._quick.discard(key)
        return outcomes

    def _attempt(self, jobs: list[_Job]) -> list[_Result | Exception]:
        try:
            return list(self._work(jobs))
        except Exception as error:  # one job's mistake must not fail the others
            if len(jobs) == 1:
                return [error]
            return [self._attempt([job])[0] for job in jobs]
