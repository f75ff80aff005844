"""Replay a chat's operation log: its first line is the whole chat, and each later one changes it at a path."""

from typing import Any, cast

from ..records import Record, parse

DAMAGED_LINES = "damagedLines"
_WHOLE, _SET, _APPEND, _DELETE = range(4)


def replay(content: bytes) -> Record:
    """The chat as it stands, with a count of the lines that could not be applied. A torn last line is left to grow."""
    chat: Record | None = None
    lines, damaged = content.split(b"\n"), 0
    for number, line in enumerate(lines, 1):
        operations, is_damaged, _ = parse(line.strip())
        for operation in operations:
            if operation.get("kind") == _WHOLE and type(operation.get("v")) is dict:
                chat = operation["v"]
                continue
            try:
                _apply(chat, operation)
            except (LookupError, TypeError, ValueError):
                is_damaged = True
        damaged += is_damaged and bool(line.strip()) and number < len(lines)
    if chat is None:
        raise ValueError("no line holds the whole chat")
    return chat | {DAMAGED_LINES: damaged}


def _apply(chat: Record | None, operation: Record) -> None:
    *above, last = operation["k"]
    if operation["k"][0] == "inputState":
        return
    holder: Any = chat
    for step in above:
        holder = holder[step]
    kind, is_list = operation["kind"], type(holder) is list
    if kind == _APPEND:
        present = cast("list[Any]", (holder[last] if is_list or last in holder else None) or [])
        present[operation.get("i", len(present)) :] = operation.get("v") or []
        holder[last] = present
    elif kind == _SET and is_list and last == len(holder):
        holder.append(operation.get("v"))
    elif kind in (_SET, _DELETE):
        holder[last] = operation.get("v") if kind == _SET else None
    else:
        raise ValueError("an unknown kind of operation")
