"""A copy, outside the archive, of what worktrees and symlinks stood for when sessions worked in them.

They are often deleted soon after, and an archive that is restored or made anew could not find that out again.
"""

from contextlib import suppress

from ...model.errors import ArchiveError
from ...model.session import LOCAL
from ..choice_files import ChoiceFile
from ..database import Database, Table


class Worktrees(Table):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.file = ChoiceFile(
            database, "worktrees", dict[str, str], "remove it, and it is made again from the archive"
        )

    def all(self) -> dict[str, str]:
        """Each folder, with the one that it last stood for."""
        return self.file.load() or {}

    def remember(self, folder: str, resolved: str) -> None:
        with suppress(ArchiveError):  # Capturing matters more, and the archive holds the same.
            self.file.save(self.all() | {folder: resolved})

    def apply_file(self) -> None:
        """Add to the file what only the archive knows."""
        query = """SELECT f.folder, f.resolved FROM folders f JOIN sessions s ON s.id = f.session
            WHERE s.owner = ? AND f.resolved <> f.folder AND f.resolved LIKE '/%' ORDER BY s.id, f.folder"""
        self.file.save(dict(self._db.rows(query, LOCAL)) | self.all())
