"""When a message is whole, and which of its changes are mere heartbeats."""

from typing import Any

from ..fields import table, tables
from ..records import Record
from .entries import child_of, entry_of, is_open

_STREAMED = ("output", "summary")  # Of a 2.x shell command and compaction.


def is_final(row: Record, replied: int, copied: bool) -> bool:
    """Whether the message is whole. `replied` is when the session's newest reply began."""
    entry = entry_of(row)
    created, from_first_generation = entry.created or 0, "type" not in row
    if entry.kind in ("shell", "compaction"):  # These can run beside a reply.
        return table(row["data"]).get("status") != "running"
    if entry.kind != "assistant":
        # 1.x inserts a prompt, then its parts one by one, and only then begins the reply.
        return not from_first_generation or (bool(entry.parts) and created <= replied)
    if created < replied:  # Replies come one at a time, so a killed one is left as it is.
        return True
    if not entry.completed or any(map(is_open, entry.parts)):
        return False
    # A fork's copy, too, is inserted before its parts, though it is already marked as completed.
    return not (copied and from_first_generation) or any(part.get("type") == "step-finish" for part in entry.parts)


def is_half_copied(row: Record) -> bool:
    """A finished step has both marks. Archived with only some of its calls, it would show them out of order."""
    kinds = [table(part["data"]).get("type") for part in row["parts"]]
    return bool(table(row["data"]).get("finish")) and "step-start" in kinds and "step-finish" not in kinds


def without_heartbeats(row: Record) -> object:
    """What is compared to tell whether a message has really changed."""
    data = row["data"]
    if table(data).get("status") == "running":
        data = {key: value for key, value in data.items() if key not in _STREAMED}
    elif content := tables(table(data).get("content")):
        data = data | {"content": list(map(_steady, content))}
    return data, [_steady(part["data"]) for part in row["parts"]]


def _steady(piece: Any) -> Any:
    """An open call's output grows, as does its input until it runs. 1.x even moves its start."""
    state = table(table(piece).get("state"))
    if state.get("status") in ("pending", "streaming"):
        return piece | {"state": None}
    if state.get("status") == "running":
        return piece | {"state": [state.get("input"), child_of(state)]}
    return piece
