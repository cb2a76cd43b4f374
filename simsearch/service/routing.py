"""Turns a function of a request's body into a route: the body is read within limits, and the work runs in a lane."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from simsearch.collection import Collection
from simsearch.collection.results import Result
from simsearch.collection.serving import live_model, live_ranker
from simsearch.service import bodies, logs, replies
from simsearch.service.bodies import Body, Limits
from simsearch.service.guards import Guard
from simsearch.service.lanes import Lane, Lanes, unless_abandoned
from simsearch.service.monitoring import Metrics, client_of, route_of
from simsearch.service.replies import Facts, Lines

_Body = TypeVar("_Body", bound=Body)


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
        self.lanes = Lanes.with_room(limits.max_queue)
        self.metrics = Metrics(items, self.lanes)

    @property
    def paths(self) -> set[str]:
        return {getattr(route, "path_format", "") for route in (*self.reads.routes, *self.writes.routes)}

    def read(
        self,
        path: str,
        body: type[_Body],
        work: Callable[[_Body], Result | Lines],
        *,
        reply: Any = None,
        lane: Lane | None = None,
    ) -> None:
        """A POST that gives results. Without a `lane`, each request's size chooses one."""

        def respond(given: _Body) -> Response:
            return replies.results(self.items, self.limits, lambda: work(given)).response()

        self.post(path, body, self.in_lane(respond, lane), described_by=work, reply=reply)

    def in_lane(
        self, respond: Callable[[_Body], Response], lane: Lane | None = None
    ) -> Callable[[Request, _Body], Awaitable[Response]]:
        def answer(request: Request, given: _Body) -> Awaitable[Response]:
            chosen = lane or (self.lanes.costly if given.is_costly else self.lanes.cheap)
            return unless_abandoned(request, chosen.run(route_of(request.scope), lambda: respond(given)))

        return answer

    def post(
        self,
        path: str,
        body: type[_Body],
        answer: Callable[[Request, _Body], Awaitable[Response]],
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

    def write(self, method: str, path: str, body: type[_Body], work: Callable[[_Body], Facts]) -> None:
        """A route behind the guard."""

        def answer(request: Request, given: _Body) -> Awaitable[Response]:
            return self.written(request, lambda: work(given), given.logged_ids)

        self.guarded(method, path, body, answer, described_by=work)

    def guarded(
        self,
        method: str,
        path: str,
        body: type[_Body],
        answer: Callable[[Request, _Body], Awaitable[Response]],
        *,
        described_by: Callable[..., Any],
    ) -> None:
        self.writes.add_api_route(
            path, self._endpoint(body, answer), methods=[method], **_description(described_by, body)
        )

    async def written(
        self, request: Request, work: Callable[[], Facts], ids: Sequence[object] = (), lane: Lane | None = None
    ) -> Response:
        """A write that has arrived is made and logged, even if its client hangs up."""
        route = route_of(request.scope)

        def logged() -> Facts:
            facts = work()
            named = facts.get("ids", ids)
            logs.log_write(request.method, route, facts, named, live_model(self.items), client_of(request.scope))
            return facts

        return await asyncio.shield((lane or self.lanes.writes).run(route, lambda: replies.facts(self.items, logged)))

    def _endpoint(
        self, body: type[_Body], answer: Callable[[Request, _Body], Awaitable[Response]]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            given = await bodies.read(request, body, self.limits)
            if given.characters > self.limits.max_query:
                self.limits.check_texts(given.query_rows, live_ranker(self.items).schema)
            return await answer(request, given)

        return endpoint


def _description(work: Callable[..., Any], body: type[Body]) -> dict[str, Any]:
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {
        "name": work.__name__,
        "description": work.__doc__,
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }
