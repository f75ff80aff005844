"""A shell call that may have started an agent, with no prompt or id to say which.

That is too little for a link, but enough to keep a session from being uploaded.
"""

from ...model.facts import Launch
from .printed_ids import ANY_VENDOR
from .shell_launches import launches_in

AWAITED, LEFT_RUNNING = "awaited", "left running"


def tokens_for(kind: str, vendor: str) -> tuple[str, str]:
    """The tokens of the launches of this kind that can have started one of the vendor's agents."""
    return f"{vendor} {kind}", f"{ANY_VENDOR} {kind}"


def awaited_by(command: str | None, at: int | None, returned_at: int | None) -> list[Launch]:
    """The launches of a call that has returned. A script waits for its agent, so all of that lies within the call."""
    return _launches(command, AWAITED, None, at, returned_at) if command and at and returned_at else []


def left_running_by(command: str, call: str, at: int, until: int) -> list[Launch]:
    """The launches of a command that outlives its call. Its agents begin by `until`."""
    return _launches(command, LEFT_RUNNING, call, at, until)


def _launches(command: str, kind: str, call: str | None, at: int, until: int) -> list[Launch]:
    """One for each vendor whose agents the command may start. None if it starts one agent, with a known prompt."""
    from ..shell.scripts import UNKNOWN, read_script  # Few histories need the parser.
    from .output_sources import sources_of

    script = read_script(command)
    sources = sources_of(script, str, ())
    is_spelled_out = not any(UNKNOWN in word for step in script.commands for word in step.words)
    if sources.is_single and is_spelled_out and launches_in(script, False, "", at):
        return []
    return [Launch(f"{vendor} {kind}", "", call, at, until, max_children=None) for vendor in sources.vendors]
