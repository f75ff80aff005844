"""The `kintail` command."""

import sys
from importlib import import_module

import click

from ..model.errors import KintailError, first_leaf
from .terminal import note

_COMMANDS = {
    "import": "capturing",
    "watch": "capturing",
    "service": "service",
    "tree": "tree",
    "list": "listing",
    "show": "conversation",
    "why": "why",
    "link": "link",
    "wait": "wait",
    "changes": "changes",
    "blame": "blame",
    "search": "search",
    "usage": "usage",
    "export": "export",
    "mcp": "mcp",
    "connect": "connecting",
    "allow": "connecting",
    "disconnect": "connecting",
    "push": "pushing",
    "pause": "connecting",
    "resume": "connecting",
    "serve": "serving",
    "token": "serving",
    "status": "status",
    "verify": "verify",
    "forget": "forget",
    "prune": "prune",
    "restore": "copying",
    "backup": "copying",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _COMMANDS.get(cmd_name)
        return getattr(import_module(f".{module}", __package__), f"{cmd_name}_command") if module else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="kintail")
def kintail() -> None:
    """Record coding agents' sessions, with every subagent under the agent that spawned it."""


def main() -> None:
    try:
        kintail()
    except (KintailError, OSError, UnicodeEncodeError, ExceptionGroup) as raised:
        error = first_leaf(raised)
        if isinstance(error, UnicodeEncodeError):
            error = KintailError("an argument is not valid UTF-8; check the terminal's encoding")
        if not isinstance(error, KintailError | OSError):
            raise
        note(f"kintail: {error}")
        sys.exit(1)
