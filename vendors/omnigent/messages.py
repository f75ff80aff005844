"""The message in an item. Its key is its position, since a queued input comes back under another id."""

from typing import Any

from ...model.message import Kind, Message, Role
from ..fields import as_text, table, tables, text, word
from ..plugin import Record
from .schema import item_type

_INJECTED = "[System: "  # `user_authored` is no test: it is set on these too.


def messages_in(item: Record) -> list[Message]:
    if type(item.get("data")) is not dict:
        raise ValueError("an item whose data is no JSON object")
    key, data = str(item["position"]), table(item["data"])
    match item_type(item):
        case "message":
            content = _joined(data.get("content"))
            typed = data.get("role") == "user" and not data.get("is_meta") and not content.startswith(_INJECTED)
            role = "assistant" if data.get("role") == "assistant" else "user" if typed else "system"
            return _said(key, role, "text", content)
        case "function_call":
            tool, call = word(data.get("name")), word(data.get("call_id"))
            return [Message(key, "assistant", "tool_call", as_text(data.get("arguments")), tool, call)]
        case "function_call_output":
            return [Message(key, "tool", "tool_result", as_text(data.get("output")), None, word(data.get("call_id")))]
        case "reasoning":
            return _said(key, "assistant", "thinking", _joined(data.get("summary")) or _joined(data.get("content")))
        case "native_tool":
            used = table(data.get("item"))
            return [Message(key, "assistant", "tool_call", as_text(used), word(used.get("type")), word(used.get("id")))]
        case "slash_command":
            command = f"/{text(data.get('name'))} {text(data.get('arguments'))}".rstrip()
            return _said(key, "system", "text", f"{command}\n{text(data.get('output'))}".rstrip())
        case "error" | "compaction" | "terminal_command":
            parts = (text(data.get(field)) for field in ("message", "summary", "input", "stdout", "stderr"))
            return _said(key, "system", "text", "\n".join(filter(None, parts)))
        case _:
            return []


def _said(key: str, role: Role, kind: Kind, content: str) -> list[Message]:
    return [Message(key, role, kind, content)] if content else []


def _joined(content: Any) -> str:
    return text(content) or "\n".join(filter(None, map(_part, tables(content))))


def _part(part: Record) -> str:
    kind = text(part.get("type"))
    return text(part.get("text")) or (f"[{kind.removeprefix('input_')}]" if kind.endswith(("image", "file")) else "")
