"""What a server counts for Prometheus, and the middleware that counts and logs each request."""

import functools
import ipaddress
import time
from collections import deque
from collections.abc import Awaitable, Container
from contextlib import suppress
from http import HTTPMethod

from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from simsearch.collection import Collection
from simsearch.collection.classify import Classification
from simsearch.collection.predict import Prediction
from simsearch.collection.serving import live_model
from simsearch.errors import SimsearchError
from simsearch.service import logs
from simsearch.service.guards import path_of
from simsearch.service.lanes import Lanes
from simsearch.service.replies import FAILED, MODEL_HEADER

_PREFIX = "simsearch"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
_CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_RECENT_QUERIES = 1000
_METHODS = set(HTTPMethod.__members__)
_ITEM = "/items/{id}"
_MODEL_HEADER = MODEL_HEADER.lower().encode()


class Metrics:
    """Each app has its own, so that one process can serve several collections."""

    def __init__(self, items: Collection, lanes: Lanes) -> None:
        self._items = items
        self._lanes = lanes
        self._registry = CollectorRegistry()
        ProcessCollector(_PREFIX, registry=self._registry)
        counter = functools.partial(Counter, namespace=_PREFIX, registry=self._registry)
        gauge = functools.partial(Gauge, namespace=_PREFIX, registry=self._registry)
        histogram = functools.partial(Histogram, namespace=_PREFIX, registry=self._registry)
        self._requests = counter("requests", "Requests that have ended.", ["method", "route", "status"])
        self._errors = counter("errors", "Requests that were refused or that failed.", ["route", "status"])
        self._seconds = histogram("request_seconds", "From a request to its reply.", ["route"], buckets=_SECONDS)
        self._jobs = gauge("jobs", "Requests that run or wait.", ["lane"])
        self._readable = gauge("readable", "1 while the collection can be read.")
        self._count = gauge("items", "Items in the collection.")
        self._model = gauge("model", "The number of the live model.")
        self._confidence = histogram("confidence", "Of each answer from /classify.", buckets=_CONFIDENCES)
        self._queries = counter("queries", "Queries that /classify and /predict have answered.")
        self._unfamiliar = counter("unfamiliar_queries", "Those of them that were unlike the items.")
        self._share = gauge("unfamiliar_share", f"Their share of the last {_RECENT_QUERIES:,} queries.")
        self._recent: deque[bool] = deque(maxlen=_RECENT_QUERIES)
        self._series = functools.cache(self._find_series)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        requests, latency = self._series(method, route, status)
        requests.inc()
        latency.observe(seconds)
        if status >= 400:
            self._errors.labels(route, status).inc()

    def _find_series(self, method: str, route: str, status: int) -> tuple[Counter, Histogram]:
        return self._requests.labels(method, route, status), self._seconds.labels(route)

    def count_answers(self, found: object) -> None:
        if isinstance(found, Classification):
            for confidence in found.confidence.tolist():
                self._confidence.observe(confidence)
        if isinstance(found, Classification | Prediction):
            unfamiliar = found.unfamiliar.tolist()
            self._queries.inc(len(unfamiliar))
            self._unfamiliar.inc(sum(unfamiliar))
            self._recent.extend(unfamiliar)

    def text(self) -> bytes:
        """It is most needed when the collection cannot be read, so then its figures stay as they last were."""
        is_readable = False
        with suppress(SimsearchError):
            self._count.set(len(self._items))
            self._model.set(live_model(self._items))
            is_readable = True
        self._readable.set(is_readable)
        self._share.set(self._recent.count(True) / (len(self._recent) or 1))
        for name, lane in self._lanes._asdict().items():
            self._jobs.labels(name).set(len(lane.jobs))
        return generate_latest(self._registry)


class Monitor:
    """Stands before the guard, so that it sees refusals too."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Container[str]) -> None:
        self._app = app
        self._metrics = metrics
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start = time.perf_counter()
        head: Message = {}

        def watch(message: Message) -> Awaitable[None]:
            nonlocal head
            head = head or message
            return send(message)

        try:
            await self._app(scope, receive, watch)
        except Exception as error:
            logs.log_failure(error)
            if not head:
                await JSONResponse({"message": FAILED}, 500)(scope, receive, watch)
        self._record(scope, head, time.perf_counter() - start)

    def _record(self, scope: Scope, head: Message, seconds: float) -> None:
        """The method and the route are from fixed lists: a caller's own text must reach neither a label nor the log."""
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = route_of(scope)
        if route not in self._routes:
            route = "other"
        model = dict(head["headers"]).get(_MODEL_HEADER)
        self._metrics.count_request(method, route, head["status"], seconds)
        logs.log_request(method, route, head["status"], seconds, model and int(model), client_of(scope))


def route_of(scope: Scope) -> str:
    path = path_of(scope)
    return _ITEM if path.startswith("/items/") else path


def client_of(scope: Scope) -> str:
    return _address((scope.get("client") or ("",))[0])


@functools.lru_cache(256)
def _address(host: str) -> str:
    """A proxy may pass on any text as the client's address."""
    try:
        return str(ipaddress.ip_address(host.partition("%")[0]))
    except ValueError:
        return "-"
