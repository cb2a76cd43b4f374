"""Routes that answer queries. Small requests that arrive together share one call."""

import asyncio
import functools
import itertools
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Generic, TypeVar

from fastapi import HTTPException, Request, Response

from simsearch.collection.serving import read_together
from simsearch.service import replies
from simsearch.service.bodies import Question
from simsearch.service.lanes import Lane
from simsearch.service.replies import Lines
from simsearch.service.routing import Routes

_Question = TypeVar("_Question", bound=Question)

_Found = TypeVar("_Found")
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_MOST_TOGETHER = 64  # a larger call saves no more, and makes its first job wait
_QUICK_SECONDS = 1e-3  # of CPU: about what handing a job to a thread and back costs beside other threads
_WAITING_SECONDS = 0.02  # a call that takes this much longer waits for something, such as a cluster
_MOST_KEYS = 256  # callers choose the keys, so only so many are remembered


def add_question(
    routes: Routes,
    path: str,
    body: type[_Question],
    ask: Callable[[_Question, Any], _Found],
    lines_of: Callable[[_Question, _Found], Lines],
    *,
    reply: Any,
    partial: bool = False,
) -> None:
    """`ask` takes a request's options and its queries (None for ids), which may lack columns if `partial`."""

    def answer_together(questions: list[_Question]) -> list[Response]:
        first = questions[0]
        found = None

        def work() -> Lines:
            nonlocal found
            if len(questions) == 1:
                found = ask(first, first.queries)
                return lines_of(first, found)
            table, names = read_together(routes.items, [each.queries for each in questions], partial=partial)
            found = ask(first, table)
            return (line | {"query": name} for line, name in zip(lines_of(first, found), names, strict=True))

        shared = replies.results(routes.items, routes.limits, work)
        if shared.warnings and len(questions) > 1:  # they may be any caller's, and may quote that caller's query
            return [answer_together([question])[0] for question in questions]
        routes.metrics.count_answers(found)
        lines = iter(shared.lines)
        return [shared._replace(lines=list(itertools.islice(lines, each.count))).response() for each in questions]

    def respond(question: _Question) -> Response:
        return answer_together([question])[0]

    answer_alone = routes.in_lane(respond)
    batcher = Batcher(answer_together, routes.lanes.cheap, path)

    def answer(request: Request, question: _Question) -> Awaitable[Response]:
        if question.is_costly or not question.queries:
            return answer_alone(request, question)
        options = repr(vars(question) | {"queries": None})
        return batcher.submit(options, question)

    routes.post(path, body, answer, described_by=ask, reply=reply)


class Batcher(Generic[_Job, _Result]):
    """Jobs with one key wait only while an earlier call for that key runs, and then all go in the next.

    A lone job starts at once. Under load, a thread hop and the fixed cost of a search are paid once for many.
    While a key's jobs are quicker than passing the interpreter between threads, they run on the loop itself.
    """

    def __init__(self, work: Callable[[list[_Job]], list[_Result]], lane: Lane, route: str) -> None:
        self._work = work
        self._lane = lane
        self._route = route
        self._waiting: dict[Hashable, list[tuple[_Job, asyncio.Future[_Result]]]] = {}
        self._quick: set[Hashable] = set()
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly

    def submit(self, key: Hashable, job: _Job) -> asyncio.Future[_Result]:
        loop = asyncio.get_running_loop()
        key = (loop, key)
        self._lane.admit(len(self._waiting.get(key, ())))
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
                outcomes = await self._outcomes(key, [job for job, _ in taken])
                for (_, future), outcome in zip(taken, outcomes, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(outcome, Exception):
                        future.set_exception(outcome)
                    else:
                        future.set_result(outcome)
        finally:
            del self._waiting[key]

    async def _outcomes(self, key: Hashable, jobs: list[_Job]) -> list[_Result | Exception]:
        if key in self._quick:
            return self._timed(key, jobs)
        try:
            return await self._lane.run(self._route, functools.partial(self._timed, key, jobs))
        except HTTPException as full:
            return [full] * len(jobs)

    def _timed(self, key: Hashable, jobs: list[_Job]) -> list[_Result | Exception]:
        start, cpu_start = time.perf_counter(), time.thread_time()
        outcomes = self._attempt(jobs)
        cpu = time.thread_time() - cpu_start
        has_waited = time.perf_counter() - start > cpu + _WAITING_SECONDS
        if len(self._quick) > _MOST_KEYS:
            self._quick.clear()
        is_refused = any(isinstance(outcome, Exception) for outcome in outcomes)  # which says nothing of the cost
        if not (is_refused or has_waited) and cpu < _QUICK_SECONDS * len(jobs):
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
