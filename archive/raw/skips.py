"""The files, and the sessions in databases, that were looked at and left out."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..database import Table, among
from ..erasing.tombstones import Reason
from .items import Items

SkipReason = Reason | Literal["undecided"]


class Skip(NamedTuple):
    path: bytes
    name: str
    """The source within a database. Empty for a whole file."""
    reason: SkipReason
    session: int | None = None
    """The session whose tombstone keeps it out."""
    sighting: str | None = None
    """What was learnt of it, so that it can be decided again without being read."""


class Skips(Table):
    def save(self, skip: Skip) -> None:
        self.remove(skip.path, skip.name)  # No upsert, since a path can be too long for a unique index in PostgreSQL.
        self._db.rows("INSERT INTO skips VALUES (?, ?, ?, ?, ?, ?)", self._db.owner, *skip)

    def remove(self, path: bytes, name: str | None = None) -> None:
        where = "path = ? AND name = coalesce(?, name) AND owner = ?"
        self._db.rows(f"DELETE FROM skips WHERE {where}", path, name, self._db.owner)

    def release(self, skip: Skip) -> None:
        """Drop the skip, so that its file or session is read as if it had never been seen."""
        self.remove(skip.path, skip.name)
        self._db.rows("DELETE FROM files WHERE path = ? AND owner = ?", skip.path, self._db.owner)
        Items(self._db).drop_cursor(skip.path, skip.name)

    def reopen(self, sessions: Iterable[int]) -> None:
        update = f"UPDATE skips SET reason = 'undecided' WHERE reason = 'pruned' AND session IN {among(sessions)}"
        self._db.rows(f"{update} AND owner = ?", self._db.owner)

    def make_final(self, forgotten: Iterable[int]) -> None:
        update = f"UPDATE skips SET reason = 'forgotten', sighting = NULL WHERE session IN {among(forgotten)}"
        self._db.rows(f"{update} AND owner = ?", self._db.owner)

    def undecided(self) -> list[Skip]:
        query = "SELECT path, name, reason, session, sighting FROM skips WHERE reason = 'undecided' AND owner = ?"
        return [Skip(*row) for row in self._db.rows(query, self._db.owner)]

    def paths(self, sessions: Iterable[int]) -> list[bytes]:
        query = f"SELECT path FROM skips WHERE session IN {among(sessions)} AND owner = ?"
        return self._db.column(query, self._db.owner)

    def counts(self) -> dict[SkipReason, int]:
        return dict(self._db.rows("SELECT reason, count(*) FROM skips WHERE owner = ? GROUP BY reason", self._db.owner))
