"""`kintail mcp`."""

import sys

import click

from ..opening import open_archive
from ..terminal import note


@click.command("mcp")
def mcp_command() -> None:
    """Serve read-only tools to an agent, over standard input and output."""
    from .mcp_tools import server

    open_archive()
    if sys.stdin.isatty():
        note("this is an MCP server, for an agent to start; Ctrl-D ends it")
    server.run()
