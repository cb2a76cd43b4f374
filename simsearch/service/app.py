"""Puts the app together: its guards, its routes, and how an error becomes a reply."""

import asyncio
import functools
import os
from collections.abc import Sequence

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

import simsearch
from simsearch.collection import Collection
from simsearch.collection.serving import fault_of
from simsearch.errors import SimsearchError, StaleError, StorageError
from simsearch.service import logs
from simsearch.service.bodies import Limits, Refusal
from simsearch.service.guards import Gate, Guard
from simsearch.service.monitoring import Monitor
from simsearch.service.replies import FAILED
from simsearch.service.routes import answers, feedback, items, labels, matching, model, operations, page, search
from simsearch.service.routing import Routes

_GROUPS = (search, answers, matching, items, labels, feedback, model, operations, page)


def create_app(
    collection: Collection | str | os.PathLike[str],
    *,
    writable: bool = False,
    token: str | None = None,
    public: bool = False,
    allowed_hosts: Sequence[str] = (),
    max_body: int = Limits.max_body,
    max_batch: int = Limits.max_batch,
    max_k: int = Limits.max_k,
    max_hits: int = Limits.max_hits,
    max_reply: int = Limits.max_reply,
    max_query: int = Limits.max_query,
    max_queue: int = Limits.max_queue,
) -> FastAPI:
    """An ASGI app that serves a collection, or the one in a folder. Run it, or mount it under any prefix.

    With a `token`, requests need it as a bearer token; without, they are taken only from loopback. If `public`, anyone
    may read, and that rule holds for writes alone. `allowed_hosts` are the names under which a proxy on this machine
    forwards requests. The limits are on a body's bytes, a batch's entries, k, queries × k, a reply's bytes,
    a query's characters, and the costly requests that may wait.
    """
    limits = Limits(max_body, max_batch, max_k, max_hits, max_reply, max_query, max_queue)
    hosts = (allowed_hosts,) if isinstance(allowed_hosts, str) else tuple(allowed_hosts)
    guard = Guard(writable, token, public, hosts)
    if not isinstance(collection, Collection):
        collection = Collection.open(collection)

    app = FastAPI(
        title="simsearch",
        version=simsearch.__version__,
        description=str(limits),
        docs_url=None,  # both of FastAPI's pages load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Refusal, "description": "What is wrong with the request."}},
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else None,  # only tells OpenAPI of the token
        generate_unique_id_function=lambda route: route.name,
    )
    for kind in (HTTPException, SimsearchError):
        app.add_exception_handler(kind, functools.partial(_refuse, collection))

    routes = Routes(collection, limits, guard, app.router)
    for group in _GROUPS:
        group.add_to(routes)
    app.include_router(routes.writes)
    app.add_middleware(Gate, guard=guard, open_paths=routes.open_paths)
    app.add_middleware(Monitor, metrics=routes.metrics, routes=routes.paths)
    return app


async def _refuse(collection: Collection, request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"message": error.detail}, error.status_code, error.headers)
    fault = error if isinstance(error, StorageError) else await asyncio.to_thread(fault_of, collection)
    if fault is not None:
        logs.server.error("%s", fault)  # it names paths, so only the log may have it
        return JSONResponse({"message": FAILED}, 503)
    if isinstance(error, StaleError):
        return JSONResponse({"message": str(error)}, 409)
    status = 404 if "id" in request.path_params else 400
    return JSONResponse({"message": str(error)}, status)
