"""Whether a session may leave. When in doubt, it may not."""

import os
from collections.abc import Callable

from ..archive import Archive
from ..discovery.folders import lies_in, names, resolve, spellings
from ..model import places
from ..model.delivery import Scope
from ..model.session import Session


class Gate:
    """Make one for each decision: it holds the folders as they resolve at that moment."""

    def __init__(self, archive: Archive, scope: Scope, session: Callable[[int], Session]) -> None:
        self._archive = archive
        self._scope = scope
        self._session = session
        self._include = [os.path.realpath(folder) for folder in scope.include]
        self._exclude = spellings(scope.exclude)

    def may_address(self, root: Session) -> bool:
        """Whether anything may be sent under the root, even its start."""
        return self._started_in_scope(root) and self._origins_may_leave(root)

    def may_send(self, session: Session) -> bool:
        """Whether its lines may leave, given that its root may be addressed."""
        return self._is_clear(session) and self._origins_may_leave(session)

    def _is_clear(self, session: Session) -> bool:
        if not self._started_in_scope(session):
            return False
        recorded = self._archive.streams.folders(session.id) if self._exclude else {}
        return not any(self._is_excluded(folder, then) for folder, then in recorded.items())

    def _origins_may_leave(self, session: Session) -> bool:
        if not self._scope.has_limits:
            return True
        seen, waiting = {session.id}, [session.id]
        while waiting:
            for origin in set(self._archive.streams.origins(waiting.pop())) - seen:
                copied = self._session(self._session(origin).merged_into or origin)
                if not (self._is_clear(copied) and self._started_in_scope(self._session(copied.root))):
                    return False
                seen.add(origin)
                waiting += {origin, copied.id, copied.root}
        return True

    def _started_in_scope(self, session: Session) -> bool:
        since = self._scope.since
        if since is not None and not session.listed and self._archive.tombstones.is_erased(session.id):
            return False
        if since is not None and (session.started_at or session.active_at or since) < since:
            return False
        if not self._include and not self._exclude:
            return True
        while session.listed and session.cwd is None and session.parent:
            session = self._session(session.parent)
        folder = session.cwd
        if not session.listed or folder is None or not os.path.isabs(folder) or "\0" in folder:
            return False
        then = self._archive.streams.folders(session.id).get(folder, folder)
        return self._is_included(folder, then) and not self._is_excluded(folder, then)

    def _is_included(self, folder: str, then: str) -> bool:
        if not self._include:
            return True
        if not os.path.exists(folder):
            return any(places.is_within(os.path.realpath(then), included) for included in self._include)
        real, home, worktree = resolve(folder)
        # A worktree counts as its repository, unless it was itself named.
        return any(
            places.is_within(real if worktree and places.is_within(included, worktree) else home, included)
            for included in self._include
        )

    def _is_excluded(self, folder: str, then: str) -> bool:
        return lies_in({then, *names(folder)}, self._exclude)
