"""Decide whether a session may be uploaded. When in doubt, it may not.

A session is judged together with its lineage: every session that may have started it, in any tool and by any kind of
link, every session whose history it copies, and theirs in turn.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property

from ..archive import Archive
from ..archive.erasing.tombstones import Reason
from ..discovery import folders
from ..discovery.lineage.identity import Identifier
from ..discovery.lineage.unnamed_launches import AWAITED, awaited_by, tokens_for
from ..model.delivery import Scope
from ..model.session import Session
from ..vendors import PLUGINS


class Gate:
    """The scope's verdicts as of one moment. Make one for each decision, since it remembers what it has read."""

    def __init__(self, archive: Archive, scope: Scope, session: Callable[[int], Session]) -> None:
        self.never_captured = archive.tombstones.exclusions()
        """The folders and vendors that the settings keep out of the archive."""
        self.is_limited = scope.has_limits or not scope.allows_vendors(PLUGINS) or bool(self.never_captured)
        """Whether any session can be out of scope."""
        self._archive = archive
        self._scope = scope
        self._session = session
        self._above: dict[int, list[Session]] = {}

    def may_address(self, root: Session) -> bool:
        """Whether anything may be sent under the root, even its start or its end."""
        return not self.is_limited or all(map(self._started_in_scope, self.lineage(root)))

    def may_send(self, session: Session) -> bool:
        """Whether the session's lines may leave, given that its root may be addressed."""
        if self._archive.tombstones.forgotten_among([session.id]):  # A restored archive holds it until the next import.
            return False
        return not self.is_limited or all(map(self._is_clear, self.lineage(session)))

    def stays_home(self, session: int) -> bool:
        return not self.may_send(self._shown(session))

    def keeps_children_home(self, left_out: Iterable[Reason]) -> bool:
        """Whether a parent that is outside the archive for any of these reasons keeps its child from leaving."""
        return any(reason == "excluded" or self._scope.has_limits for reason in left_out)

    def may_quote(self, record: Session, host: Session) -> bool:
        """Whether the id, title and role in an orchestrator's record may leave with the session it is merged into."""
        return record.declared is None or self.may_send(replace(record, listed=True, cwd=record.cwd or host.cwd))

    def may_quote_all(self, host: Session) -> bool:
        """Whether that holds for every record that is merged into the session."""
        return all(self.may_quote(self._session(r), host) for r in self._archive.sessions.merged_into(host.id))

    def is_unreadable(self, session: Session) -> bool:
        """Whether a folder that decides on the session cannot be read now."""
        if not (self._scope.include or self._scope.exclude):
            return False
        recorded = (folder for member in self.lineage(session) for folder in self._recorded(member.id))
        return any(self._resolve(folder).home == folders.UNKNOWN for folder in recorded)

    def lacks_parent(self, session: Session) -> bool:
        """Whether neither the evidence nor the user has said who started it."""
        return session.linked_parent is None and not self._archive.evidence.has_user_link(session.id)

    def lineage(self, session: Session) -> list[Session]:
        """The session, and all that it may descend from or copy."""
        found, seen = [session], {session.id}
        for member in found:
            if member.id not in self._above:
                self._above[member.id] = self._directly_above(member)
            found += (other for other in self._above[member.id] if other.id not in seen)
            seen.update(other.id for other in self._above[member.id])
        return found

    def _directly_above(self, session: Session) -> list[Session]:
        archive = self._archive
        certain = [session.linked_parent, *archive.streams.origins(session.id)]
        # An overruled link, or a launch that fits as well as another does, may still be the true one.
        links = self._identifier.links(session)
        rivals = [link.parent for link in links if not link.withdrawn or link.kind == "process"]
        for name in () if session.forked_from else (session.id, *archive.sessions.merged_into(session.id)):
            rivals += (fit.parent for fit in archive.launches.fitting(name))
        rivals += self._script_runners(session)
        above = [self._shown(number) for number in certain if number]
        above += filter(self._is_known, map(self._shown, rivals))
        return list({other.id: other for other in above}.values())

    def _script_runners(self, session: Session) -> Iterator[int]:
        """The sessions with a command that may have started this one unseen, and that lasted as long as it did."""
        if self.lacks_parent(session):
            tokens = tokens_for(AWAITED, session.vendor)
            for call in self._archive.calls.enclosing(session.id):
                if any(launch.token in tokens for launch in awaited_by(call.command, call.started_at, call.ended_at)):
                    yield call.session

    def _left_out_script_runners(self, session: Session) -> list[Reason]:
        """Why each such session that is not in the archive is left out."""
        if not (self.lacks_parent(session) and session.began and session.updated_at):
            return []
        tokens = tokens_for(AWAITED, session.vendor)
        return self._archive.left_out_launches.open_throughout(tokens, session.began, session.updated_at)

    def _is_known(self, session: Session) -> bool:
        """Whether it is in the archive, or is absent for a reason."""
        return bool(session.listed or self._archive.tombstones.get(session.id) or self._is_never_captured(session))

    def _is_never_captured(self, session: Session) -> bool:
        """Whether the settings keep it out of the archive. A link may name it all the same."""
        if session.listed or not self.never_captured:
            return False
        tombstone = self._archive.tombstones.get(session.id)
        return session.vendor in self.never_captured or (tombstone is not None and tombstone.reason == "excluded")

    def _shown(self, number: int) -> Session:
        return self._session(self._session(number).merged_into or number)

    def _is_clear(self, session: Session) -> bool:
        """Whether it started in scope, and has recorded no excluded folder since."""
        if not self._started_in_scope(session):
            return False
        recorded = self._recorded(session.id) if self._scope.exclude else {}
        return not any(self._is_excluded(folder, then) for folder, then in recorded.items() if folder != session.cwd)

    def _started_in_scope(self, session: Session) -> bool:
        scope, since = self._scope, self._scope.since
        if not scope.allows_vendor(session.vendor) or self._is_never_captured(session):
            return False
        if self.keeps_children_home(self._archive.left_out_launches.fitting(session.id)):
            return False
        if self.keeps_children_home(self._left_out_script_runners(session)):
            return False
        if since is not None and not session.listed and self._archive.tombstones.is_erased(session.id):
            return False
        if since is not None and (session.started_at or session.active_at or since) < since:
            return False
        if not scope.include and not scope.exclude:
            return True
        while session.listed and session.cwd is None and session.parent:
            session = self._session(session.parent)
        folder = session.cwd
        if not session.listed or folder is None or not os.path.isabs(folder) or "\0" in folder:
            return False
        then = self._recorded(session.id).get(folder, folder)
        return self._is_included(folder, then) and not self._is_excluded(folder, then)

    def _is_included(self, folder: str, then: str) -> bool:
        """`then` is what the folder stood for when it was captured, which counts once the folder is gone."""
        if not self._scope.include:
            return True
        now = self._resolve(folder)
        if now.home == folders.UNKNOWN or (then == folders.UNKNOWN and not now.exists):
            return False
        if not now.exists:
            meanings = (self._resolve(meaning).real for meaning in self._meanings(folder, then))
            return all(any(folders.contains(top, meaning) for top in self._included) for meaning in meanings)
        # A worktree counts as its repository, unless it was itself named.
        return any(
            folders.contains(top, now.real if now.worktree and folders.contains(now.worktree, top) else now.home)
            for top in self._included
        )

    def _is_excluded(self, folder: str, then: str) -> bool:
        if not self._scope.exclude:
            return False
        now = self._resolve(folder)
        if now.home == folders.UNKNOWN or (then == folders.UNKNOWN and not now.exists):
            return True
        earlier = {then} if now.exists else self._meanings(folder, then)
        return folders.lies_in({os.path.normpath(folder), now.real, now.home, *earlier}, self._excluded)

    def _meanings(self, folder: str, then: str) -> set[str]:
        """What a folder that is gone may have stood for. It may have gone before this archive first saw it."""
        return {then, self._worktrees.get(folder, then)} if then == self._resolve(folder).real else {then}

    @cached_property
    def _resolve(self) -> Callable[[str], folders.Resolved]:
        return cache(folders.resolve)

    @cached_property
    def _recorded(self) -> Callable[[int], dict[str, str]]:
        return cache(self._archive.streams.folders)

    @cached_property
    def _worktrees(self) -> dict[str, str]:
        return self._archive.worktrees.all()

    @cached_property
    def _included(self) -> list[str]:
        return [self._resolve(folder).real for folder in self._scope.include]

    @cached_property
    def _excluded(self) -> set[str]:
        return folders.spellings(self._scope.exclude) | set(self._scope.exclude_targets)

    @cached_property
    def _identifier(self) -> Identifier:
        return Identifier(self._archive, self._session)
