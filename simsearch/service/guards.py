"""Who may ask, and who may write."""

import functools
import hmac
import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from simsearch.errors import SimsearchError

_BEARER = HTTPBearer(auto_error=False, description="Needed for writes if the server has a token.")


@functools.lru_cache(256)
def is_loopback(host: str) -> bool | None:
    """None for a name that is neither localhost nor an address."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return True if f".{host}".lower().endswith(".localhost") else None
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _name(host: str) -> str:
    """A Host header without its port."""
    if host.startswith("["):
        return host[1:].partition("]")[0].lower()
    return host.partition(":")[0].lower()


def _is_local(scope: Scope, end: str) -> bool | None:
    return is_loopback((scope.get(end) or ("",))[0])


@dataclass(frozen=True)
class Guard:
    writable: bool
    token: str | None
    allowed_hosts: Sequence[str]

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch("[!-~]+", self.token):
            raise SimsearchError("The token must be printable ASCII with no spaces, and not empty. Choose another.")
        if self.writable and self.allowed_hosts and self.token is None:
            raise SimsearchError("Other machines can reach an allowed host, so writes need a token. Set one.")

    async def check_write(
        self, request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
    ) -> None:
        headers = request.headers
        if not self.writable:
            raise HTTPException(403, "This server is read-only. Start it with --writable to change the collection.")
        if self.token is not None:
            if bearer is None or not hmac.compare_digest(bearer.credentials.encode(), self.token.encode()):
                raise HTTPException(
                    401, "Writes need the header `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
                )
        elif False in (_is_local(request.scope, "server"), _is_local(request.scope, "client")):
            raise HTTPException(403, "Writes from beyond loopback need a token. Start the server with one.")
        if "sec-fetch-site" in headers:  # unlike a comparison with Host, this holds behind a proxy
            foreign = headers["sec-fetch-site"] != "same-origin"
        else:
            foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
        if foreign:
            raise HTTPException(403, "Another site's page may not write here. Send the request from a server.")
        # A browser sends this type, or a DELETE, to another site only after asking it, and we never agree.
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if request.method != "DELETE" and kind != "application/json":
            raise HTTPException(415, "Writes need the header `Content-Type: application/json`.")


class HostCheck:
    """On loopback, refuses unknown names: a site can point its own at 127.0.0.1, and so pass for the same origin."""

    def __init__(self, app: ASGIApp, guard: Guard) -> None:
        self._app = app
        self._allowed = set(map(_name, guard.allowed_hosts))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and _is_local(scope, "server"):
            name = _name(Headers(scope=scope).get("host", "localhost"))
            if is_loopback(name) is None and name not in self._allowed:
                message = f"The host {name!r} is not served. Use localhost, or list it (--allow-host, allowed_hosts)."
                app = JSONResponse({"message": message}, 403)
        await app(scope, receive, send)
