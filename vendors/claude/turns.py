"""How each record moves a session's state. Claude Code writes no record for the start or end of a turn."""

from ...model.facts import Message
from ...model.session import State
from ..fields import table
from ..plugin import Record
from .messages import INTERRUPTED, LOCAL, is_synthetic


def state_after(state: State | None, record: Record, messages: list[Message]) -> State | None:
    kind = record.get("type")
    if kind == "assistant":
        return _after_response(state, record, messages)
    if kind == "system":
        return "running" if record.get("subtype") == "api_error" else state
    if kind != "user" or record.get("isMeta") or record.get("isCompactSummary") or record.get("queueTranscriptOnly"):
        return state
    if any(message.kind == "text" and message.text.startswith(INTERRUPTED) for message in messages):
        return "interrupted"
    if all(message.kind == "text" and message.text.lstrip().startswith(LOCAL) for message in messages):
        return state
    return "running"


def _after_response(state: State | None, record: Record, messages: list[Message]) -> State | None:
    if is_synthetic(record):
        return "failed" if record.get("isApiErrorMessage") else state
    stop = table(record.get("message")).get("stop_reason")
    kinds = {message.kind for message in messages}
    if stop in ("tool_use", "pause_turn") or "tool_call" in kinds:
        return "running"
    if "text" in kinds:
        return "completed"  # Older releases leave `stop_reason` null even on a final answer.
    if stop is None:
        return "running"
    return "completed" if state == "completed" else "no_answer"
