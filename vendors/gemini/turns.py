"""How each record moves a session's state. Gemini CLI writes no record for the start or end of a turn."""

from ...model.facts import Message
from ...model.session import State
from ..fields import tables
from ..plugin import Record
from .messages import ANSWER


def of_child(state: State | None, messages: list[Message]) -> State:
    """Only `complete_task` ends a child's run. If it ends in another way, the parent's record says how."""
    return "completed" if any(message.key == ANSWER for message in messages) else state or "running"


def of_top_level(state: State | None, record: Record, messages: list[Message]) -> State | None:
    kind = record.get("type")
    spoken = {message.role for message in messages if message.kind == "text"}
    if kind == "user" and "user" in spoken:
        return "running"
    if kind == "gemini" and (calls := tables(record.get("toolCalls"))):
        return "interrupted" if all(call.get("status") == "cancelled" for call in calls) else "running"
    if kind == "gemini" and "assistant" in spoken:
        return "completed"
    if state != "running":
        return state
    if kind == "error":
        return "failed"
    cancelled = kind == "info" and any(message.text.startswith("Request cancelled") for message in messages)
    return "interrupted" if cancelled or "$rewindTo" in record else state
