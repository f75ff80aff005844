"""The conversation in a rollout. `event_msg` records repeat it for display, and are left out."""

from typing import Any

from ...model.message import Action, Kind, Message, Role
from ..fields import as_text, fingerprint, table, tables, text, word
from ..plugin import Record
from ..tools import Tools
from .cells import commands_in

_INJECTED = (
    "<environment_context>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_action>",
    "<user_instructions>",
    "# AGENTS.md instructions",
)
_PLUMBING = ("tool_search_call", "tool_search_output")
NEW_TASK = "Message Type: NEW_TASK"


class _CodexTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        if tool == "exec" and (commands := commands_in(text(arguments))):
            return Action("run", command="\n".join(commands))
        return super().action(tool, arguments)


_TOOLS = _CodexTools(edit=["apply_patch"], run=["exec_command", "shell"], spawn=["spawn_agent"])


def messages_in(record: Record) -> list[Message]:
    payload = table(record.get("payload"))
    kind = text(payload.get("type"))
    if record.get("type") == "compacted":
        return _said(record, "system", "text", text(payload.get("message")))
    if record.get("type") != "response_item" or kind in _PLUMBING:
        return []
    if kind == "message":
        content, role = _joined(payload.get("content")), payload.get("role")
        typed = role == "user" and not content.lstrip().startswith(_INJECTED)
        return _said(record, "assistant" if role == "assistant" else "user" if typed else "system", "text", content)
    if kind == "reasoning":
        thought = _joined(payload.get("summary")) or _joined(payload.get("content"))
        return _said(record, "assistant", "thinking", thought)
    if kind == "agent_message":
        mail = _joined(payload.get("content"))
        return _said(record, "user" if mail.startswith(NEW_TASK) else "system", "text", mail)
    call = word(payload.get("call_id"))
    if kind.endswith("_call"):
        given = payload.get("arguments") or payload.get("input") or payload.get("action") or ""
        tool = word(payload.get("name")) or kind.removesuffix("_call")
        return [_TOOLS.call(_key(record, "tool_call", as_text(given)), tool, call, given)]
    if kind.endswith("_call_output"):
        output = _joined(payload.get("output"))
        return [Message(_key(record, "tool_result", output), "tool", "tool_result", output, None, call)]
    return []


def _said(record: Record, role: Role, kind: Kind, content: str) -> list[Message]:
    return [Message(_key(record, kind, content), role, kind, content)] if content else []


def _key(record: Record, kind: Kind, content: str) -> str:
    """Old releases give items no id. A migration keeps ids, times and texts, so its restatement has the same keys."""
    payload = table(record.get("payload"))
    if item := word(payload.get("id")):
        return f"{kind} {item}"
    return f"{kind} {word(payload.get('call_id')) or word(record.get('timestamp'))} {fingerprint(content)}"


def _joined(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, map(_part, tables(content)))) or text(table(content).get("content"))


def _part(part: Record) -> str:
    if sealed := text(part.get("encrypted_content")):
        # Some providers leave it in the clear. Ciphertext has no spaces.
        return sealed if " " in sealed else "[encrypted]"
    return text(part.get("text")) or ("[image]" if "image_url" in part else "")
