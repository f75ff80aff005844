"""Which version of each plugin the derived data comes from."""

from collections.abc import Set
from typing import NamedTuple

import orjson

from .database import Table

_SESSIONS = "(SELECT id FROM sessions WHERE vendor = ?)"
_SOURCES = "(SELECT id FROM sources WHERE vendor = ?)"


class Adopted(NamedTuple):
    version: int
    listeners: Set[str]
    """The plugins that have overheard its sources, each with its version."""


class Plugins(Table):
    def adopted(self) -> dict[str, Adopted]:
        rows = self._db.rows("SELECT vendor, version, listeners FROM plugins")
        return {vendor: Adopted(version, set(orjson.loads(listeners))) for vendor, version, listeners in rows}

    def adopt(self, vendor: str, adopted: Adopted) -> set[int]:
        """Drop all that was derived from the vendor's sources. Returns the sessions whose rows are now out of date."""
        affected = {
            session
            for query in (
                "SELECT id FROM sessions WHERE vendor = ?",
                f"SELECT session FROM traits WHERE source IN {_SOURCES}",
                f"SELECT child FROM links WHERE source IN {_SOURCES}",
                f"SELECT record FROM identities WHERE source IN {_SOURCES}",
                f"SELECT session FROM identities WHERE source IN {_SOURCES}",
            )
            for session in self._db.column(query, vendor)
        }
        for statement in (
            f"DELETE FROM search WHERE rowid IN (SELECT id FROM messages WHERE session IN {_SESSIONS})",
            f"DELETE FROM messages WHERE session IN {_SESSIONS}",
            f"DELETE FROM responses WHERE session IN {_SESSIONS}",
            f"DELETE FROM claims WHERE child IN {_SESSIONS}",
            f"DELETE FROM starts WHERE child IN {_SESSIONS}",
            *(f"DELETE FROM {t} WHERE source IN {_SOURCES}" for t in ("traits", "offers", "launches", "identities")),
            # Evidence is never erased. What the new plugin finds again is reinstated, with its first date.
            f"UPDATE links SET withdrawn = 1 WHERE source IN {_SOURCES}",
            "UPDATE sessions SET input_tokens = NULL, output_tokens = NULL WHERE vendor = ?",
            """UPDATE sources SET derived = 0, line = 0, line_start = 0, header = NULL, memory = '{}',
                damaged = 0, first_damaged = NULL, last_damaged = NULL WHERE vendor = ?""",
        ):
            self._db.rows(statement, vendor)
        self._db.rows("UPDATE files SET signature = '' WHERE source IS NULL")  # It may take more from a database.
        self.save(vendor, adopted)
        return affected

    def save(self, vendor: str, adopted: Adopted) -> None:
        self._db.rows(
            """INSERT INTO plugins (vendor, version, listeners) VALUES (?, ?, ?) ON CONFLICT (vendor)
            DO UPDATE SET version = excluded.version, listeners = excluded.listeners, failure = NULL""",
            vendor,
            adopted.version,
            orjson.dumps(sorted(adopted.listeners)).decode(),
        )

    def add_failures(self, failures: dict[str, str]) -> None:
        """For those that no file's note or damage would show. Each stands until its plugin changes."""
        self._db.each("UPDATE plugins SET failure = ? WHERE vendor = ?", ((v, k) for k, v in failures.items()))

    def failures(self) -> dict[str, str]:
        return dict(self._db.rows("SELECT vendor, failure FROM plugins WHERE failure IS NOT NULL"))
