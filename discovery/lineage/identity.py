"""One agent, one session: which session an orchestrator's record, or a reused name, stands for.

Nothing is moved. A merged session keeps its rows and points at the one shown, so a merge can be decided again.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from ...archive import Archive
from ...model.session import IdentityKind, Link, Session
from .tree import Lookup, ranked, seniority


class Identifier:
    """Decides which sessions are one agent, as of one moment."""

    def __init__(self, archive: Archive, session: Lookup) -> None:
        self._archive = archive
        self._session = session
        self._around = cache(archive.identities.around)

    def related(self, sessions: Iterable[int]) -> set[int]:
        """These sessions, and all whose merging may depend on them."""
        found = set(sessions)
        waiting = list(found)
        while waiting:
            others = {side for identity in self._around(waiting.pop()) for side in identity[:2]} - found
            found |= others
            waiting += others
        return found

    def shown_as(self, session: Session) -> Session:
        """The session that stands for the agent: the program's own transcript, or else the orchestrator's record."""
        seen = {session.id: session}
        while (host := self._host(session)) and host.id not in seen:
            session = seen[host.id] = host
        if host:  # Records that stand for each other in a ring.
            ring = list(seen.values())[list(seen).index(host.id) :]
            return min(ring, key=lambda member: (member.declared is None, seniority(member)))
        if session.declared:
            return session
        records = (self._session(i.record) for i in self._around(session.id) if i.kind == "same")
        stand_ins = [record for record in records if record.declared and self._host(record) is session]
        return min(stand_ins, key=seniority, default=session)

    def links(self, child: Session) -> list[Link]:
        """The child's links under any of its names, strongest first, each leading to the parent that is shown."""
        if child.merged_into:
            return []
        links: list[Link] = []
        for name in (child.id, *self._archive.sessions.merged_into(child.id)):
            for link in self._archive.evidence.links_of(name):
                parent = self._meant(link.parent, child.began or link.at)
                if link.kind == "user":  # It names the very session, and not whoever bore its name then.
                    parent = self._session(link.parent).merged_into or link.parent
                if parent is None:
                    links.append(replace(link, withdrawn=True, basis="that name has since passed to another agent"))
                elif parent != child.id or link.parent == link.child:
                    links.append(replace(link, parent=parent))
        return ranked(links, self._session)

    def is_set_by_user(self, child: int) -> bool:
        """Whether the user's own word decides the session's parent."""
        return any(link.kind == "user" and not link.withdrawn for link in self.links(self._session(child)))

    def _host(self, record: Session) -> Session | None:
        """The session that the record merges into.

        A transcript beats another record, and an origin beats its fork. Two transcripts never merge.
        """
        hosts = self._targets(record.id, "same")
        return min(hosts, key=lambda h: (not h.declared, h.may_merge, bool(h.forked_from), seniority(h)), default=None)

    def _meant(self, parent: int, at: int | None) -> int | None:
        """The session that had the parent's name at that time. None if all who are known to have had it came later."""
        meant: Session | None = self._session(parent)
        # One whose records are absent has no start, and would seem to have borne the name for ever.
        if bearers := [bearer for bearer in self._targets(parent, "name") if bearer.began is not None]:
            earlier = [bearer for bearer in bearers if at is None or (bearer.began or 0) <= at]
            meant = max(earlier, key=seniority, default=None)
        return meant and (meant.merged_into or meant.id)

    def _targets(self, record: int, kind: IdentityKind) -> list[Session]:
        return [self._session(i.session) for i in self._around(record) if (i.record, i.kind) == (record, kind)]
