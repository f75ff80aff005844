"""How each event moves an agent's state. `assistant.turn_end` ends only one request, and so says nothing."""

from ...model.session import State
from ..fields import tables, text
from ..plugin import Record


def state_after(state: State | None, kind: str, data: Record) -> State | None:
    if kind in ("user.message", "assistant.turn_start", "subagent.started"):
        return "running"
    if kind == "assistant.message":
        if tables(data.get("toolRequests")):
            return "running"
        return "completed" if text(data.get("content")).strip() or state == "completed" else "no_answer"
    if kind == "subagent.failed":
        return "failed"
    if kind == "session.task_complete" and data.get("success") is not False:
        return "completed"
    return _ending(kind, data) or state if state == "running" else state


def _ending(kind: str, data: Record) -> State | None:
    """For an event that comes in mid-turn."""
    if kind == "subagent.completed":
        return "interrupted" if data.get("cancelled") else "no_answer"
    if kind == "session.error" or (kind == "session.shutdown" and data.get("shutdownType") == "error"):
        return "failed"
    if kind in ("abort", "session.shutdown"):
        return "interrupted"
    if kind == "session.resume" and not (data.get("sessionWasActive") or data.get("alreadyInUse")):
        return "unfinished"  # The process before it died.
    return None
