"""Hold back a new session that one which stays home may have started from its shell, until that is settled."""

from collections.abc import Callable, Iterator

from ..archive import Archive
from ..model import clock, locks
from ..model.session import Session
from .scope import Gate

_LONGEST_CALL = clock.HOUR  # A call that has not returned by then is taken to have been killed.
_CAPTURE_LAG = 3 * clock.SECOND  # How much later than the child's first line the daemon may see the parent's call.


def unsettled_until(archive: Archive, gate: Gate, get: Callable[[int], Session], session: Session) -> int | None:
    """When the wait for the session's parent ends at the latest, or None if it need not wait.

    It ends sooner if the call returns, its maker's turn ends, or the session gets a parent. Each of these changes a
    session that was looked up through `get`.
    """
    if not gate.is_limited:
        return None
    now = clock.now()
    deadlines = (
        until
        for member in gate.lineage(session)
        if member.linked_parent is None and member.began and member.began > now - _LONGEST_CALL
        for caller, until in _possible_callers(archive, member, member.began, now)
        if until > now and not gate.may_send(get(get(caller).merged_into or caller))
    )
    return max(deadlines, default=None)


def _possible_callers(archive: Archive, session: Session, began: int, now: int) -> Iterator[tuple[int, int]]:
    """Each session that may yet turn out to have started this one, with the time when that is ruled out."""
    lagging = 0 <= now - began < _CAPTURE_LAG and locks.is_held(locks.DAEMON)
    for caller in archive.streams.running(since=now - _LONGEST_CALL):
        for call in archive.calls.open(caller):
            # Some programs keep only whole seconds.
            if call.kind == "run" and call.started_at and call.started_at < began + clock.SECOND:
                yield caller, call.started_at + _LONGEST_CALL
        if lagging:
            yield caller, began + _CAPTURE_LAG
    if session.prompt is None:  # A command left in the background has returned, and only the prompt can tie the two.
        yield from ((caller, began + _LONGEST_CALL) for caller in archive.launches.makers_at(began))
