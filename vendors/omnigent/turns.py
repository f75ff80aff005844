"""A conversation's state, from how its items end and what its runner last reported."""

from typing import Literal

from ...model.facts import Message
from ...model.session import State
from ..fields import table
from ..plugin import Record
from .schema import item_type

Ending = Literal["work", "completed", "failed", "interrupted"]

_IDLE, _RUNNING, _WAITING, _FAILED = 1, 2, 3, 4


def ending_of(item: Record, message: Message) -> Ending | None:
    """None if the item leaves the turn as it was."""
    data = table(item.get("data"))
    if item_type(item) == "error":
        return None if data.get("level") == "info" else "failed"
    if message.role == "system":
        return "interrupted" if message.text.startswith("[System: interrupted]") else None
    if (message.role, message.kind) == ("assistant", "text"):
        return "interrupted" if data.get("interrupted") else "completed"
    return "work"


def state_of(ending: Ending | None, status: object, closed: bool) -> State:
    if status in (_RUNNING, _WAITING) and not closed:
        return "running"
    if ending and ending != "work":  # Even if it is marked as failed, as 0.6.0 marks all whose runner exits.
        return ending
    if status == _IDLE:
        return "no_answer"
    return "interrupted" if closed else "failed" if status == _FAILED else "running"
