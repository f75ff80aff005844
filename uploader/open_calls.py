"""Hold back a new session that one which stays home may have started from its shell, until that is settled."""

from collections.abc import Iterator

from ..archive import Archive
from ..archive.lineage.launches import LONGEST_OPEN
from ..discovery.lineage.unnamed_launches import LEFT_RUNNING, tokens_for
from ..model import clock
from ..model.session import Session
from ..model.system import locks
from ..vendors import PLUGINS
from .scope import Gate

_CAPTURE_LAG = 3 * clock.SECOND  # How much later than the child's first line the daemon may see the parent's call.
_POLL = 2 * clock.SECOND


def unsettled_until(archive: Archive, gate: Gate, session: Session) -> int | None:
    """When the wait for the session's parent ends at the latest, or None if it need not wait.

    It ends sooner if the call returns, its maker's turn ends, or the session gets a parent. Each of these changes a
    session that the gate has looked up, which is what makes the uploader look again.
    """
    if not gate.is_limited:
        return None
    now = clock.now()
    deadlines = (
        deadline
        for member in gate.lineage(session)
        if gate.lacks_parent(member) and member.began and member.began > now - LONGEST_OPEN
        for deadline in _deadlines(archive, gate, member, member.began, now)
    )
    return max((deadline for deadline in deadlines if deadline > now), default=None)


def _deadlines(archive: Archive, gate: Gate, session: Session, began: int, now: int) -> Iterator[int]:
    """For each way in which a session that stays home may have started this one, the time when that is ruled out."""
    lagging = 0 <= now - began < _CAPTURE_LAG and locks.is_held(locks.DAEMON)
    if lagging and gate.never_captured:
        yield began + _CAPTURE_LAG
    # What looks like an answer may be the words before a call that is not written yet.
    late = [plugin.name for plugin in PLUGINS.values() if plugin.speaks_before_calls]
    callers = archive.streams.running(now - LONGEST_OPEN) + archive.streams.answered(late, now - LONGEST_OPEN)
    for caller in filter(gate.stays_home, callers):
        if lagging:
            yield began + _CAPTURE_LAG
        # Some programs keep only whole seconds.
        yield from (at + LONGEST_OPEN for at in _open_since(archive, caller) if at and at < began + clock.SECOND)
    if gate.keeps_children_home(archive.left_out_launches.with_open_call(before=began + clock.SECOND)):
        yield now + _POLL  # No session of the archive changes when that call returns.
    # The output of a command that was left running may be read later, and name the session.
    tokens = tokens_for(LEFT_RUNNING, session.vendor)
    if any(map(gate.stays_home, archive.launches.makers_of(tokens, began))) or gate.keeps_children_home(
        archive.left_out_launches.open_throughout(tokens, began, began)
    ):
        yield began + LONGEST_OPEN
    # A call that left its command in the background has returned, and only the prompt can tie the two together.
    if session.prompt is None and (
        any(map(gate.stays_home, archive.launches.makers_at(began)))
        or gate.keeps_children_home(archive.left_out_launches.open_at(began))
    ):
        yield began + LONGEST_OPEN


def _open_since(archive: Archive, caller: int) -> Iterator[int | None]:
    """When each shell call began that the session has open, or may have."""
    # A cell of code is no shell call, but may hold a command.
    yield from (call.started_at for call in archive.calls.open(caller) if call.kind == "run" or call.command)
    session = archive.sessions.get(caller)
    if session.vendor in PLUGINS and PLUGINS[session.vendor].writes_calls_late:
        yield session.updated_at
