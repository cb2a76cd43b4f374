"""The command `simsearch mcp`."""

import simsearch


@simsearch.hookimpl
def simsearch_commands() -> list[simsearch.Entry]:
    return [simsearch.Entry("mcp", "simsearch_mcp.command:mcp")]
