"""Decide when to look at a database that has changed.

An editor's database changes all day, mostly outside its chats. So the looks that find nothing are kept to a small share
of one core, while those that find lines are never held back.
"""

import time
from dataclasses import dataclass, field

from ..discovery.files import Found
from .events import Hint

_FULL_DELAY = 3.0  # Seconds from a change to a look at all sessions, and not just the busy ones.
_QUICK_SHARE, _FULL_SHARE = 0.001, 0.0005
_CREDIT = 0.03  # Seconds of CPU that may be spent in vain before any look waits.
_TRANSACTION = 0.002  # Seconds of CPU that a look costs beyond its own step.
_LONGEST_WAIT = 600.0


@dataclass(slots=True)
class _Look:
    """One of the two ways to look at one database."""

    share: float
    wanted_at: float | None = None
    paid_until: float = 0.0
    """When its share of the CPU will have covered what was spent in vain."""

    def take(self, now: float) -> bool:
        """Whether the look is due. If it is, the request for it is cleared."""
        if self.wanted_at is None or now < max(self.wanted_at, self.paid_until - _CREDIT / self.share):
            return False
        self.wanted_at = None
        return True

    def charge(self, cpu: float, now: float) -> None:
        self.paid_until = min(max(self.paid_until, now) + cpu / self.share, now + _LONGEST_WAIT)


@dataclass(slots=True)
class _Database:
    place: Hint
    quick: _Look = field(default_factory=lambda: _Look(_QUICK_SHARE))
    full: _Look = field(default_factory=lambda: _Look(_FULL_SHARE))


class DatabasePacer:
    """Schedules a quick look at each changed database's busy sessions, and a later one at all its sessions."""

    def __init__(self) -> None:
        self._databases: dict[str, _Database] = {}

    @property
    def owed(self) -> set[str]:
        """The paths that will get a full look, and so need none from a sweep."""
        return {path for path, database in self._databases.items() if database.full.wanted_at is not None}

    def changed(self, found: Found) -> None:
        database, now = self._databases.setdefault(found.path, _Database(found.place)), time.monotonic()
        database.quick.wanted_at = now
        database.full.wanted_at = database.full.wanted_at or now + _FULL_DELAY

    def due(self) -> list[tuple[Hint, bool]]:
        """Each database to look at now, and whether only at its busy sessions."""
        now, due = time.monotonic(), list[tuple[Hint, bool]]()
        for path, database in list(self._databases.items()):
            quick, full = database.quick, database.full
            if full.take(now):
                quick.wanted_at = None
                due.append((database.place, False))
            elif quick.take(now):
                due.append((database.place, True))
            elif full.wanted_at is None and max(quick.paid_until, full.paid_until) <= now:
                del self._databases[path]
        return due

    def looked(self, path: str, recent_only: bool, wasted: float | None) -> None:
        """`wasted` is the CPU time of a look that found nothing, and None for one that found lines."""
        if database := self._databases.get(path):
            if wasted is None:
                database.quick.paid_until = 0.0
            else:
                (database.quick if recent_only else database.full).charge(wasted + _TRANSACTION, time.monotonic())
