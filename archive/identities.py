"""The evidence that two names mean one agent."""

from collections.abc import Iterable
from typing import NamedTuple

from ..model.session import IdentityKind
from .database import Table


class Identity(NamedTuple):
    record: int
    session: int
    kind: IdentityKind
    source: int
    line: int


class Identities(Table):
    def add(self, identities: Iterable[Identity]) -> list[tuple[int, int]]:
        """Returns the record and the session of each that is new."""
        insert = "INSERT INTO identities VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING record, session"
        return self._db.each(insert, identities)

    def around(self, session: int) -> list[Identity]:
        """Those in which it stands on either side."""
        query = "SELECT * FROM identities WHERE record = ? UNION SELECT * FROM identities WHERE session = ?"
        return sorted(Identity(*row) for row in self._db.rows(query, session, session))
