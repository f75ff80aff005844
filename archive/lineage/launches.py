"""The two halves from which a parent is inferred: what sessions launched, and how sessions began."""

from collections.abc import Iterable
from typing import NamedTuple

from ...model import clock
from ...model.facts import Launch
from ..database import NO_LIMIT, Table, owner_of

LONGEST_OPEN = clock.HOUR  # A call that never returned was killed at some point.
_COLUMNS = """l.parent, l.source, l.line,
    l.token, l.basis, nullif(l.call, ''), l.at, l.until, l.room, l.agent, l.title, l.outcome"""
_ANY_TIME = (-1, NO_LIMIT)


def _during_launch(start: str) -> str:
    """A condition on the launch `l`. A program that keeps whole seconds may give the one in which the call was made."""
    ends = f"coalesce(l.until, l.at + {LONGEST_OPEN})"
    return f"({start} BETWEEN l.at AND {ends} OR {start} = l.at / {clock.SECOND} * {clock.SECOND})"


_MAKERS = f"SELECT DISTINCT parent FROM launches l WHERE {_during_launch('?1')} AND {owner_of('l.parent')} = ?2"


class Launched(NamedTuple):
    parent: int
    source: int
    line: int
    launch: Launch


class Launches(Table):
    def add(self, launches: Iterable[Launched]) -> None:
        """Store the launches. A repeat keeps its place and its start, and fills in what was not known."""
        filled = ", ".join(f"{name} = coalesce(excluded.{name}, l.{name})" for name in ("until", "agent", "outcome"))
        key = self._db.key
        self._db.each(
            f"""INSERT INTO launches AS l VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (token, parent, call) DO UPDATE SET {filled}""",
            ((*place, key(token), basis, key(call or ""), *rest) for *place, (token, basis, call, *rest) in launches),
        )

    def add_starts(self, starts: Iterable[tuple[int, str, int | None]]) -> None:
        rows = ((child, self._db.key(token), -1 if at is None else at) for child, token, at in starts)
        self._db.each("INSERT INTO starts VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def fitting(self, child: int) -> list[Launched]:
        """The other sessions' launches that could have started the child."""
        query = f"""SELECT {_COLUMNS} FROM starts s JOIN launches l ON l.token = s.token
            WHERE s.child = ? AND l.parent <> s.child
            AND (l.at IS NULL OR {_during_launch("s.at")})
            AND {owner_of("l.parent")} = {owner_of("s.child")} ORDER BY s.token, l.parent, l.call"""
        rows = self._db.rows(query, child)
        return [Launched(parent, source, line, Launch(*launch)) for parent, source, line, *launch in rows]

    def started_by(self, launch: Launch, *, ever: bool = False) -> list[int]:
        """The sessions that fit the launch. With `ever`, also those that fitted only while it was open."""
        span = _ANY_TIME
        if launch.at is not None:
            open_until = launch.at + LONGEST_OPEN
            span = launch.at, max(launch.until or open_until, open_until if ever else 0)
        query = f"""SELECT child FROM starts WHERE token = ? AND (at BETWEEN ? AND ? OR at = ?)
            AND {owner_of("child")} = ?"""
        second = span[0] - span[0] % clock.SECOND
        return self._db.column(query, self._db.key(launch.token), *span, second, self._db.owner)

    def makers_at(self, moment: int) -> list[int]:
        """The sessions with a launch that could have started an agent then, whatever its prompt."""
        return self._db.column(_MAKERS, moment, self._db.owner)

    def makers_of(self, tokens: tuple[str, str], moment: int) -> list[int]:
        """Those of `makers_at` whose launch has one of the tokens."""
        query = f"{_MAKERS} AND l.token IN (?3, ?4)"
        return self._db.column(query, moment, self._db.owner, *map(self._db.key, tokens))

    def withdraw(self, parent: int, source: int, before_line: int) -> None:
        self._db.rows("DELETE FROM launches WHERE source = ? AND line < ? AND parent = ?", source, before_line, parent)
