"""What a destination is owed, for people to read."""

from collections import Counter
from dataclasses import dataclass, field

from ..archive import Archive
from ..model import clock
from ..model.delivery import Destination
from .kcap.streams import Held, Policy, StreamReader


@dataclass(slots=True)
class Backlog:
    streams: int = 0
    lines: int = 0
    oldest: int | None = None
    """The last activity of the stream that has been owed lines the longest."""
    open: int = 0
    """Streams that are up to date, and will be closed when they are over."""
    unaddressed: int = 0
    out_of_scope: int = 0
    unreadable: int = 0
    """Those out of scope that have a folder which cannot be read."""
    not_allowed: Counter[str] = field(default_factory=Counter[str])
    """The sessions of each program that kintail did not read when the user connected."""
    unsupported: int = 0
    sessions_by_project: Counter[str] = field(default_factory=Counter[str])
    bytes_by_project: Counter[str] = field(default_factory=Counter[str])


def survey(archive: Archive, destination: Destination) -> Backlog:
    backlog = Backlog()
    with archive.reading():
        reader = StreamReader(
            archive, destination, Policy(clock.HOUR, vendors=archive.destinations.vendors(destination.id))
        )
        for number in archive.deliveries.unsettled(destination.id):
            route, session = reader.route(number), reader.view.session(number)
            if isinstance(route, Held):
                backlog.out_of_scope += route.out_of_scope
                backlog.unreadable += route.unreadable
                if session.listed and not destination.scope.allows_vendor(session.vendor):
                    backlog.not_allowed[session.vendor] += 1
                backlog.unsupported += route.unsupported
                backlog.unaddressed += route.until is not None
            elif route.stream.has_lines:
                lines, size = archive.streams.size_after(number, route.stream.delivery.sent)
                backlog.streams += 1
                backlog.lines += lines
                backlog.oldest = session.active_at  # They come newest first.
                project = reader.view.session(route.root.delivery.session).cwd or "(unknown folder)"
                backlog.sessions_by_project[project] += 1
                backlog.bytes_by_project[project] += size
            else:
                backlog.open += route.stream.is_open
    return backlog
