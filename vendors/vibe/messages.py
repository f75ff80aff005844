"""The messages in an entry of Vibe 3, or in a line of Vibe 2."""

import re
from typing import Any

from ...model.message import Action, Message
from ..content import openai, plain, said
from ..fields import as_text, milliseconds, table, tables, text, word
from ..records import Record
from ..tools import Tools, result

_SPAWN_CALL = re.compile(r"typescript:\d+:(.+):\d+:tool:\d+")
_SCRATCHPAD = re.compile(r"\AScratchpad directory: .*\n.*\n\n")
_FAILURES = ("<tool_error>", "<user_cancellation>")


class _VibeTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        given = table(arguments)
        if tool == "file_system.search_replace":
            return super().action(tool, {"path": given.get("file_path"), "edits": tables(given.get("content"))})
        action = super().action(tool, arguments)
        return action._replace(background=True) if tool == "process.start" else action


TOOLS = _VibeTools(
    read=["file_system.read_file", "read_file", "read"],
    edit=["file_system.search_replace", "file_system.write_file", "edit", "write_file"],
    run=["file_system.bash", "process.start", "bash"],
    search=["grep"],
    fetch=["web_fetch", "web_search"],
    spawn=["agents.spawn", "task"],
)


def messages_in(record: Record) -> list[Message]:
    key, row = text(record.get("key")), table(record.get("row"))
    if record.get("table") == "messages":
        return [_refined(message, row) for message in openai(key, row, TOOLS)]
    return _entry(key, row) if record.get("table") == "entries" else []


def is_imported(entry: Record) -> bool:
    return text(entry.get("id")).startswith("imported-")


def spawn_receipt(entry: Record) -> Record:
    return table(table(table(table(entry.get("state")).get("output")).get("_meta")).get("mistral.vibe.subagent"))


def call_of(entry: Record) -> str | None:
    """Only a finished spawn records the model's own call, which ran a script."""
    given = text(spawn_receipt(entry).get("spawnCallId"))
    return inner[1] if (inner := _SPAWN_CALL.fullmatch(given)) else given or word(entry.get("id"))


def _entry(key: str, entry: Record) -> list[Message]:
    match entry.get("type"):
        case "message":
            words = plain(entry.get("content"))
            if entry.get("role") == "assistant":
                return said(key, "assistant", words if words.strip() else "")  # An empty reply is stored as a space.
            # In a copy, every message is said to be the harness's.
            added = (
                words.startswith("Runtime notification:") if is_imported(entry) else entry.get("source") == "harness"
            )
            return said(key, "user" if entry.get("role") == "user" and not added else "system", words)
        case "reasoning":
            return said(key, "assistant", text(entry.get("text")), "thinking")
        case "checkpoint":
            return said(key, "system", text(entry.get("message")))
        case "effect":
            return _effect(key, entry)
        case _:
            return []


def _effect(key: str, entry: Record) -> list[Message]:
    """A call and, once that has ended, its result."""
    detail, state, call_id = table(entry.get("detail")), table(entry.get("state")), call_of(entry)
    call = TOOLS.call(key, word(detail.get("toolName")), call_id, detail.get("input") or {})
    if entry.get("generationStatus") == "in_progress":
        return [call]
    output = table(state.get("output"))
    fields = table(output.get("structured_content"))
    if "returncode" in fields:
        words = text(fields.get("stdout")) + text(fields.get("stderr"))
    else:
        words = text(fields.get("content")) or plain(output.get("content")) or as_text(fields or None)
    error = text(table(state.get("error")).get("message")) or text(state.get("reason"))
    words = "\n".join(filter(None, (words or text(state.get("outputText")), error)))
    failed = state.get("status") != "completed" or fields.get("returncode", 0) != 0 or fields.get("type") == "error"
    return [call, result(f"{key} result", call_id, words, failed=failed, at=milliseconds(entry.get("updatedAt")))]


def _refined(message: Message, line: Record) -> Message:
    if message.kind == "tool_result":
        return message._replace(failed=message.text.startswith(_FAILURES))
    if message.role != "user":
        return message
    if line.get("injected"):
        return message._replace(role="system")
    return message._replace(text=_SCRATCHPAD.sub("", message.text))
