"""The page's own files."""

import functools
from importlib import resources

from fastapi import Request, Response

from simsearch.service.routing import Routes

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def add_to(routes: Routes) -> None:
    """Each file is read once and gets its own route, so that no request ever names a path."""
    for file in resources.files("simsearch.service").joinpath("page").iterdir():
        kind = _TYPES.get(file.name.rpartition(".")[2])
        if kind is not None:
            path = "/" if file.name == "index.html" else f"/{file.name}"
            routes.open_paths.add(path)
            routes.reads.add_route(path, functools.partial(_send, file.read_bytes(), kind))


async def _send(content: bytes, kind: str, request: Request) -> Response:
    return Response(content, media_type=kind, headers=_HEADERS)
