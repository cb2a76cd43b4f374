"""Offers the tools through the SDK, and guards each call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

import simsearch
from simsearch_mcp.columns import FILTERS, columns_of, in_words
from simsearch_mcp.replies import as_json, leading, shortened
from simsearch_mcp.tools import Reply, Tools

_MESSAGE_CHARACTERS = 1000


def create_server(collection: simsearch.Collection, *, writable: bool = False) -> MCPServer:
    """The tools' descriptions are of the collection as it is now. The tool `info` stays current."""
    server = MCPServer("simsearch", version=simsearch.__version__, log_level="WARNING")
    tools = Tools(collection)
    columns = in_words(columns_of(collection, collection.info(thorough=False)))
    reading: list[Callable[..., Reply]] = [tools.search, tools.get, tools.classify, tools.info]
    writing: list[Callable[..., Reply]] = [tools.add, tools.remove, tools.feedback] if writable else []
    for tool in reading + writing:
        paragraphs = [inspect.cleandoc(tool.__doc__ or ""), columns]
        if "where" in inspect.signature(tool).parameters:
            paragraphs.append(FILTERS)
        server.add_tool(
            _guarded(tool, collection),
            description="\n\n".join(paragraphs),
            annotations=ToolAnnotations(read_only_hint=tool in reading, open_world_hint=False),
            structured_output=False,  # or each reply would be sent twice
        )
    return server


def _guarded(tool: Callable[..., Reply], collection: simsearch.Collection) -> Callable[..., str]:
    def for_the_model(message: str) -> Any:
        if collection.path is not None:
            message = message.replace(str(collection.path), "the collection")
        return shortened(message, _MESSAGE_CHARACTERS)

    @functools.wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            with simsearch.refusing_paths(), simsearch.collecting_warnings() as warnings:
                reply = tool(**arguments)
        except simsearch.SimsearchError as error:
            raise ToolError(for_the_model(str(error))) from None
        if warnings:
            reply["warnings"] = leading(map(for_the_model, dict.fromkeys(warnings)), _MESSAGE_CHARACTERS)
        return as_json(reply)

    return call
