"""The evidence that two names mean one agent."""

from collections.abc import Iterable
from typing import NamedTuple

from ...model.session import IdentityKind
from ..database import Table


class Identity(NamedTuple):
    record: int
    session: int
    kind: IdentityKind
    source: int
    line: int


class Identities(Table):
    def add(self, identities: Iterable[Identity]) -> list[tuple[int, int]]:
        """Store the identities. Returns the record and the session of each new one."""
        insert = "INSERT INTO identities VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING record, session"
        return self._db.each(insert, identities)

    def drop(self, session: int, source: int) -> set[int]:
        """Take back what the source said of the session. Returns the sessions on both sides."""
        delete = "DELETE FROM identities WHERE (record = ?1 OR session = ?1) AND source = ?2 RETURNING record, session"
        return {side for sides in self._db.rows(delete, session, source) for side in sides}

    def around(self, session: int) -> list[Identity]:
        """The identities that name the session, on either side."""
        query = "SELECT * FROM identities WHERE record = ? UNION ALL SELECT * FROM identities WHERE session = ?"
        return sorted({Identity(*row) for row in self._db.rows(query, session, session)})
