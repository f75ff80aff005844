"""What was last learnt of each path on disk."""

from collections.abc import Iterable

from ...model.source import FileNote, FileState
from ..database import Shape, Table, among

_FILE = Shape(FileState)
_SELECT = f"SELECT {_FILE.columns} FROM files WHERE owner = ?"


class Files(Table):
    def get(self, path: bytes) -> FileState | None:
        return _FILE.first(self._db.rows(f"{_SELECT} AND path = ?", self._db.owner, path))

    def save(self, file: FileState) -> None:
        self.remove(file.path)  # No upsert, since a path can be too long for a unique index in PostgreSQL.
        insert = f"INSERT INTO files (owner, {_FILE.columns}) VALUES (?, {_FILE.marks})"
        self._db.rows(insert, self._db.owner, *_FILE.values(file))

    def remove(self, path: bytes) -> None:
        self._db.rows("DELETE FROM files WHERE owner = ? AND path = ?", self._db.owner, path)

    def signatures(self) -> dict[bytes, str]:
        return dict(self._db.rows("SELECT path, signature FROM files WHERE owner = ?", self._db.owner))

    def noted(self) -> list[FileState]:
        """The files that are not wholly archived."""
        query = f"{_SELECT} AND note IS NOT NULL ORDER BY source NULLS FIRST, path"
        return _FILE.all(self._db.rows(query, self._db.owner))

    def archived(self) -> list[FileState]:
        return _FILE.all(self._db.rows(f"{_SELECT} AND source IS NOT NULL ORDER BY path", self._db.owner))

    def paths_of(self, sources: Iterable[int]) -> dict[bytes, int]:
        """The paths at which these sources were last seen, in order, each with its source."""
        query = f"SELECT path, source FROM files WHERE source IN {among(sources)} AND owner = ? ORDER BY path"
        return dict(self._db.rows(query, self._db.owner))

    def notes_on(self, session: int) -> list[FileNote]:
        """The notes on the session's transcripts. One that is not wholly interpreted counts as being read."""
        query = """SELECT f.note FROM sources s JOIN files f ON f.source = s.id
            WHERE s.session = ?1 AND f.note IS NOT NULL
            UNION ALL SELECT 'reading' FROM sources s WHERE session = ?1 AND (derived < whole OR (itemized = 1
                AND EXISTS (SELECT 1 FROM cursors WHERE name = s.name AND owner = s.owner AND version IS NULL)))"""
        return self._db.column(query, session)
