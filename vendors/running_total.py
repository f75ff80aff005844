"""Turn a session's running total of tokens into what it has spent since that total was last seen."""

from ..model.usage import Usage
from .records import Record


def growth(total: Usage, memory: Record) -> Usage | None:
    """The part of the total that is new, so that each part keeps the model and time at which it was seen.

    `total.key` must name the session. None if the total has not grown. Keeps the highest figures in `memory`.
    """
    before = memory.get("total", [0, 0, 0, 0, 0.0])
    figures = total.input or 0, total.cache_read, total.cache_write, total.output or 0, total.dollars or 0.0
    now = memory["total"] = list(map(max, before, figures))
    taken, read, written, given, dollars = (new - old for new, old in zip(now, before, strict=True))
    if not (taken or given):
        return None
    key = f"{total.key} up to {now[0]} {now[3]}"
    return Usage(key, total.model, taken, read, written, given, total.provider, dollars=dollars or None, summed=True)
