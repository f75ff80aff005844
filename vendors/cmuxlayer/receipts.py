"""The results of `spawn_agent`, in the transcript of whoever called it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, cast

from ...model.facts import Message
from ..codex.cells import code_of
from ..fields import embedded, table, text, word
from ..records import Record
from . import names

_TOOL = "spawn_agent"  # After the name that the user gave the server, in whatever way the program joins the two.
_CELL = "exec"  # Codex's tool that runs JavaScript, which calls the others.
_CALL_IN_CELL = re.compile(rf"\btools\.\w*{_TOOL}\s*\(")
_BARE_OUTPUT = re.compile(r"\boutput\b")
_VALUE_START = re.compile(r"^[^\n{\[]{0,80}(?=[{\[])", re.MULTILINE)
_SUMMARY = re.compile(rf"(?m)^✔ {_TOOL} ─ agent_id: (\S{{1,256}})(?!\S)(?!.*(?:resumed: true|type: terminal))")
_DECODER = json.JSONDecoder()
# These bound the work on a result that is not what it should be.
_LONGEST = 1 << 20
_MOST_VALUES = 256
_DEEPEST = 6


def may_spawn(call: Message) -> bool:
    if call.tool != _CELL:
        return text(call.tool).endswith(_TOOL) and not table(embedded(call.text)).get("resume_agent_id")
    code = code_of(call.text) if _TOOL in call.text else ""
    # A command's output is passed over as long as it is wrapped. Taken out of that, it could be anyone's receipt.
    return bool(_CALL_IN_CELL.search(code)) and not ("exec_command" in code and _BARE_OUTPUT.search(code))


def spawned_by(result: Message) -> list[str]:
    """The ids of the agents that the call made."""
    in_cell = result.tool == _CELL
    if summary := None if in_cell else _SUMMARY.search(result.text, 0, _LONGEST):
        return [summary[1]]
    replies = (reply for value in _values_in(result.text[:_LONGEST]) for reply in _replies_in(value, _DEEPEST))
    return list(dict.fromkeys(name for reply in replies if (name := _new_agent(reply, in_cell))))


def _new_agent(reply: Record, in_cell: bool) -> str | None:
    name = word(reply.get("agent_id"))
    if not name or reply.get("resumed") or reply.get("type") == "terminal":
        return None
    if in_cell:  # The replies of the server's other tools may be there too, and name agents as well.
        return name if reply.get("type") == "agent" or "contract_path" in reply else None
    # Other servers have a tool of this name. A failed launch has no full receipt, but its agent exists.
    return name if "surface_id" in reply or "retry_count" in reply or names.looks_spawned(name) else None


def _values_in(output: str) -> Iterator[Any]:
    """The JSON that begins a line, or follows a short caption."""
    end = 0
    for start in islice((start for start in _VALUE_START.finditer(output) if start.end() >= end), _MOST_VALUES):
        try:
            value, end = _DECODER.raw_decode(output, start.end())
        except (ValueError, RecursionError):
            continue
        yield value


def _replies_in(value: Any, depth: int) -> Iterator[Record]:
    """Looks inside MCP's envelope and whatever a cell puts around it, but neither in a reply nor in other strings."""
    holder = table(value)
    if type(holder.get("ok")) is bool:
        yield holder
    elif depth and holder.get("type") == "text":
        yield from _replies_in(embedded(holder.get("text")), depth - 1)
    elif depth:
        for inner in cast(list[Any], value) if type(value) is list else holder.values():
            yield from _replies_in(inner, depth - 1)
