"""Who may ask, and who may write."""

import functools
import hmac
import ipaddress
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from simsearch.errors import SimsearchError, in_shell, option

_NO_TOKEN = (
    "Requests from other machines need a token, and this server has none. "
    "Start it with one, or let anyone read (--public, public=True)."
)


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


def path_of(scope: Scope) -> str:
    """Without the prefix that the app is mounted under."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def _is_local(scope: Scope, end: str) -> bool | None:
    return is_loopback((scope.get(end) or ("",))[0])


def _is_remote(scope: Scope) -> bool:
    return False in (_is_local(scope, "server"), _is_local(scope, "client"))


@dataclass(frozen=True)
class Guard:
    writable: bool
    token: str | None
    public: bool
    allowed_hosts: Sequence[str]

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch("[!-~]+", self.token):
            raise SimsearchError("The token must be printable ASCII with no spaces, and not empty. Choose another.")
        if self.allowed_hosts:
            self.check_exposure(self.allowed_hosts[0])

    def check_exposure(self, host: str) -> None:
        """Refuse to start where other machines could reach more than the user meant them to."""
        if self.token is not None or (self.public and not self.writable):
            return
        way = "Put a long random one in the environment variable SIMSEARCH_TOKEN" if in_shell.get() else "Give token="
        if self.writable:
            raise SimsearchError(f"Other machines could reach {host!r}, so writes need a token. {way}.")
        raise SimsearchError(
            f"Other machines could reach {host!r}, so reads need a token. "
            f"{way}, or let anyone read every row with {option('--public', True)}."
        )

    def read_refusal(self, scope: Scope) -> HTTPException | None:
        return None if self.public else self._refusal(scope)

    def _refusal(self, scope: Scope) -> HTTPException | None:
        """None for a caller who has the token or, if there is none, is on this machine."""
        if self.token is None:
            return HTTPException(403, _NO_TOKEN) if _is_remote(scope) else None
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self.token.encode()):
            return None
        return HTTPException(401, "Send the header `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})

    async def check_write(self, request: Request) -> None:
        headers = request.headers
        if not self.writable:
            raise HTTPException(403, "This server is read-only. Start it with --writable to change the collection.")
        if refusal := self._refusal(request.scope):
            raise refusal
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


class Gate:
    """Stands before every route, so that a new one is guarded too. Only the `open_paths` need no token."""

    def __init__(self, app: ASGIApp, guard: Guard, open_paths: Container[str]) -> None:
        self._app = app
        self._guard = guard
        self._open_paths = open_paths
        self._allowed_hosts = set(map(_name, guard.allowed_hosts))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (refusal := self._host_refusal(scope) or self._path_refusal(scope)):
            app = JSONResponse({"message": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, receive, send)

    def _host_refusal(self, scope: Scope) -> HTTPException | None:
        """On loopback, refuses unknown names: a site can point its own at 127.0.0.1, and pass for the same origin."""
        if not _is_local(scope, "server"):
            return None
        name = _name(Headers(scope=scope).get("host", "localhost"))
        if is_loopback(name) is not None or name in self._allowed_hosts:
            return None
        advice = "Use localhost, or list it (--allow-host, allowed_hosts)."
        return HTTPException(403, f"The host {name!r} is not served. {advice}")

    def _path_refusal(self, scope: Scope) -> HTTPException | None:
        return None if path_of(scope) in self._open_paths else self._guard.read_refusal(scope)
