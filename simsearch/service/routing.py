"""Turns a function of a request's body into a route: the body is read within limits, and the work runs off the loop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from simsearch.collection import Collection
from simsearch.collection.results import Result
from simsearch.service import bodies, replies
from simsearch.service.bodies import Body, Limits
from simsearch.service.guards import Guard
from simsearch.service.replies import Lines

_Body = TypeVar("_Body", bound=Body)
Facts = dict[str, Any]

_LONG_READS_AT_ONCE = 2  # the others queue, which bounds their memory and keeps short reads moving


class _DirectRoute(APIRoute):
    """Is in OpenAPI like any other, but goes straight from request to endpoint."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


class Routes:
    """One server's routes, and what they share. A route takes its name and its description from its function."""

    def __init__(self, items: Collection, limits: Limits, guard: Guard, reads: APIRouter) -> None:
        self.items = items
        self.limits = limits
        self.guard = guard
        self.open_paths: set[str] = set()
        """Those that give no data, and need no token."""
        self.reads = reads
        self.writes = APIRouter(dependencies=[Depends(guard.check_write)], include_in_schema=guard.writable)
        self.long_reads = ThreadPoolExecutor(_LONG_READS_AT_ONCE)
        self._scans = ThreadPoolExecutor(1)
        self.writer = ThreadPoolExecutor(1)  # writes are serial anyway; waiting here, they hold no reader's thread

    def read(
        self,
        path: str,
        body: type[_Body],
        work: Callable[[_Body], Result | Lines],
        *,
        reply: Any = None,
        scan: bool = False,
    ) -> None:
        """A POST that gives results. A `scan` goes through the whole collection, and may take minutes."""

        async def answer(given: _Body) -> bytes:
            return await self.results(self._scans if scan else self.long_reads, lambda: work(given))

        self.quick_read(path, body, answer, described_by=work, reply=reply)

    def quick_read(
        self,
        path: str,
        body: type[_Body],
        answer: Callable[[_Body], Awaitable[bytes]],
        *,
        described_by: Callable[..., Any],
        reply: Any = None,
    ) -> None:
        """A POST that changes nothing, where `answer` finds a thread itself."""
        self.reads.add_api_route(
            path,
            self._endpoint(body, answer),
            methods=["POST"],
            response_model=reply,
            route_class_override=_DirectRoute,
            **_description(described_by, body),
        )

    def write(
        self, method: str, path: str, body: type[_Body], work: Callable[[_Body], Facts], *, queued: bool = True
    ) -> None:
        """A route behind the guard. Work that takes the writer's lock for only part of its time is not `queued`."""

        async def answer(given: _Body) -> bytes:
            return await self.facts(self.writer if queued else None, lambda: work(given))

        self.writes.add_api_route(path, self._endpoint(body, answer), methods=[method], **_description(work, body))

    async def results(self, threads: Executor | None, work: Callable[[], Result | Lines]) -> bytes:
        loop = asyncio.get_running_loop()
        answer = await loop.run_in_executor(threads, replies.results, self.items, self.limits, work)
        return answer.encoded()

    async def facts(self, threads: Executor | None, work: Callable[[], Facts]) -> bytes:
        return await asyncio.get_running_loop().run_in_executor(threads, replies.facts, self.items, work)

    def _endpoint(
        self, body: type[_Body], answer: Callable[[_Body], Awaitable[bytes]]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            given = await bodies.read(request, body, self.limits)
            return json_response(await answer(given))

        return endpoint


def json_response(encoded: bytes) -> Response:
    return Response(encoded, media_type="application/json")


def _description(work: Callable[..., Any], body: type[Body]) -> dict[str, Any]:
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {
        "name": work.__name__,
        "description": work.__doc__,
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }
