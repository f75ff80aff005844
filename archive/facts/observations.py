"""What was seen of sessions' processes. It cannot be derived again, so a rebuild keeps it."""

from dataclasses import dataclass

from ...model import clock
from ..database import Shape, Table


@dataclass(frozen=True, slots=True)
class Observation:
    session: int
    process: str | None = None
    """The identity of the process that runs its turn, for as long as that lasts."""
    pane: str | None = None
    waiting_for: str | None = None
    alive_at: int | None = None
    """When its process was last seen to be in a long call or wait."""
    gone_at: int | None = None
    """When its process was found to be gone. A later record means that another has taken the session up."""


_OBSERVATION = Shape(Observation)
_LONG_WEEKEND = 96 * clock.HOUR


class Observations(Table):
    def get(self, session: int) -> Observation:
        query = f"SELECT {_OBSERVATION.columns} FROM observations WHERE session = ?"
        return _OBSERVATION.first(self._db.rows(query, session)) or Observation(session)

    def save(self, seen: Observation) -> None:
        self._db.rows("DELETE FROM observations WHERE session = ?", seen.session)
        if seen != Observation(seen.session):
            insert = f"INSERT INTO observations ({_OBSERVATION.columns}) VALUES ({_OBSERVATION.marks})"
            self._db.rows(insert, *_OBSERVATION.values(seen))

    def worth_a_look(self, revision: int, *, looks_back: bool) -> list[int]:
        """The sessions that are in mid-turn, have a known process, or have just begun and changed since the revision.

        With `looks_back`, also those that went silent in mid-turn in the last few days: one may still be waiting.
        """
        # With a plain UNION, SQLite reads every session, in order to get them sorted.
        query = """SELECT id FROM sessions WHERE state = 'running' AND active_at > ?1 AND listed = 1 AND owner = ?4
            UNION ALL SELECT session FROM observations WHERE process IS NOT NULL
            UNION ALL SELECT id FROM sessions WHERE revision > ?2 AND began > ?3 AND listed = 1 AND owner = ?4"""
        now, silence = clock.now(), _LONG_WEEKEND if looks_back else clock.HOUR
        return sorted(set(self._db.column(query, now - silence, revision, now - clock.MINUTE, self._db.owner)))

    def run_by(self, process: str) -> list[int]:
        return self._db.column("SELECT session FROM observations WHERE process = ?", process)
