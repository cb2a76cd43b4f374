"""Keeps slow work off the event loop, and lets requests that arrive together share one call."""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_MOST_TOGETHER = 64  # a larger call saves no more, and makes its first job wait
_QUICK_SECONDS = 5e-4  # about what handing a job to a thread and back costs under load
_MOST_KEYS = 256  # callers choose the keys, so only so many are remembered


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
