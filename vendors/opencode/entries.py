"""A stored message of either generation in the one shape that is read and uploaded: 1.x's `info` and `parts`."""

from typing import NamedTuple

from ..fields import milliseconds, table, tables, text
from ..records import Record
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
    """What is damaged is left out."""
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


def is_damaged(row: Record) -> bool:
    return any(type(piece["data"]) is not dict for piece in (row, *row["parts"]))


def is_open(part: Record) -> bool:
    return part.get("type") == "tool" and table(part.get("state")).get("status") not in ("completed", "error")
