"""The responses of each session, with their tokens. `viewing/spending.py` adds them up for pricing."""

from collections.abc import Iterable
from typing import NamedTuple

from ...model.usage import Usage
from ..database import Row, Table, larger, marks_for

Tokens = tuple[int | None, int | None]
"""Input and output. Each is None if it is not recorded."""

_COLUMNS = ("session", "key", "first_source", "first_line", "at", *Usage._fields[1:], "marked")
_FIGURES = ("input", "cache_read", "cache_write", "output", "cache_write_1h", "web_searches", "dollars", "summed")
_NAMES = ("provider", "speed", "service_tier", "region")
_ON_REPEAT = [
    "model = coalesce(responses.model, excluded.model)",
    *(f"{name} = coalesce(excluded.{name}, responses.{name})" for name in _NAMES),
    *(f"{name} = coalesce({larger(f'responses.{name}', f'excluded.{name}')}, responses.{name})" for name in _FIGURES),
]
_ADD = f"""INSERT INTO responses ({", ".join(_COLUMNS)}) VALUES ({marks_for(_COLUMNS)})
    ON CONFLICT (session, key) DO UPDATE SET {", ".join(_ON_REPEAT)}"""
_OWN_INPUT, _OWN_OUTPUT = (f"CASE WHEN marked + outranked = 0 THEN {name} ELSE 0 END" for name in ("input", "output"))


class Response(NamedTuple):
    source: int
    line: int
    """Where it was first recorded."""
    at: int | None
    usage: Usage


class Responses(Table):
    def add(self, rows: Iterable[Row]) -> None:
        """Store rows of (session, key, source, line, at, *usage[1:], inherited). A repeat keeps the largest figures."""
        self._db.each(_ADD, rows)

    def cancel_partial(self, source: int, since: int, until: int) -> list[int]:
        """Set to zero the source's responses between two times whose input is unknown. Returns their sessions."""
        update = """UPDATE responses SET input = 0, output = 0
            WHERE session IN (SELECT session FROM traits WHERE source = ?1) AND first_source = ?1
            AND input IS NULL AND at BETWEEN ?2 AND ?3 RETURNING session"""
        return self._db.column(update, source, since, until)

    def own(self, session: int) -> list[Response]:
        """The session's responses that it did not inherit."""
        query = f"""SELECT first_source, first_line, at, key, {", ".join(Usage._fields[1:])} FROM responses
            WHERE session = ? AND marked + outranked = 0 ORDER BY first_source, first_line, at, model, input, output"""
        rows = self._db.rows(query, session)
        return [Response(source, line, at, Usage(str(key), *usage)) for source, line, at, key, *usage in rows]

    def tokens(self, session: int) -> Tokens:
        """The session's own tokens. A figure is None if the session has no responses, or if one of them lacks it."""
        sums = ", ".join(f"CASE WHEN count({own}) = count(*) THEN sum({own}) END" for own in (_OWN_INPUT, _OWN_OUTPUT))
        return self._db.rows(f"SELECT {sums} FROM responses WHERE session = ?", session)[0]

    def tokens_in(self, session: int, keys: Iterable[int]) -> list[Tokens]:
        """What each of these responses, if the session has it, adds to `tokens`."""
        query = f"SELECT {_OWN_INPUT}, {_OWN_OUTPUT} FROM responses WHERE session = ? AND key = ?"
        return self._db.each(query, ((session, key) for key in keys))
