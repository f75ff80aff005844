"""Follow the permission prompts that a person has yet to answer."""

from ..capabilities import PERMISSION
from ..fields import remember, table, text
from ..records import Record

_ENDS_ALL = ("abort", "session.resume", "session.shutdown")


def waiting_after(kind: str, data: Record, agent: str | None, asked: Record) -> dict[str | None, str | None]:
    """What each agent that the event bears on now waits for. `asked` keeps the agent and call of each open prompt."""
    if kind == "permission.requested":
        call = text(table(data.get("permissionRequest")).get("toolCallId"))
        remember(asked, text(data.get("requestId")), [agent, call])
        return {agent: PERMISSION}
    answered = [
        request
        for request, (_, call) in asked.items()
        if kind in _ENDS_ALL
        or (kind == "permission.completed" and request == data.get("requestId"))
        or (kind == "tool.execution_complete" and call == data.get("toolCallId"))
    ]
    askers = [asked.pop(request)[0] for request in answered]
    return {asker: PERMISSION if any(other == asker for other, _ in asked.values()) else None for asker in askers}
