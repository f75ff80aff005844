"""The text of the unit. Every value in it stays text, whatever it holds."""

from pathlib import Path
from string import Template

from ..model.service import ServiceSpec

NAME = "kintail.service"

# systemd refuses quotes and backslashes in a program's path, and has no escape for a dollar there.
_UNFIT_FOR_A_PROGRAM = frozenset("\"'\\$")
_THROUGH_A_SHELL = ("/bin/sh", "-c", 'exec "$0" "$@"')


def render(spec: ServiceSpec) -> str:
    command = spec.command
    if not _UNFIT_FOR_A_PROGRAM.isdisjoint(command[0]):
        command = _THROUGH_A_SHELL + command
    return Template(Path(__file__).with_name(NAME).read_text("utf-8")).substitute(
        # Only a command line expands variables.
        command=" ".join(_quoted(word).replace("$", "$$") for word in command),
        environment="\n".join(f"Environment={_quoted('='.join(pair))}" for pair in spec.environment.items()),
    )


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
