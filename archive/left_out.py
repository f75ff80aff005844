"""The agents that sessions outside the archive launched from their shells: a hash of each prompt, and when."""

from collections.abc import Iterable

from ..model.facts import Launch
from .database import Table
from .launches import LONGEST_OPEN
from .tombstones import Reason

_SELECT = "SELECT DISTINCT t.reason FROM left_out_launches l JOIN tombstones t ON t.session = l.session"
_WINDOW = f"BETWEEN l.at AND coalesce(l.until, l.at + {LONGEST_OPEN})"


class LeftOutLaunches(Table):
    def add(self, session: int, launches: Iterable[Launch]) -> None:
        self._db.each(
            """INSERT INTO left_out_launches AS l VALUES (?, ?, ?, ?)
            ON CONFLICT (token, session, at) DO UPDATE SET until = coalesce(excluded.until, l.until)""",
            ((self._db.key(launch.token), session, launch.at, launch.until) for launch in launches if launch.at),
        )

    def fitting(self, child: int) -> list[Reason]:
        """Why each session whose launch fits the child's prompt and start is left out."""
        query = f"{_SELECT} JOIN starts s ON s.token = l.token WHERE s.child = ? AND s.at {_WINDOW}"
        return self._db.column(query, child)

    def open_at(self, moment: int) -> list[Reason]:
        """Why each session that could have started an agent then, with any prompt, is left out."""
        return self._db.column(f"{_SELECT} WHERE ? {_WINDOW}", moment)
