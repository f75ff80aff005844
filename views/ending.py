"""Whether an agent, or its whole tree, has ended, and what it answered."""

from typing import NamedTuple

from ..archive import Archive
from ..archive.facts.messages import StoredMessage
from ..model import clock
from ..model.session import Session

_STARTING = 15 * clock.SECOND  # How long an agent may take to write its prompt, once something shows that it exists.


class Progress(NamedTuple):
    session: Session
    descendants: list[Session]
    """Empty unless the tree was asked for."""
    pending: list[Session]
    """Those that have yet to end, of the session and its descendants."""


def progress_of(archive: Archive, session: Session, *, tree: bool) -> Progress:
    """How far the session, or its whole tree, has got. Call it inside a read transaction."""
    session = archive.listing.get(session.id)
    descendants = [member for member in archive.listing.subtree(session) if member.id != session.id] if tree else []
    return Progress(session, descendants, [s for s in (session, *descendants) if _is_pending(archive, s)])


def final_answer(archive: Archive, session: Session) -> StoredMessage | None:
    """The last text of an agent that completed. What any other said last is no answer."""
    return archive.messages.last_said(session.id) if session.state == "completed" else None


def _is_pending(archive: Archive, session: Session) -> bool:
    if not session.listed:  # Only its parent's record tells of it so far.
        parent = archive.listing.get(session.parent) if session.parent else None
        return parent is not None and _is_recent(parent)
    may_be_unasked = session.state == "no_answer" or (session.state == "completed" and session.forked_from)
    if may_be_unasked and _is_recent(session):
        return not any(m.role != "system" and not m.inherited for m in archive.messages.of_session(session.id))
    return session.state == "running"


def _is_recent(session: Session) -> bool:
    return (session.active_at or 0) > clock.now() - _STARTING
