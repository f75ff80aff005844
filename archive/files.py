"""What was last learnt of each path on disk."""

from ..model.source import FileNote, FileState
from .database import Shape, Table

_FILE = Shape(FileState)
_SELECT = f"SELECT {_FILE.columns} FROM files"


class Files(Table):
    def get(self, path: bytes) -> FileState | None:
        return _FILE.first(self._db.rows(f"{_SELECT} WHERE path = ?", path))

    def save(self, file: FileState) -> None:
        upsert = f"INSERT INTO files ({_FILE.columns}) VALUES ({_FILE.marks}) ON CONFLICT (path) DO UPDATE"
        self._db.rows(f"{upsert} SET {_FILE.from_excluded}", *_FILE.values(file))

    def remove(self, path: bytes) -> None:
        self._db.rows("DELETE FROM files WHERE path = ?", path)

    def signatures(self) -> dict[bytes, str]:
        return dict(self._db.rows("SELECT path, signature FROM files"))

    def noted(self) -> list[FileState]:
        """Those that are not wholly archived."""
        return _FILE.all(self._db.rows(f"{_SELECT} WHERE note IS NOT NULL ORDER BY source, path"))

    def archived(self) -> list[FileState]:
        return _FILE.all(self._db.rows(f"{_SELECT} WHERE source IS NOT NULL"))

    def notes_on(self, session: int) -> list[FileNote]:
        """The notes on the session's transcripts. One that is not wholly interpreted counts as being read."""
        query = """SELECT note FROM files
            WHERE note IS NOT NULL AND source IN (SELECT id FROM sources WHERE session = ?1)
            UNION SELECT 'reading' FROM sources WHERE session = ?1 AND (derived < whole OR (itemized = 1
                AND name IN (SELECT name FROM cursors WHERE version IS NULL)))"""
        return self._db.column(query, session)
