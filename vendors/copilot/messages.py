"""The conversation in an event."""

import re
from typing import Any

from ...model.message import Action, Message, Role
from ..content import said
from ..fields import fingerprint, table, tables, text, word
from ..records import Record
from ..tools import Tools, result

SPAWNING_TOOL = "task"
CALL_STARTS = ("tool.execution_start", "tool.user_requested")

_NOTICES = {
    "system.message": "content",
    "system.notification": "content",
    "skill.invoked": "content",
    "session.error": "message",
    "session.warning": "message",
    "session.info": "message",
    "session.compaction_complete": "summaryContent",
}
_UNMARKED_INJECTIONS = ("<skill-context", "<system_notification>", "<system_reminder>", "<reminder>")
_BAD_EXIT = re.compile(r"<(?:exited|shellId: [^>]+ completed) with exit code -?[1-9]\d*>\s*\Z")


class _Tools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        if tool == "str_replace_editor":  # Older releases' one tool for viewing, creating and editing.
            tool = "view" if table(arguments).get("command") == "view" else "edit"
        return super().action(tool, arguments)


_TOOLS = _Tools(
    read=["view"],
    edit=["create", "edit", "str_replace", "apply_patch"],
    run=["bash", "powershell", "local_shell"],
    search=["grep", "rg", "glob"],
    fetch=["web_fetch", "web_search"],
    spawn=[SPAWNING_TOOL],
)


def messages_in(event: Record) -> list[Message]:
    data, key = table(event.get("data")), identity(event)
    match kind := text(event.get("type")):
        case "user.message":
            return said(key, _sender(event, data), text(data.get("content")))
        case "assistant.reasoning":
            return said(key, "assistant", text(data.get("content")), "thinking")
        case "assistant.message":
            requests = enumerate(tables(data.get("toolRequests")))
            return [
                *said(f"{key} thinking", "assistant", text(data.get("reasoningText")), "thinking"),
                *said(key, "assistant", text(data.get("content"))),
                *(_call(f"{key} call {index}", request.get("name"), request) for index, request in requests),
            ]
        case _ if kind in CALL_STARTS and data.get("toolName") == SPAWNING_TOOL:
            return said(key, "user", text(table(data.get("arguments")).get("prompt")))  # The child's.
        case _ if kind in CALL_STARTS:
            return [_call(key, data.get("toolName"), data)]
        case "tool.execution_complete":
            return [_result(key, data)]
        case "session.task_complete":
            return said(key, "assistant", text(data.get("summary")))
        case _:
            return said(key, "system", text(data.get(_NOTICES[kind]))) if kind in _NOTICES else []


def identity(event: Record) -> str:
    return word(event.get("id")) or fingerprint(repr(event))


def _sender(event: Record, data: Record) -> Role:
    source = text(data.get("source"))
    given = source in ("", "user") or (source.startswith("agent-") and "agentId" in event)
    injected = data.get("isAutopilotContinuation") or text(data.get("content")).startswith(_UNMARKED_INJECTIONS)
    return "user" if given and not injected else "system"


def _call(key: str, tool: object, request: Record) -> Message:
    return _TOOLS.call(key, word(tool), word(request.get("toolCallId")), request.get("arguments", {}))


def _result(key: str, data: Record) -> Message:
    """A command is a `success` whatever its exit. Older releases give the code only at the end of its output."""
    output = text(table(data.get("result")).get("content")) or text(table(data.get("error")).get("message"))
    exited_badly = table(data.get("shellExecution")).get("exitCode") or _BAD_EXIT.search(output[-200:])
    return result(key, word(data.get("toolCallId")), output, failed=data.get("success") is False or bool(exited_badly))
