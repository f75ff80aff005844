"""Wait for an agent to end, for `kintail wait` and the MCP tool. The caller does the sleeping."""

import math
import time

from ..archive import Archive
from ..model.settings import Settings
from ..model.system import locks
from ..views.ending import Progress, progress_of
from .freshness import catch_up
from .ids import NotCapturedError, find_archived, full_id

_PAUSE = 0.25  # Seconds between looks, at least.
_REST_PER_WORK = 5  # With no daemon each look captures, which must not take a whole core.
_LONGEST_UNKNOWN = 15.0  # Seconds that a wait with no timeout gives an id to turn up, since it may be mistyped.


class Wait:
    def __init__(self, session_id: str, tree: bool, timeout: float | None) -> None:
        now = time.monotonic()
        self._session_id = session_id
        self._tree = tree
        self._deadline = math.inf if timeout is None else now + timeout
        self._known_by = now + _LONGEST_UNKNOWN if timeout is None else self._deadline
        self._has_captured = False
        self._pause = _PAUSE

    @property
    def pause(self) -> float:
        """The seconds to sleep before the next look."""
        return max(0.0, min(self._pause, self._deadline - time.monotonic()))

    def look(self, archive: Archive, settings: Settings) -> Progress | None:
        """How things stand, once the agents have ended or the time is up. None until then."""
        began = time.monotonic()
        progress = self._read(archive) if locks.is_held(locks.DAEMON) else None
        # A daemon lags a little, and may not have seen a last child or a new turn.
        if not (progress and progress.pending) and not locks.is_held(locks.CATCH_UP):
            catch_up(archive, settings, only_recent=self._has_captured)
            self._pause = max(_PAUSE, _REST_PER_WORK * (time.monotonic() - began)) if self._has_captured else _PAUSE
            self._has_captured = True
        progress = self._read(archive, insist=began >= self._known_by)
        return progress if progress and (not progress.pending or began >= self._deadline) else None

    def _read(self, archive: Archive, *, insist: bool = False) -> Progress | None:
        with archive.reading():
            try:
                session = find_archived(archive, self._session_id)
            except NotCapturedError:
                if insist:
                    raise
                return None
            progress = progress_of(archive, session, tree=self._tree)
        if progress.pending:  # A later session must not take over `last`, or make a prefix ambiguous.
            self._session_id = full_id(session)
        return progress
