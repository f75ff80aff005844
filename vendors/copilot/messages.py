"""The conversation in an event."""

from collections.abc import Iterator

import orjson

from ...model.message import Message, Role
from ..fields import fingerprint, table, tables, text, word
from ..plugin import Record

SPAWNING_TOOL = "task"
CALL_STARTS = ("tool.execution_start", "tool.user_requested")

_NOTICES = {
    "system.message": "content",
    "system.notification": "content",
    "session.error": "message",
    "session.warning": "message",
    "session.info": "message",
    "session.compaction_complete": "summaryContent",
}


def messages_in(event: Record) -> list[Message]:
    return [message for message in _messages(event) if message.text or message.kind == "tool_result"]


def identity(event: Record) -> str:
    return word(event.get("id")) or fingerprint(repr(event))


def _messages(event: Record) -> Iterator[Message]:
    kind, data, key = text(event.get("type")), table(event.get("data")), identity(event)
    if kind == "user.message":
        yield Message(key, _sender(event, data), "text", text(data.get("content")))
    elif kind == "assistant.message":
        yield Message(f"{key} thinking", "assistant", "thinking", text(data.get("reasoningText")))
        yield Message(key, "assistant", "text", text(data.get("content")))
        for index, request in enumerate(tables(data.get("toolRequests"))):
            yield _call(f"{key} call {index}", word(request.get("name")), request)
    elif kind in CALL_STARTS and data.get("toolName") == SPAWNING_TOOL:
        yield Message(key, "user", "text", text(table(data.get("arguments")).get("prompt")))  # The child's.
    elif kind in CALL_STARTS:
        yield _call(key, word(data.get("toolName")), data)
    elif kind == "tool.execution_complete":
        output = text(table(data.get("result")).get("content")) or text(table(data.get("error")).get("message"))
        yield Message(key, "tool", "tool_result", output, call=word(data.get("toolCallId")))
    elif kind == "session.task_complete":
        yield Message(key, "assistant", "text", text(data.get("summary")))
    elif kind in _NOTICES:
        yield Message(key, "system", "text", text(data.get(_NOTICES[kind])))


def _sender(event: Record, data: Record) -> Role:
    source = text(data.get("source"))
    given = source in ("", "user") or (source.startswith("agent-") and "agentId" in event)
    return "user" if given and not data.get("isAutopilotContinuation") else "system"


def _call(key: str, tool: str | None, request: Record) -> Message:
    arguments = request.get("arguments", {})
    spelled = text(arguments) or orjson.dumps(arguments).decode()  # Some tools take free text.
    return Message(key, "assistant", "tool_call", spelled, tool, word(request.get("toolCallId")))
