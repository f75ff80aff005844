"""Keep the archive true to the agents' processes: which are gone, which wait for a person, and who launched them."""

from collections.abc import Sequence
from dataclasses import replace

from ...archive import Archive
from ...archive.facts.observations import Observation
from ...discovery.files import Root
from ...discovery.processes.holders import Holder, Holders
from ...discovery.processes.signs import Sign
from ...model import clock
from ...model.session import Link, Session
from ...vendors import PLUGINS
from ..derive.apply import apply
from ..derive.batch import Batch
from .launches import LaunchWatcher

_MOST_MISSES = 5  # After so many looks that show nothing of a session, it alone calls for no more.
_RENEWAL = 20 * clock.MINUTE  # How often a silent agent is noted to be alive. It must be well under the hour's rule.


class ProcessWatcher:
    def __init__(self, archive: Archive) -> None:
        self.is_needed = True
        """Whether another look could find anything new, if nothing more is captured."""
        self.suspects: dict[int, int] = {}
        """The sessions whose process is gone, and since when. Their last lines may yet show that they ended well."""
        self._archive = archive
        self._launches = LaunchWatcher(archive)
        self._looks_back = True
        self._revision = archive.sessions.revision()
        self._known: set[int] = set()
        self._misses: dict[tuple[int, int | None], int] = {}
        """For a session and the time of its last record, how many looks in a row have shown nothing."""

    def look(self, roots: Sequence[Root], *, caught_up: bool) -> bool:
        """Look at the processes, and store what is new. Returns whether the archive changed.

        `caught_up` says that all that was written by the time of the last look has been captured.
        """
        archive, holders = self._archive, Holders(self._archive, roots)
        with archive.reading():
            numbers = archive.observations.worth_a_look(self._revision, looks_back=self._looks_back)
            self._revision, self._known = archive.sessions.revision(), set(numbers)
            sessions = sorted(map(archive.sessions.get, numbers), key=lambda session: session.began or 0)
            held = self._find_holders(sessions, holders)
            self._launches.sight(held, holders)
            news = [seen for seen in self._observe(held, caught_up) if seen != archive.observations.get(seen.session)]
        if news:
            with archive.writing():
                self._store(news, [])
        if launchers := self._launches.decide():
            with archive.writing():
                self._store([], self._launches.links(launchers))
        self._looks_back &= bool(self.suspects) or not caught_up
        hopeless = sum(misses >= _MOST_MISSES for misses in self._misses.values())
        self.is_needed = len(sessions) > hopeless or self._launches.is_unsettled
        return bool(news or launchers)

    def look_at_new(self, roots: Sequence[Root]) -> None:
        """After a capture, look at once if a session has just begun, since its process may not last."""
        self.is_needed = True
        numbers = self._archive.observations.worth_a_look(self._revision, looks_back=False)
        if not self._known.issuperset(numbers):
            suspects = self.suspects
            self.look(roots, caught_up=False)
            self.suspects = suspects  # The next look may follow with no capture in between.

    def _find_holders(self, sessions: list[Session], holders: Holders) -> list[tuple[Session, Holder]]:
        """Each session with its holder. A search that keeps finding nothing waits for the session's next record."""
        held: list[tuple[Session, Holder]] = []
        before, self._misses = self._misses, {}
        for session in sessions:
            key = session.id, session.updated_at
            misses = before.get(key, 0)
            if misses >= _MOST_MISSES and session.vendor in PLUGINS and PLUGINS[session.vendor].found_by_folder:
                self._misses[key] = misses
                continue
            held.append((session, holder := holders.of(session)))
            if holder == Holder() and not self._archive.observations.get(session.id).process:
                self._misses[key] = misses + 1
        return held

    def _observe(self, held: list[tuple[Session, Holder]], caught_up: bool) -> list[Observation]:
        now, suspects, self.suspects = clock.now(), self.suspects, {}
        asking = self._asking(held)
        found: list[Observation] = []
        for session, holder in held:
            before = self._archive.observations.get(session.id)
            silence = now - max(session.active_at or 0, before.alive_at or 0)
            if session.state != "running":
                found.append(Observation(session.id, gone_at=before.gone_at))
            elif holder.is_gone and caught_up and session.id in suspects:
                found.append(Observation(session.id, gone_at=suspects[session.id]))
            elif holder.is_gone:
                # A record's time may lie ahead of this clock.
                self.suspects[session.id] = max(suspects.get(session.id, now), session.updated_at or 0)
            elif (sign := holder.sign) and sign.process:
                waiting_for = sign.waiting_for if session.id in asking else None
                alive_at = now if silence > _RENEWAL and self._is_occupied(session, sign) else before.alive_at
                found.append(Observation(session.id, sign.process.identity, sign.pane, waiting_for, alive_at))
            elif silence < clock.HOUR:  # Its process may have been caught rewriting its file.
                found.append(replace(before, waiting_for=None))
            else:
                found.append(Observation(session.id, gone_at=before.gone_at))
        return found

    def _asking(self, held: list[tuple[Session, Holder]]) -> set[int]:
        """The sessions that wait. A process's sign does not say which of its subagents it asks for."""
        groups: dict[Sign, list[Session]] = {}
        for session, holder in held:
            if holder.sign and holder.sign.waiting_for and session.state == "running":
                groups.setdefault(holder.sign, []).append(session)
        asking: set[int] = set()
        for sign, members in groups.items():
            own = {member.id for member in members if member.name == sign.session}
            calls = [call for m in members for call in self._archive.calls.underway(m.id) if call.kind != "spawn"]
            callers = {call.session for call in calls}
            if len(callers) > 1:
                callers = set[int]() if own else {max(calls, key=lambda call: call.started_at or 0).session}
            asking |= (own | callers) or {members[-1].id}
        return asking

    def _is_occupied(self, session: Session, sign: Sign) -> bool:
        """Whether there is a reason for its silence. A living process may also have dropped the turn."""
        if PLUGINS[session.vendor].found_by_folder:  # The process may be another that stays open there for days.
            return False
        has_reason = sign.waiting_for or session.waiting_for or self._archive.calls.underway(session.id)
        return bool(has_reason) and not sign.is_idle

    def _store(self, news: list[Observation], links: list[Link]) -> None:
        batch, tombstones = Batch(self._archive), self._archive.tombstones
        for seen in news:
            if not tombstones.is_erased(seen.session):  # Another process may have erased it since the look.
                self._archive.observations.save(seen)
                batch.touched.add(seen.session)
        batch.links = [link for link in links if not tombstones.is_erased(link.child)]
        batch.touched.update(link.child for link in batch.links)
        apply(self._archive, batch)
