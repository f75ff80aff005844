"""The message in an item. Its key is its position, since a queued input comes back under another id."""

from typing import Any

from ...model.message import Action, Message
from ..content import plain, said
from ..fields import as_text, embedded, table, text, word
from ..records import Record
from ..tools import Tools, result
from .schema import item_type

_INJECTED = "[System: "  # `user_authored` is no test: it is set on these too.


class _Tools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        """A hosted program puts its MCP prefix before omnigent's own tools."""
        return super().action(tool[max(tool.rfind("sys_"), 0) :], arguments)


# Its own, and those of the programs that it hosts.
_TOOLS = _Tools(
    read=["sys_os_read", "Read"],
    edit=["sys_os_write", "sys_os_edit", "Write", "Edit", "MultiEdit", "apply_patch"],
    run=["sys_os_shell"],
    search=["Grep", "Glob"],
    fetch=["web_fetch", "web_search", "web_search_call", "WebFetch", "WebSearch"],
    spawn=["sys_session_create", "sys_session_send", "Agent", "Task", "spawn_agent"],
)


def messages_in(item: Record) -> list[Message]:
    if type(item.get("data")) is not dict:
        raise ValueError("an item whose data is no JSON object")
    key, data = str(item["position"]), table(item["data"])
    match item_type(item):
        case "message":
            content = plain(data.get("content"))
            typed = data.get("role") == "user" and not data.get("is_meta") and not content.startswith(_INJECTED)
            return said(key, "assistant" if data.get("role") == "assistant" else "user" if typed else "system", content)
        case "function_call":
            return [_TOOLS.call(key, word(data.get("name")), word(data.get("call_id")), data.get("arguments"))]
        case "function_call_output":
            output = table(embedded(data.get("output")))
            failed = bool(output.get("error") or output.get("exit_code"))
            return [result(key, word(data.get("call_id")), as_text(data.get("output")), failed=failed)]
        case "reasoning":
            return said(key, "assistant", plain(data.get("summary")) or plain(data.get("content")), "thinking")
        case "native_tool":  # The model's provider ran it, so no other item holds its result.
            used = table(data.get("item"))
            call, status = word(used.get("id")), text(used.get("status"))
            ended = result(f"{key} result", call, status, failed=status == "failed")
            return [_TOOLS.call(key, word(used.get("type")), call, used), ended]
        case "slash_command":
            command = f"/{text(data.get('name'))} {text(data.get('arguments'))}".rstrip()
            return said(key, "system", f"{command}\n{text(data.get('output'))}".rstrip())
        case "error" | "compaction" | "terminal_command":
            parts = (text(data.get(field)) for field in ("message", "summary", "input", "stdout", "stderr"))
            return said(key, "system", "\n".join(filter(None, parts)))
        case _:
            return []
