"""The routes. Each reads its body, hands the work to a thread, and shapes the reply."""

import asyncio
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException

import simsearch
from simsearch import progress
from simsearch.collection import Collection
from simsearch.errors import SimsearchError, StorageError
from simsearch.service import answering, bodies
from simsearch.service.batching import Batcher
from simsearch.service.bodies import Limits, described, read
from simsearch.service.guards import Guard, HostCheck

_FEW_QUERIES = 8
_FAILED = "The server could not use the collection. Its log says why."
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class _AnyId(PathConvertor):
    regex = r"[\s\S]+"  # `path` drops a final newline, and so would name another item


register_url_convertor("simsearch_id", _AnyId())
_ITEM = "/items/{id:simsearch_id}"


class _DirectRoute(APIRoute):
    """Is in OpenAPI like any other, but goes straight from request to endpoint."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


def create_app(
    collection: Collection | str | os.PathLike[str],
    *,
    writable: bool = False,
    token: str | None = None,
    allowed_hosts: Sequence[str] = (),
    max_body: int = Limits.max_body,
    max_batch: int = Limits.max_batch,
    max_k: int = Limits.max_k,
    max_hits: int = Limits.max_hits,
) -> FastAPI:
    """An ASGI app that serves a collection, or the one in a folder. Run it, or mount it under any prefix.

    With a `token`, writes need it as a bearer token; without, they are taken only from loopback. `allowed_hosts` are
    the names under which a proxy on this machine forwards requests. The limits are on a body's bytes, a batch's
    entries, k, and queries × k.
    """
    limits = Limits(max_body, max_batch, max_k, max_hits)
    guard = Guard(writable, token, (allowed_hosts,) if isinstance(allowed_hosts, str) else tuple(allowed_hosts))
    items = collection if isinstance(collection, Collection) else Collection.open(collection)
    app = FastAPI(
        title="simsearch",
        version=simsearch.__version__,
        description=f"At most {max_body:,} bytes in a body, {max_batch:,} entries in a batch, a k of {max_k:,}, "
        f"and {max_hits:,} hits in a reply.",
        docs_url=None,  # both of FastAPI's pages load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": bodies.Refusal, "description": "What is wrong with the request."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(HostCheck, guard)
    _add_reads(app, items, limits, writable)
    writes = _writes(items, limits)
    app.include_router(writes, dependencies=[Depends(guard.check_write)], include_in_schema=writable)
    for path, (name, kind) in _PAGE.items():
        content = resources.files("simsearch.service").joinpath("page", name).read_bytes()
        app.add_route(path, functools.partial(_file, content, kind))

    @app.exception_handler(HTTPException)
    @app.exception_handler(SimsearchError)
    @app.exception_handler(Exception)
    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return JSONResponse({"message": error.detail}, error.status_code, error.headers)
        if not isinstance(error, SimsearchError):  # the server goes on to log it
            return JSONResponse({"message": _FAILED}, 500)
        if isinstance(error, StorageError) or not await asyncio.to_thread(answering.works, items):
            progress.logger.error("%s", error)  # it names paths, so only the log may have it
            return JSONResponse({"message": _FAILED}, 503)
        return JSONResponse({"message": str(error)}, 404 if "id" in request.path_params else 400)

    return app


async def _file(content: bytes, kind: str, request: Request) -> Response:
    return Response(content, media_type=kind, headers=_PAGE_HEADERS)


def _add_reads(app: FastAPI, items: Collection, limits: Limits, writable: bool) -> None:
    answer = functools.partial(answering.answer, items)
    batcher: Batcher[bodies.Search | bodies.Classify, bytes] = Batcher(answer)
    bulk = ThreadPoolExecutor(2)  # long batches queue here, which bounds their memory and keeps short ones moving

    async def ask(question: bodies.Search | bodies.Classify) -> Response:
        limits.check(question.count, question.k)
        if question.count > _FEW_QUERIES:
            [reply] = await asyncio.wrap_future(bulk.submit(answer, [question]))
        elif question.queries:
            reply = await batcher.submit(repr({**vars(question), "queries": None}), question)
        else:
            [reply] = await asyncio.to_thread(answer, [question])
        return Response(reply, media_type="application/json")

    async def search(request: Request) -> Response:
        """The k items most like each query, best first."""
        return await ask(await read(request, bodies.Search, limits.max_body))

    async def classify(request: Request) -> Response:
        """A label for each query, from the vote of its neighbours."""
        return await ask(await read(request, bodies.Classify, limits.max_body))

    direct = functools.partial(app.router.add_api_route, methods=["POST"], route_class_override=_DirectRoute)
    direct("/search", search, response_model=bodies.Found, openapi_extra=described(bodies.Search))
    direct("/classify", classify, response_model=bodies.Classified, openapi_extra=described(bodies.Classify))

    @app.get("/health")
    def health() -> dict[str, int]:
        """How many items there are."""
        return {"items": len(items)}

    @app.get("/info")
    def info() -> dict[str, Any]:
        """The columns and their weights, the model and its held-out figures, and this server's limits."""
        return answering.overview(items) | {"writable": writable, "limits": vars(limits)}

    @app.get(_ITEM)
    def get_item(id: str) -> dict[str, Any]:
        """An item's stored row."""
        return {"id": id, "fields": items.get([id])[0]}


def _writes(items: Collection, limits: Limits) -> APIRouter:
    router = APIRouter()
    writer, retraining = ThreadPoolExecutor(1), threading.Lock()

    def write(work: Callable[..., dict[str, Any]], *arguments: Any) -> Awaitable[dict[str, Any]]:
        """Writes take turns anyway. Waiting here, they hold up no reader's thread."""
        return asyncio.wrap_future(writer.submit(work, items, *arguments))

    @router.put("/items", openapi_extra=described(bodies.Items))
    async def put_items(request: Request) -> dict[str, Any]:
        """Insert rows, or replace the items that have their ids, all or none."""
        body = await read(request, bodies.Items, limits.max_body)
        limits.check(len(body.items))
        return await write(answering.put, body)

    @router.delete(_ITEM)
    async def delete_item(id: str) -> dict[str, Any]:
        """Remove an item."""
        return await write(answering.remove, id)

    @router.post("/feedback", openapi_extra=described(bodies.Feedback))
    async def feedback(request: Request) -> dict[str, Any]:
        """Store similar (label 1) and different (label -1) pairs for the next retrain."""
        body = await read(request, bodies.Feedback, limits.max_body)
        limits.check(len(body.pairs))
        return await write(answering.feedback, body)

    @router.post("/retrain", openapi_extra=described(bodies.Retrain))
    async def retrain(request: Request) -> dict[str, Any]:
        """Learn again, and switch if that is no worse on held-out rows. Searches and writes go on meanwhile."""
        body = await read(request, bodies.Retrain, limits.max_body)

        def run() -> dict[str, Any]:
            if not retraining.acquire(blocking=False):
                raise HTTPException(409, "A retrain is under way. Try again when it has ended.")
            try:
                return items.retrain(force=body.force)
            finally:
                retraining.release()

        outcome = await asyncio.to_thread(run)
        return {name: outcome[name] for name in ("switched", "comparison", "learner", "heldout")}

    @router.post("/rollback")
    async def rollback() -> dict[str, Any]:
        """Go back to the previous model, keeping every item."""
        outcome = await write(Collection.rollback)
        return {name: outcome[name] for name in ("learner", "heldout")}

    return router
