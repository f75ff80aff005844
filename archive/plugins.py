"""Which version of each plugin the derived data comes from."""

from ..model.errors import NewerArchiveError
from .database import Table

_SESSIONS = "(SELECT id FROM sessions WHERE vendor = ?)"


class Plugins(Table):
    def adopt(self, vendor: str, version: int) -> bool:
        """If the plugin is newer than the derived data, drop that data, and say so. The sources then await deriving."""
        stored = self._db.value("SELECT version FROM plugins WHERE vendor = ?", vendor)
        if stored == version:
            return False
        if stored is not None and stored > version:
            raise NewerArchiveError(f"{self._db.path} was read by a newer kintail's {vendor} plugin; upgrade kintail")
        for statement in (
            f"DELETE FROM search WHERE rowid IN (SELECT id FROM messages WHERE session IN {_SESSIONS})",
            f"DELETE FROM messages WHERE session IN {_SESSIONS}",
            f"DELETE FROM responses WHERE session IN {_SESSIONS}",
            f"DELETE FROM traits WHERE session IN {_SESSIONS}",
            f"DELETE FROM offers WHERE parent IN {_SESSIONS}",
            f"DELETE FROM claims WHERE child IN {_SESSIONS}",
            # Evidence is never erased. What the new plugin finds again is reinstated, with its first date.
            "UPDATE links SET withdrawn = 1 WHERE source IN (SELECT id FROM sources WHERE vendor = ?)",
            """UPDATE sessions SET listed = 0, linked_parent = NULL, parent = NULL, root = id, depth = 0,
                input_tokens = NULL, output_tokens = NULL WHERE vendor = ?""",
            """UPDATE sources SET derived = 0, line = 0, line_start = 0, header = NULL, memory = '{}',
                damaged = 0, first_damaged = NULL, last_damaged = NULL WHERE vendor = ?""",
        ):
            self._db.rows(statement, vendor)
        upsert = "INSERT INTO plugins VALUES (?, ?) ON CONFLICT (vendor) DO UPDATE SET version = excluded.version"
        self._db.rows(upsert, vendor, version)
        return True
