"""Threads for each kind of work, with a bounded queue, so that costly requests cannot hold up cheap ones."""

import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import faiss
from fastapi import HTTPException, Request

from simsearch import progress
from simsearch.numeric import parallel
from simsearch.process import Borrowed

_Result = TypeVar("_Result")

_CHEAP_THREADS = 4
_CHEAP_ROOM = 1000  # of cheap reads, and of small writes: a second or two of work
_SWITCH_SECONDS = 2e-5
_NICENESS = 10
_TURN_SECONDS = 1e-3
_REST = 4  # times as long as a turn
_LULL_SECONDS = 0.01
_LONGEST_REST_SECONDS = 0.03
_HUNG_UP = 499  # nginx's status for a request whose client has gone


@Borrowed
def _short_turns() -> Callable[[], object]:
    """A cheap request gives up the interpreter at each system call, and by default waits 5 ms to get it back."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    return lambda: sys.setswitchinterval(usual)


def _leave_a_core() -> None:
    """For this thread and those that it starts. Elsewhere than on Linux, `nice` would lower the whole process."""
    faiss.omp_set_num_threads(max(parallel.thread_count() - 1, 1))
    if sys.platform == "linux":
        os.nice(_NICENESS)


class _Abandoned(BaseException):
    """Stops work that nobody waits for. It is no error, so nothing that handles those may catch it."""


@dataclass(eq=False)
class _Step:
    step: str
    total: int | None
    done: int = 0


class _Job:
    """One request's work, and how far it has come."""

    def __init__(self, route: str, work: Callable[[], Any], cheap: "Lane | None") -> None:
        self.route = route
        self.work: Callable[[], Any] | None = work
        """None once it is abandoned, which frees the request's body."""
        self.started: float | None = None
        self._steps: list[_Step] = []
        self._cheap = cheap
        self._turn_began = 0.0

    def run(self) -> Any:
        self.started = self._turn_began = time.monotonic()
        token = progress.display.set(self._step)
        try:
            return self._wanted()()
        finally:
            progress.display.reset(token)

    def _wanted(self) -> Callable[[], Any]:
        if (work := self.work) is None:
            raise _Abandoned
        return work

    def _give_way(self) -> None:
        """Threads share the interpreter equally, so while cheap requests come, this one rests for most of the time."""
        turn = time.monotonic() - self._turn_began
        if self._cheap is None or turn < _TURN_SECONDS:
            return
        if self._cheap.last_arrival > self._turn_began - _LULL_SECONDS:
            time.sleep(min(_REST * turn, _LONGEST_REST_SECONDS))
        self._turn_began = time.monotonic()

    @contextmanager
    def _step(self, description: str, total: int | None, quiet: bool) -> Iterator[progress.Advance]:
        def advance(done: int) -> None:
            step.done += done
            self._give_way()
            self._wanted()

        self._wanted()
        step = _Step(description, total)
        self._steps.append(step)
        try:
            yield advance
        finally:
            self._steps.remove(step)

    def facts(self) -> dict[str, Any]:
        """Of its outermost step. One that has not started has no `seconds`."""
        if self.started is None:
            return {"route": self.route}
        facts = {"route": self.route, "seconds": round(time.monotonic() - self.started, 1)}
        outermost = next(iter(self._steps), None)
        return facts if outermost is None else facts | vars(outermost)


class Lane:
    """Some threads, and `room` for requests to wait in. Its work gives way to the lane that it is `behind`."""

    def __init__(self, threads: int, room: int, *, behind: "Lane | None" = None) -> None:
        self._pool = ThreadPoolExecutor(threads, initializer=_leave_a_core if behind else None)
        self._most = threads + room
        self._behind = behind
        self.last_arrival = 0.0
        self.jobs: dict[_Job, None] = {}
        """Those that run or wait, in order."""

    def admit(self, waiting_elsewhere: int = 0) -> None:
        self.last_arrival = time.monotonic()
        if len(self.jobs) + waiting_elsewhere >= self._most:
            message = "The server has too many requests like this one waiting. Try again in a moment."
            raise HTTPException(503, message, {"Retry-After": "1"})

    async def run(self, route: str, work: Callable[[], _Result]) -> _Result:
        """If it is cancelled, work that has not begun is dropped, and other work stops at its next step."""
        self.admit()
        job = _Job(route, work, self._behind)
        self.jobs[job] = None
        future = self._pool.submit(self._take_turn, job)
        future.add_done_callback(lambda _: self.jobs.pop(job))
        try:
            result: _Result = await asyncio.wrap_future(future)
        finally:
            job.work = None
        return result

    def _take_turn(self, job: _Job) -> Any:
        with _short_turns() if self._behind else nullcontext():
            return job.run()


class Lanes(NamedTuple):
    cheap: Lane
    costly: Lane
    scans: Lane
    """For work on the whole collection, which may take minutes."""
    writes: Lane
    """They are serial anyway. Waiting here, they hold no reader's thread."""
    retrains: Lane
    """A retrain takes the writer's lock only at its end."""

    @classmethod
    def with_room(cls, room: int) -> "Lanes":
        cheap = Lane(_CHEAP_THREADS, _CHEAP_ROOM)
        costly, scans, retrains = (Lane(1, each, behind=cheap) for each in (room, room, 0))
        return cls(cheap, costly, scans, Lane(1, _CHEAP_ROOM), retrains)


async def unless_abandoned(request: Request, work: Awaitable[_Result]) -> _Result:
    """Cancels the work if the client hangs up. The request's body must have been read."""
    working = asyncio.ensure_future(work)
    listening = asyncio.ensure_future(_hang_up(request))
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise HTTPException(_HUNG_UP, "The client has hung up.")
    finally:
        working.cancel()
        listening.cancel()


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
