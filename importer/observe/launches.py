"""Read each new session's ancestry while its process lasts, and hold that until it leads to a parent's call."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...archive import Archive
from ...discovery.lineage.seen_launches import Launcher, SeenLaunches
from ...discovery.processes.ancestry import Ancestry, ancestry_of
from ...discovery.processes.holders import Holder, Holders
from ...discovery.processes.signs import UNREADABLE
from ...discovery.processes.table import Process
from ...model import clock
from ...model.session import NO_SOURCE, Link, Session
from ...vendors import PLUGINS

_EAGER = 10 * clock.SECOND  # For this long a sighting is decided again at every look, and then only after a capture.
_PATIENCE = clock.HOUR  # Some programs write a call down only once it has ended.


@dataclass(slots=True)
class _Sighting:
    ancestries: list[Ancestry]
    """Several if it is not known which of some processes is the session's. They must then all agree."""
    seen_at: int = field(default_factory=clock.now)
    revision: int = -1


class LaunchWatcher:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._sighted: set[int] = set()
        self._open: dict[int, _Sighting] = {}

    @property
    def is_unsettled(self) -> bool:
        """Whether time alone may change a decision."""
        return any(clock.now() - sighting.seen_at < _EAGER for sighting in self._open.values())

    def sight(self, held: list[tuple[Session, Holder]], holders: Holders) -> None:
        """Read the ancestry of each top-level session whose process is seen for the first time."""
        self._sighted.intersection_update(session.id for session, _ in held)
        for session, holder in held:
            processes = [holder.process] if holder.process else holder.rivals
            if session.id in self._sighted or session.declared != "not_subagent" or not processes:
                continue
            self._sighted.add(session.id)
            if self._archive.evidence.named_parent(session.id):  # The process may be that parent's.
                continue
            if session.id in self._open or any(link.call and not link.withdrawn for link in self._stored(session.id)):
                continue
            with suppress(*UNREADABLE):
                if all(_began(process, session) for process in processes):
                    found = [ancestry_of(process, holders, is_certain=not holder.rivals) for process in processes]
                    if all(ancestry.agent or ancestry.variables for ancestry in found):
                        self._open[session.id] = _Sighting(found)

    def decide(self) -> dict[int, list[Launcher]]:
        """The launchers of each session for which the archive has others."""
        news: dict[int, list[Launcher]] = {}
        if not self._open:
            return news
        with self._archive.reading():
            revision = self._archive.sessions.revision()
            for child, sighting in list(self._open.items()):
                age = clock.now() - sighting.seen_at
                if age > _EAGER and sighting.revision == revision:
                    continue
                sighting.revision = revision
                launchers = _agreed([SeenLaunches(self._archive).launchers(seen) for seen in sighting.ancestries])
                if launchers and not self._is_stored(child, launchers):
                    news[child] = launchers
                elif age > _PATIENCE or any(launcher.call for launcher in launchers):
                    del self._open[child]
        return news

    def links(self, launchers: dict[int, list[Launcher]]) -> list[Link]:
        """The links to write, with those that they take back. Call it in the transaction that writes them."""
        links: list[Link] = []
        for child, found in launchers.items():
            links += (replace(link, withdrawn=True) for link in self._stored(child))
            for vendor, ref, basis, call, is_certain in found:
                parent = self._archive.sessions.find_or_create(vendor, ref)
                links.append(
                    Link(child, parent, "process", NO_SOURCE, 0, call, None, clock.now(), not is_certain, basis)
                )
        return links

    def _stored(self, child: int) -> list[Link]:
        return [link for link in self._archive.evidence.links_of(child) if link.kind == "process"]

    def _is_stored(self, child: int, launchers: list[Launcher]) -> bool:
        stored = {(link.parent, link.call, not link.withdrawn) for link in self._stored(child)}
        find = self._archive.sessions.find
        wanted = {(find(vendor, ref), call, is_certain) for vendor, ref, _, call, is_certain in launchers}
        return wanted <= stored or self._archive.tombstones.is_erased(child)


def _began(process: Process, session: Session) -> bool:
    """Whether the process began the session for itself, and did not take it up or run it for a client."""
    program = process.program
    resumes = program and not set(PLUGINS[session.vendor].no_new_session).isdisjoint(program.arguments)
    return process.started_at <= clock.latest(session.began or 0) and not resumes and not process.is_shared


def _agreed(answers: list[list[Launcher]]) -> list[Launcher]:
    first = answers[0]
    if all(answer == first for answer in answers):
        return first
    parents = [[launcher._replace(call=None, basis="") for launcher in answer] for answer in answers]
    return [launcher._replace(call=None) for launcher in first] if all(p == parents[0] for p in parents) else []
