"""Tool calls that run a shell. The vendors spell them much alike."""

import re
import shlex
from typing import Any, cast

from ..model.facts import Message
from .fields import embedded, table

_SHELL_TOOL = re.compile(r"bash|shell|exec|terminal|command", re.IGNORECASE)
_DETACHING = ("run_in_background", "is_background", "background", "detach")
_STILL_RUNNING = re.compile(
    r"running (?:with (?:session|cell) ID|in (?:the )?background)|moved to (?:the )?background|still running"
    r'|\{"chunk_id":[^{]*"session_id":\s*\d',  # As a cell prints it.
    re.IGNORECASE,
)


def scripts_in(call: Message) -> list[str]:
    if not _SHELL_TOOL.search(call.tool or ""):
        return []
    arguments = table(embedded(call.text))
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):
        return [shlex.join(map(str, cast(list[Any], command)))]
    return [command] if isinstance(command, str) else []


def detaches(call: Message) -> bool:
    arguments = table(embedded(call.text))
    return any(arguments.get(key) is True for key in _DETACHING) or arguments.get("mode") == "async"


def left_running(result: Message) -> bool:
    """The tool gave up waiting, and the command goes on."""
    return _STILL_RUNNING.search(result.text, 0, 400) is not None
