"""The agents that sessions outside the archive launched from their shells: a hash of each prompt, and when.

A shell call that has not returned may yet turn out to be a launch, and has a row too.
"""

from collections.abc import Iterable

from ...model import clock
from ...model.facts import Launch
from ..database import Table
from ..erasing.tombstones import Reason
from .launches import LONGEST_OPEN

_OPEN_CALL = "open call"  # In place of a hash.
_SELECT = "SELECT DISTINCT t.reason FROM left_out_launches l JOIN tombstones t ON t.session = l.session"
_WINDOW = f"BETWEEN l.at AND coalesce(l.until, l.at + {LONGEST_OPEN})"


class LeftOutLaunches(Table):
    def add(self, session: int, launches: Iterable[Launch]) -> None:
        self._db.each(
            """INSERT INTO left_out_launches AS l VALUES (?, ?, ?, ?)
            ON CONFLICT (token, session, at) DO UPDATE SET until = coalesce(excluded.until, l.until)""",
            ((self._db.key(launch.token), session, launch.at, launch.until) for launch in launches if launch.at),
        )

    def set_open_calls(self, session: int, starts: Iterable[int]) -> None:
        self._db.rows("DELETE FROM left_out_launches WHERE token = ? AND session = ?", _OPEN_CALL, session)
        self.add(session, (Launch(_OPEN_CALL, "", None, at) for at in starts))

    def set_partly_read(self, session: int) -> None:
        """Count the session as having had a call open at any time, until `set_open_calls` says otherwise."""
        self.add(session, [Launch(_OPEN_CALL, "", None, 1, clock.now() + LONGEST_OPEN)])

    def with_open_call(self, before: int) -> list[Reason]:
        """Why each session is left out that still has a shell call open, which began before then."""
        query = f"{_SELECT} WHERE l.token = ? AND l.at < ? AND ? {_WINDOW}"
        return self._db.column(query, _OPEN_CALL, before, clock.now())

    def fitting(self, child: int) -> list[Reason]:
        """Why each session whose launch fits the child's prompt and start is left out."""
        query = f"{_SELECT} JOIN starts s ON s.token = l.token WHERE s.child = ? AND s.at {_WINDOW}"
        return self._db.column(query, child)

    def open_at(self, moment: int) -> list[Reason]:
        """Why each session that could have started an agent then, with any prompt, is left out."""
        return self._db.column(f"{_SELECT} WHERE ? {_WINDOW}", moment)

    def open_throughout(self, tokens: tuple[str, str], since: int, until: int) -> list[Reason]:
        """Why each session is left out whose launch, with one of the tokens, was open for all that time."""
        query = f"{_SELECT} WHERE l.token IN (?, ?) AND l.at <= ? AND l.until >= ?"
        return self._db.column(query, *map(self._db.key, tokens), clock.latest(since), until)
