"""The conversation in a transcript's record."""

from typing import Any

from ...model.message import Message, Role
from ..fields import fingerprint, table, tables, text, word
from ..plugin import Record
from ..tools import Tools
from .layout import spill_in

TOOLS = Tools(
    read=["Read"],
    edit=["Write", "Edit", "MultiEdit", "NotebookEdit"],
    run=["Bash"],
    search=["Grep", "Glob"],
    fetch=["WebFetch", "WebSearch"],
    spawn=["Agent", "Task"],
)
INTERRUPTED = "[Request interrupted"
FORK_NOTICE = "<fork-boilerplate>"
TASK_NOTICE = "<task-notification>"
LOCAL = ("<command-name>", "<local-command-", "<bash-", "<system-reminder>")
"""Text in a user record that starts no turn."""
_INJECTED = (
    *LOCAL,
    "<command-message>",
    INTERRUPTED,
    FORK_NOTICE,
    TASK_NOTICE,
    "<teammate-message",
    "Another Claude session sent a message:",
)


def messages_in(record: Record) -> list[Message]:
    kind = record.get("type")
    if kind == "assistant":
        return _response(record)
    if kind == "user":
        return _input(record, table(record.get("message")).get("content"))
    if kind == "system":
        content = text(record.get("content")) or text(table(record.get("error")).get("formatted"))
        return [Message(_identity(record), "system", "text", content)] if content else []
    attachment = table(record.get("attachment"))
    if kind == "attachment" and attachment.get("type") == "queued_command":
        return _input(record, attachment.get("prompt"))
    return []


def is_synthetic(record: Record) -> bool:
    """Written by Claude Code in the model's name."""
    return table(record.get("message")).get("model") == "<synthetic>" or record.get("isApiErrorMessage") is True


def response_key(record: Record) -> str:
    """A fork child's copy of a response has a new `uuid`, but the same `message.id`."""
    return word(table(record.get("message")).get("id")) or _identity(record)


def _identity(record: Record) -> str:
    return word(record.get("uuid")) or fingerprint(repr(record))


def _blocks(content: Any) -> list[Record]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else tables(content)


def _response(record: Record) -> list[Message]:
    if type(record.get("message")) is not dict:
        raise ValueError("a response without a message")
    response = response_key(record)
    messages: list[Message] = []
    for block in _blocks(record["message"].get("content")):
        kind = text(block.get("type"))
        if kind == "text" and (said := text(block.get("text"))):
            role = "system" if is_synthetic(record) else "assistant"
            messages.append(Message(f"{response} text {fingerprint(said)}", role, "text", said))
        elif kind == "thinking" and (thought := text(block.get("thinking"))):
            messages.append(Message(f"{response} thinking {fingerprint(thought)}", "assistant", "thinking", thought))
        elif kind.endswith("tool_use"):
            call, tool = word(block.get("id")), word(block.get("name"))
            messages.append(TOOLS.call(f"{response} call {call}", tool, call, block.get("input", {})))
    return messages


def _input(record: Record, content: Any) -> list[Message]:
    identity = _identity(record)
    origin = table(record.get("origin")).get("kind")
    injected = record.get("isMeta") or record.get("isCompactSummary") or origin in ("task-notification", "coordinator")
    messages: list[Message] = []
    for index, block in enumerate(_blocks(content)):
        key = f"{identity} {index}"
        if block.get("type") == "tool_result":
            output = "\n".join(filter(None, map(_plain, _blocks(block.get("content")))))
            call = word(block.get("tool_use_id"))
            messages.append(
                Message(
                    key,
                    "tool",
                    "tool_result",
                    output,
                    None,
                    call,
                    spill_in(output),
                    failed=block.get("is_error") is True,
                )
            )
        elif said := _plain(block):
            role: Role = "system" if injected or said.lstrip().startswith(_INJECTED) else "user"
            messages.append(Message(key, role, "text", said))
    return messages


def _plain(block: Record) -> str:
    kind = word(block.get("type"))
    return text(block.get("text")) if kind in ("text", None) else f"[{kind}]"
