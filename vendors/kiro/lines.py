"""The messages in a line of the CLI's transcript."""

import re

from ...model.message import Message, Role
from ..content import said
from ..fields import as_text, seconds, table, tables, text, word
from ..records import Record
from ..tools import result
from .tools import TOOLS

LINE = "line"
"""The table of the items that hold another store's messages in this form."""

READ = frozenset(("Prompt", "AssistantMessage", "ToolResults", "Compaction"))
IGNORED = frozenset(("Clear", "CancelledPrompt", "ResetTo"))

_SUCCESS = re.compile(r"(exit (status|code): )?0")


def as_line(record: Record) -> Record | None:
    """None for an item that only describes the session."""
    if "table" not in record:
        return record
    return record["row"] if record["table"] == LINE else None


def time_of(line: Record) -> int | None:
    return seconds(table(table(line.get("data")).get("meta")).get("timestamp"))


def messages_in(line: Record, unnamed: str = "") -> list[Message]:
    """`unnamed` is the key of a line that has no id."""
    data, kind = table(line.get("data")), line.get("kind")
    key, parts = word(data.get("message_id")) or unnamed, tables(data.get("content"))
    if kind == "Compaction":  # It also repeats the messages that it keeps.
        return said(key, "system", text(data.get("summary")))
    # A host may put its own context before the user's text.
    request = max((index for index, part in enumerate(parts) if part.get("kind") == "text"), default=-1)
    messages: list[Message] = []
    for index, part in enumerate(parts):
        is_context = index < request and part.get("kind") == "text"
        role = "assistant" if kind == "AssistantMessage" else "system" if is_context else "user"
        messages += _messages_in_part(f"{key} {index}", role, part)
    return messages


def _messages_in_part(key: str, role: Role, part: Record) -> list[Message]:
    data = table(part.get("data"))
    match part.get("kind"):
        case "toolUse":
            return [TOOLS.call(key, word(data.get("name")), word(data.get("toolUseId")), data.get("input", {}))]
        case "toolResult":
            outputs = tables(data.get("content"))
            exits = (table(output.get("data")).get("exit_status", 0) for output in outputs)
            failed = data.get("status") == "error" or not all(_SUCCESS.fullmatch(str(status)) for status in exits)
            return [result(key, word(data.get("toolUseId")), "\n".join(map(_plain, outputs)), failed=failed)]
        case "thinking":
            return said(key, "assistant", text(data.get("text")) or text(part.get("data")), "thinking")
        case _:
            return said(key, role, _plain(part))


def _plain(part: Record) -> str:
    if part.get("kind") not in ("text", "json"):
        return f"[{part.get('kind')}]"
    if "exit_status" not in (shell := table(part.get("data"))):
        return as_text(part.get("data"))
    status = "" if _SUCCESS.fullmatch(str(shell["exit_status"])) else str(shell["exit_status"])
    return "\n".join(filter(None, (text(shell.get("stdout")), text(shell.get("stderr")), status)))
