"""Commands for running a service."""

import contextlib
import contextvars
import os
import signal
import socket
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import report
from simsearch.errors import SimsearchError, require


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def serve(
    folder: options.Folder,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 is everywhere.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    writable: Annotated[bool, Option("--writable", help="Take writes.")] = False,
    public: Annotated[bool, Option("--public", help="Let anyone who can reach it read, with no token.")] = False,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name that a proxy on this machine forwards; repeats.")
    ] = None,
    max_body: Annotated[int, Option(metavar="BYTES", min=1, help="The largest body.")] = 8 * 2**20,
    max_batch: Annotated[int, Option(metavar="N", min=1, help="The most queries, items or pairs at once.")] = 1000,
    max_k: Annotated[int, Option(metavar="N", min=1, help="The largest k.")] = 1000,
    max_hits: Annotated[int, Option(metavar="N", min=1, help="The most hits in a reply: queries times k.")] = 50_000,
    max_reply: Annotated[int, Option(metavar="BYTES", min=1, help="The largest reply.")] = 64 * 2**20,
    max_query: Annotated[int, Option(metavar="N", min=1, help="The most characters in a query.")] = 100_000,
    max_queue: Annotated[int, Option(metavar="N", min=1, help="The most costly requests that may wait.")] = 32,
    log_format: Annotated[LogFormat, Option(help="Of the lines on standard error.")] = LogFormat.TEXT,
    quiet: Annotated[bool, Option("--quiet", help="Log only writes, refusals and failures.")] = False,
    cluster: options.Cluster = None,
) -> None:
    """Answer over HTTP, with a page at /. Changes to the collection show with no restart.

    With a bearer token in the environment variable SIMSEARCH_TOKEN, requests need it. Serving other machines takes
    one, or --public.
    """
    uvicorn = require("uvicorn", "serve")
    from simsearch.service import logs
    from simsearch.service.guards import Guard, is_loopback

    guard = Guard(writable, os.environ.get("SIMSEARCH_TOKEN") or None, public, allow_host or ())
    if not is_loopback(host):
        guard.check_exposure(host)
    with simsearch.Collection.open(folder, cluster=cluster) as items, _listen(host, port) as listener:
        app = simsearch.create_app(
            items,
            **vars(guard),
            max_body=max_body,
            max_batch=max_batch,
            max_k=max_k,
            max_hits=max_hits,
            max_reply=max_reply,
            max_query=max_query,
            max_queue=max_queue,
        )
        mode = _mode(writable, public, guard.token)
        logs.log_to_stderr(as_json=log_format is LogFormat.JSON, every_request=not quiet)
        logs.server.info(f"Serving {len(items):,} items, {mode}, at {_address(host, listener)} (Ctrl+C stops).")
        # uvicorn raises the signal again once it has stopped, which by default would leave a local cluster behind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="warning", access_log=False))
        with contextlib.suppress(KeyboardInterrupt):
            # Outside the shell's context, so that an error names a request's key, and not a flag.
            contextvars.Context().run(server.run, [listener])


def _mode(writable: bool, public: bool, token: str | None) -> str:
    if not token:
        return "writable" if writable else "read-only"
    if public:
        return "public, and writable with the token" if writable else "public and read-only"
    return "writable, behind the token" if writable else "read-only, behind the token"


def _address(host: str, listener: socket.socket) -> str:
    if listener.family == socket.AF_INET6:
        host = f"[{host}]"
    return f"http://{host}:{listener.getsockname()[1]}/"


def _listen(host: str, port: int) -> socket.socket:
    """Bound here, so that a taken port is a plain error, and a chosen one can be printed."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise SimsearchError(f"Cannot listen on {host}:{port}: {error}. Choose another --port or --host.") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def backup(
    folder: options.Folder,
    target: Annotated[Path, Argument(metavar="TARGET", help="The folder to write. It is a collection like any other.")],
    force: Annotated[bool, Option("--force", help="Replace a collection that is there.")] = False,
    as_json: options.Json = False,
) -> None:
    """Copy a collection as it is at one moment, even while it is written to."""
    if target.resolve() == folder.resolve():
        raise SimsearchError(f"{target} is the collection itself. Give another folder for its copy.")
    simsearch.Collection.open(folder).save(target, force=force)
    count = len(simsearch.Collection.open(target))
    report(f"Copied {count:,} items to {target}.", {"items": count}, as_json)
