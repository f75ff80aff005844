"""What is known of databases and rewritten documents, to tell which of their items have changed."""

from collections.abc import Iterable
from typing import NamedTuple

from ...model.source import Cursor, Stage
from ..database import Shape, Table

_CURSOR = Shape(Cursor)


class Seen(NamedTuple):
    """The last archived version of an item."""

    digest: int
    stage: Stage
    at: int | None


class Items(Table):
    def seen(self, source: int, key: int) -> Seen | None:
        row = self._db.row("SELECT digest, stage, at FROM items WHERE source = ? AND key = ?", source, key)
        return Seen(*row) if row else None

    def save(self, source: int, key: int, seen: Seen) -> None:
        self._db.rows(
            """INSERT INTO items VALUES (?, ?, ?, ?, ?) ON CONFLICT (source, key)
            DO UPDATE SET digest = excluded.digest, stage = excluded.stage, at = excluded.at""",
            source,
            key,
            *seen,
        )

    def cursor(self, path: bytes, name: str) -> Cursor | None:
        query = f"SELECT {_CURSOR.columns} FROM cursors WHERE path = ? AND name = ? AND owner = ?"
        return _CURSOR.first(self._db.rows(query, path, name, self._db.owner))

    def save_cursor(self, cursor: Cursor) -> None:
        """Replace the cursor. It is no upsert, since a path can be too long for a unique index in PostgreSQL."""
        self.drop_cursor(cursor.path, cursor.name)
        insert = f"INSERT INTO cursors (owner, {_CURSOR.columns}) VALUES (?, {_CURSOR.marks})"
        self._db.rows(insert, self._db.owner, *_CURSOR.values(cursor))

    def versions(self, path: bytes, reader: str, now: int, names: Iterable[str] | None) -> dict[str, str | None]:
        """The version to which each source, or each one named, has been read. Not those that are due another look."""
        query = """SELECT name, version FROM cursors
            WHERE path = ? AND reader = ? AND (due IS NULL OR due > ?) AND owner = ?"""
        values = path, reader, now, self._db.owner
        if names is None:
            return dict(self._db.rows(query, *values))
        return dict(self._db.each(f"{query} AND name = ?", ((*values, name) for name in names)))

    def due(self, now: int) -> set[bytes]:
        """The databases in which a draft has been abandoned."""
        return set(self._db.column("SELECT path FROM cursors WHERE due <= ? AND owner = ?", now, self._db.owner))

    def drop_stale(self, path: bytes, now: int) -> None:
        """Drop the cursors that are still due after a whole pass, since their sessions have left the database."""
        where = "due <= ? AND substr(path, 1) = ? AND owner = ?"  # `substr` leaves only the small index of use.
        self._db.rows(f"DELETE FROM cursors WHERE {where}", now, path, self._db.owner)

    def drop_cursor(self, path: bytes, name: str) -> None:
        self._db.rows("DELETE FROM cursors WHERE path = ? AND name = ? AND owner = ?", path, name, self._db.owner)

    def drop_cursors(self, path: bytes) -> None:
        self._db.rows("DELETE FROM cursors WHERE path = ? AND owner = ?", path, self._db.owner)
