"""A stored message of either generation in the one shape that is read and uploaded: 1.x's `info` and `parts`."""

from typing import NamedTuple

from ..fields import milliseconds, table, tables, text, word
from ..records import Record
from .schema import MESSAGE
from .translation import translated

_ONLY_IN_REPLIES = ("step-start", "step-finish", "reasoning", "tool")


class Entry(NamedTuple):
    kind: str
    """The role in 1.x, and the type in 2.x."""
    created: int | None
    info: Record
    parts: list[Record]
    inserted: dict[str, int | None]
    """When the row of each 1.x part was made."""

    @property
    def completed(self) -> int | None:
        return milliseconds(table(self.info.get("time")).get("completed"))


def entry_of(row: Record) -> Entry:
    """The entry in a message's row and its parts. Damaged parts are left out."""
    name, created = str(row["id"]), milliseconds(row["time_created"])
    stored = [part for part in tables(row["parts"]) if type(part["data"]) is dict]
    if "type" in row:
        content = [{"type": part["type"], "id": part["call_id"]} | part["data"] for part in stored]
        kind, data = text(row["type"]), table(row["data"])
        info, parts = translated(kind, data | {"content": content} if content else data)
        stem = name.removeprefix("msg_")
        parts = [part | {"id": f"prt_{stem}_{index:04}"} for index, part in enumerate(parts)]
    else:
        parts = [part["data"] | {"id": part["id"]} for part in stored]
        is_reply = any(part.get("type") in _ONLY_IN_REPLIES for part in parts)
        info = table(row["data"]) or {"role": "assistant" if is_reply else "user"}
        kind = text(info.get("role"))
    session = {"sessionID": row["session_id"]}
    info = info | {"time": table(info.get("time")) or {"created": created}, "id": name} | session
    inserted = {str(part["id"]): milliseconds(part["time_created"]) for part in stored if "id" in part}
    return Entry(kind, created, info, [part | session | {"messageID": name} for part in parts], inserted)


def as_item(record: Record) -> Record:
    """An archived item as it is, or an uploaded `{"info": …, "parts": […]}` as the 1.x row that would give it."""
    if "table" in record:
        return record
    info = record["info"]
    parts = [{"id": part.get("id"), "time_created": None, "data": part} for part in tables(record.get("parts"))]
    created = table(info.get("time")).get("created")
    row = {"id": info["id"], "session_id": info.get("sessionID"), "time_created": created, "data": info, "parts": parts}
    return {"table": MESSAGE, "key": info["id"], "stage": "final", "row": row}


def is_damaged(row: Record) -> bool:
    return any(type(piece["data"]) is not dict for piece in (row, *row["parts"]))


def is_open(part: Record) -> bool:
    return part.get("type") == "tool" and table(part.get("state")).get("status") not in ("completed", "error")


def child_of(state: Record) -> str | None:
    """The session that a call's state names as its subagent."""
    metadata = table(state.get("metadata"))
    return word(metadata.get("sessionId")) or word(metadata.get("sessionID"))
