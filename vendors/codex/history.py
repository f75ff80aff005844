"""Where the history that a rollout copies from elsewhere ends, and the thread's own begins."""

import re

from ...model import clock
from ..fields import count, text
from ..records import Record

IMPORTED_TURN = "external-import-turn"

_TIME_ORDERED = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_PAUSE = 2 * clock.SECOND  # A copy is written in one burst. The bound is arbitrary.


def is_own(payload: Record, thread: str, born: int, pause: int, *, has_turns: bool) -> bool:
    """Whether a record of a forked thread shows that the copy is over. `pause` is the time since the record before.

    `subagent_history_start_ordinal` is not enough, since a migration sets it past the thread's own work.
    """
    turn = text(payload.get("turn_id"))
    if turn.startswith(IMPORTED_TURN):
        return False
    if _TIME_ORDERED.fullmatch(turn):
        return turn > thread if _TIME_ORDERED.fullmatch(thread) else int(turn[:8] + turn[9:13], 16) >= born
    if payload.get("thread_id") == thread and (turn or "usage" in payload):
        return True
    if payload.get("type") in ("task_started", "turn_started"):
        started = count(payload.get("started_at"))
        return started >= born // clock.SECOND if started else pause > _PAUSE
    return not has_turns and pause > _PAUSE
