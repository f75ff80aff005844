"""The conversation in a session's entries, on every branch."""

from typing import Any

from ...model.message import Kind, Message, Role
from ..fields import as_text, fingerprint, table, tables, text, word
from ..plugin import Record


def messages_in(entry: Record) -> list[Message]:
    said = [message for message in _said(entry) if message.text or message.kind == "tool_result"]
    return [
        message._replace(key=f"{stamp_of(entry)} {index} {message.role} {message.call} {fingerprint(message.text)}")
        for index, message in enumerate(said)
    ]


def stamp_of(entry: Record) -> str:
    """Stands in for the entry's id, which the first format lacks and a migration makes up."""
    return f"{entry.get('timestamp')} {table(entry.get('message')).get('timestamp')}"


def _said(entry: Record) -> list[Message]:
    message = table(entry.get("message"))
    match entry.get("type"), message.get("role"):
        case "compaction" | "branch_summary", _:
            return [_plain("system", text(entry.get("summary")))]
        case "custom_message", _:
            return [_plain("system", _joined(entry.get("content")))]
        case "message", "user":
            return [_plain("user", _joined(message.get("content")))]
        case "message", "assistant":
            content = message.get("content")
            blocks = [_plain("assistant", text(content)), *map(_block, tables(content))]
            return [*blocks, _plain("system", text(message.get("errorMessage")))]
        case "message", "toolResult":
            tool, call = word(message.get("toolName")), word(message.get("toolCallId"))
            return [Message("", "tool", "tool_result", _joined(message.get("content")), tool, call)]
        case "message", "bashExecution":  # The user ran it, not the agent.
            return [_plain("system", f"$ {text(message.get('command'))}\n{text(message.get('output'))}")]
        case "message", _:
            pieces = _joined(message.get("content")), message.get("summary"), *table(message.get("sections")).values()
            return [_plain("system", "\n\n".join(filter(None, map(text, pieces))))]
        case _:
            return []


def _block(block: Record) -> Message:
    if block.get("type") == "toolCall":
        arguments = as_text(block.get("arguments") or {})
        return Message("", "assistant", "tool_call", arguments, word(block.get("name")), word(block.get("id")))
    if block.get("type") == "thinking":
        return _plain("assistant", text(block.get("thinking")), "thinking")
    return _plain("assistant", text(block.get("text")))


def _plain(role: Role, content: str, kind: Kind = "text") -> Message:
    return Message("", role, kind, content)


def _joined(content: Any) -> str:
    parts = ("[image]" if block.get("type") == "image" else text(block.get("text")) for block in tables(content))
    return text(content) or "\n".join(filter(None, parts))
