"""The `kintail` command."""

import atexit
import gc
import sys
from importlib import import_module

import click

from ..model.errors import KintailError, first_leaf
from .terminal import note

_GROUPS = {
    "Capture": {
        "import": "capture.capturing",
        "watch": "capture.capturing",
        "service": "capture.service",
        "status": "capture.status",
    },
    "See who is at work": {
        "ps": "agents.ps",
        "tree": "agents.tree",
        "list": "agents.listing",
        "wait": "agents.wait",
        "why": "agents.why",
        "link": "agents.link",
    },
    "Read what they did": {
        "show": "reading.conversation",
        "search": "reading.search",
        "changes": "reading.changes",
        "blame": "reading.blame",
        "usage": "reading.usage",
        "export": "reading.export",
        "reopen": "reading.reopen",
        "mcp": "reading.mcp",
    },
    "Share": {
        "connect": "sharing.connecting",
        "allow": "sharing.connecting",
        "disconnect": "sharing.connecting",
        "push": "sharing.pushing",
        "pause": "sharing.connecting",
        "resume": "sharing.connecting",
        "share": "sharing.visibility",
        "unshare": "sharing.visibility",
        "serve": "sharing.serving",
        "signin": "sharing.serving",
        "token": "sharing.serving",
        "limits": "sharing.users",
    },
    "Look after the archive": {
        "forget": "upkeep.forget",
        "prune": "upkeep.prune",
        "restore": "upkeep.copying",
        "backup": "upkeep.copying",
        "verify": "upkeep.verify",
    },
}
"""The commands under their headings in the help, each with its module."""
_COMMANDS = {name: module for group in _GROUPS.values() for name, module in group.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _COMMANDS.get(cmd_name)
        return getattr(import_module(f".{module}", __package__), f"{cmd_name}_command") if module else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each command has the whole first paragraph of its help, which is wrapped and never cut."""
        width = max(map(len, _COMMANDS))
        for heading, names in _GROUPS.items():
            helps = ((name, getattr(self.get_command(ctx, name), "help", "")) for name in names)
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text.partition("\n\n")[0]) for name, text in helps])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="kintail")
def kintail() -> None:
    """Record coding agents' sessions, with every subagent under the agent that spawned it.

    An ID may be any unique prefix, or `last` for the newest session of this folder.
    """
    if not gc.isenabled():  # The command's modules are loaded now, and need never be searched for garbage.
        gc.freeze()
        gc.enable()


def main() -> None:
    gc.disable()
    atexit.register(gc.freeze)  # Python would otherwise take every module apart before it exits.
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
