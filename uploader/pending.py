"""What a destination is owed. `push`, `status`, `connect` and `prune` all ask here."""

from collections import Counter
from dataclasses import dataclass, field

from ..archive import Archive
from ..model import clock
from ..model.delivery import Destination, Scope
from ..model.session import Session
from .kcap.plan import Stream
from .kcap.streams import Held, Policy, StreamReader
from .visibility import owed_choices


@dataclass(slots=True)
class Pending:
    sessions: set[int] = field(default_factory=set[int])
    """Those that are owed anything at all, now or once they can be sent: lines, a title, metadata or an end."""
    streams: int = 0
    """How many are owed lines."""
    lines: int = 0
    oldest: int | None = None
    """The last activity of the stream that has been owed lines the longest."""
    open: int = 0
    """Streams that are up to date, and will be closed when they are over."""
    deletions: int = 0
    """Forgotten sessions that the server may still hold."""
    unshares: int = 0
    """Root streams that the user has unshared, and that the server may still show."""
    unaddressed: int = 0
    out_of_scope: int = 0
    unreadable: int = 0
    """Those out of scope that have a folder which cannot be read."""
    not_allowed: Counter[str] = field(default_factory=Counter[str])
    """The sessions of each program that kintail did not read when the user connected."""
    unsupported: int = 0
    sessions_by_project: Counter[str] = field(default_factory=Counter[str])
    bytes_by_project: Counter[str] = field(default_factory=Counter[str])


def owed_to(archive: Archive, destination: Destination) -> Pending:
    """All that is pending, by the uploader's own rules. Call it inside a transaction."""
    vendors, receipts = archive.destinations.vendors(destination.id), archive.destinations.receipts(destination.id)
    policy = Policy(clock.HOUR, vendors=vendors, is_kintail_server=receipts is not None)
    reader = StreamReader(archive, destination, policy)
    pending = Pending(deletions=len(archive.deliveries.owed_deletions(destination.id)))
    if archive.deliveries.takes_deletions(destination.id):
        pending.unshares = sum(not choice.shared_with for _, choice in owed_choices(archive, destination))
    for number in archive.deliveries.unsettled(destination.id):
        route, session = reader.route(number), reader.view.session(number)
        if isinstance(route, Held):
            _add_held(pending, session, route, destination.scope)
        else:
            _add_stream(pending, archive, session, route.stream, reader.view.session(route.root.delivery.session))
    return pending


def _add_held(pending: Pending, session: Session, held: Held, scope: Scope) -> None:
    if session.listed and (held.unreadable or not held.out_of_scope):
        pending.sessions.add(session.id)
    if session.listed and not scope.allows_vendor(session.vendor):
        pending.not_allowed[session.vendor] += 1
    pending.unreadable += held.unreadable
    pending.out_of_scope += held.out_of_scope
    pending.unsupported += session.listed and held.unsupported
    pending.unaddressed += session.listed and held.until is not None


def _add_stream(pending: Pending, archive: Archive, session: Session, stream: Stream, root: Session) -> None:
    if stream.has_lines or stream.has_title or stream.is_open or stream.metadata:
        pending.sessions.add(session.id)
    if not stream.has_lines:
        pending.open += stream.is_open
        return
    lines, size = archive.streams.size_after(session.id, stream.delivery.sent)
    pending.streams += 1
    pending.lines += lines
    pending.oldest = session.active_at  # They come newest first.
    project = root.cwd or "(unknown folder)"
    pending.sessions_by_project[project] += 1
    pending.bytes_by_project[project] += size
