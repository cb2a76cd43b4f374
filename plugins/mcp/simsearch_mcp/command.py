"""Imported by `simsearch --help` too, so the SDK waits until the command runs."""

from pathlib import Path
from typing import Annotated

import typer

import simsearch


def mcp(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The collection's folder.")],
    writable: Annotated[
        bool, typer.Option("--writable", help="Also offer the tools add, remove and feedback.")
    ] = False,
) -> None:
    """Offer a collection to a language model, as an MCP server.

    It talks on standard input and output, so give this command to your MCP client, which starts it.
    The tools are search, get, classify and info.
    """
    from simsearch_mcp.server import create_server

    create_server(simsearch.Collection.open(folder), writable=writable).run("stdio")
