"""Which version of each plugin the derived data comes from. Each owner moves to a new one separately."""

from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple

import orjson

from ..database import among, marks_for
from ..schema import SchemaTable

_THEIRS = "vendor = ?1 AND owner = ?2"


class Adopted(NamedTuple):
    version: int
    listeners: Set[str]
    """Whatever else its facts depend on, such as the other plugins that read its messages."""


def _as_json(listeners: Set[str]) -> str:
    return orjson.dumps(sorted(listeners)).decode()


class Plugins(SchemaTable):
    def adopted(self) -> dict[str, Adopted]:
        rows = self._db.rows("SELECT vendor, version, listeners FROM plugins WHERE owner = ?", self._db.owner)
        return {vendor: Adopted(version, set(orjson.loads(listeners))) for vendor, version, listeners in rows}

    def versions_with(self, listeners: Set[str]) -> dict[str, int]:
        """The version of each plugin that was adopted with exactly these listeners."""
        query = "SELECT vendor, version FROM plugins WHERE owner = ? AND listeners = ?"
        return dict(self._db.rows(query, self._db.owner, _as_json(listeners)))

    def adopt(self, by_vendor: Mapping[str, Adopted]) -> set[int]:
        """Move to other versions of these plugins. Returns the sessions whose rows are now out of date."""
        # A new version may accept files that the old one left out.
        self._db.rows("UPDATE files SET signature = '' WHERE source IS NULL AND owner = ?", self._db.owner)
        others = f"""SELECT 1 FROM sessions s WHERE (owner <> ? OR vendor NOT IN ({marks_for(by_vendor)}))
            AND EXISTS (SELECT 1 FROM messages WHERE session = s.id) LIMIT 1"""
        if not self._db.value(others, self._db.owner, *by_vendor):  # As in an upgrade, while live lines wait.
            self._db.prepare_to_empty_index()
        affected: set[int] = set()
        for vendor, adopted in by_vendor.items():
            self.save(vendor, adopted)
            affected |= self.drop_derived(vendor)
        return affected

    def drop_derived(
        self, vendor: str, spared_sessions: Iterable[int] = (), spared_sources: Iterable[int] = ()
    ) -> set[int]:
        """Drop all that was derived from the vendor's sources. Returns the sessions whose rows are now out of date."""
        sessions = f"(SELECT id FROM sessions WHERE {_THEIRS} AND id NOT IN {among(spared_sessions)})"
        sources = f"(SELECT id FROM sources WHERE {_THEIRS} AND id NOT IN {among(spared_sources)})"
        values = vendor, self._db.owner
        if not self._db.value(f"SELECT 1 WHERE EXISTS {sources} OR EXISTS {sessions}", *values):
            return set()
        affected = self._schema.sessions_related_to(sessions, sources, *values)
        affected.update(self._db.column(f"SELECT id FROM sessions WHERE id IN {sessions}", *values))
        derived = [table for table in self._schema.referrers if table.is_derived]
        for statement in (
            f"DELETE FROM search WHERE rowid IN (SELECT id FROM messages WHERE session IN {sessions})",
            *(f"DELETE FROM {table.name} WHERE {table.derived_from(sessions, sources)}" for table in derived),
            # Evidence is never erased. What the plugin finds again is reinstated, with its first date.
            f"UPDATE links SET withdrawn = 1 WHERE source IN {sources}",
            f"UPDATE sessions SET input_tokens = NULL, output_tokens = NULL WHERE id IN {sessions}",
            f"""UPDATE sources SET derived = 0, line = 0, line_start = 0, header = NULL, memory = '{{}}',
                damaged = 0, first_damaged = NULL, last_damaged = NULL WHERE id IN {sources}""",
        ):
            self._db.rows(statement, *values)
        return affected

    def others_behind(self) -> list[str]:
        """The other owners who have yet to adopt this one's plugins, or whose sources await deriving."""
        return self._db.column(
            """SELECT o.owner FROM plugins o JOIN plugins p ON p.vendor = o.vendor AND p.owner = ?1
            WHERE o.version <> p.version OR o.listeners <> p.listeners
            UNION SELECT owner FROM sources WHERE derived < whole AND owner <> ?1""",
            self._db.owner,
        )

    def save(self, vendor: str, adopted: Adopted) -> None:
        self._db.rows(
            """INSERT INTO plugins (owner, vendor, version, listeners) VALUES (?, ?, ?, ?) ON CONFLICT (owner, vendor)
            DO UPDATE SET version = excluded.version, listeners = excluded.listeners, failure = NULL""",
            self._db.owner,
            vendor,
            adopted.version,
            _as_json(adopted.listeners),
        )

    def add_failures(self, failures: dict[str, str]) -> None:
        """Note plugin failures that no file's note or damage would show. Each stays until its plugin changes."""
        rows = ((vendor, self._db.owner, failure) for vendor, failure in failures.items())
        self._db.each(f"UPDATE plugins SET failure = ?3 WHERE {_THEIRS}", rows)

    def failures(self) -> dict[str, str]:
        """Why each vendor's plugin failed, on any owner's lines."""
        return dict(self._db.rows("SELECT vendor, failure FROM plugins WHERE failure IS NOT NULL"))
