"""The sessions that are kept out of the archive: erased, or never let in."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ...model.session import LOCAL, Verdict
from ..database import AFTER_ANY_TEXT, Table, among, owner_of

Reason = Literal[
    "forgotten",  # For good, and with its descendants.
    "pruned",  # Until someone in its family is at work again.
    "excluded",  # By the settings. What was captured before them is still there.
]


class Tombstone(NamedTuple):
    session: int
    reason: Reason
    family: int
    """Its root at the time."""
    declared: Verdict | None = None
    updated_at: int | None = None


class Tombstones(Table):
    def get(self, session: int) -> Tombstone | None:
        row = self._db.row("SELECT * FROM tombstones WHERE session = ?", session)
        return Tombstone(*row) if row else None

    def is_erased(self, session: int) -> bool:
        return (tombstone := self.get(session)) is not None and tombstone.reason != "excluded"

    def forgotten_among(self, sessions: Iterable[int]) -> set[int]:
        query = "SELECT session FROM tombstones WHERE session = ? AND reason = 'forgotten'"
        return {session for (session,) in self._db.each(query, ((session,) for session in sessions))}

    def starting_with(self, prefix: str) -> list[int]:
        """The sessions of any owner that were forgotten or pruned, by the start of their id."""
        query = """SELECT s.id FROM tombstones t JOIN sessions s ON s.id = t.session
            WHERE t.reason <> 'excluded' AND s.label >= ? AND s.label < ? ORDER BY s.label"""
        return self._db.column(query, self._db.key(prefix), self._db.key(prefix) + AFTER_ANY_TEXT)

    def add(self, tombstones: Iterable[Tombstone]) -> None:
        """Store the tombstones. Nothing replaces "forgotten", and "excluded" replaces nothing."""
        self._db.each(
            """INSERT INTO tombstones VALUES (?, ?, ?, ?, ?) ON CONFLICT (session) DO UPDATE
            SET reason = excluded.reason, family = excluded.family,
                declared = coalesce(excluded.declared, tombstones.declared), updated_at = excluded.updated_at
            WHERE tombstones.reason <> 'forgotten' AND excluded.reason <> 'excluded'""",
            tombstones,
        )

    def family(self, family: int) -> list[Tombstone]:
        return [Tombstone(*row) for row in self._db.rows("SELECT * FROM tombstones WHERE family = ?", family)]

    def lift_pruned(self, family: int) -> list[int]:
        """Remove the tombstones of a pruned family. Returns its members."""
        lifted = self._db.column(
            "DELETE FROM tombstones WHERE family = ? AND reason = 'pruned' RETURNING session", family
        )
        for table in ("erased_sources", "erased_keys"):
            self._db.rows(f"DELETE FROM {table} WHERE session IN {among(lifted)}")
        return lifted

    def add_source(self, vendor: str, name: str, session: int) -> None:
        insert = "INSERT INTO erased_sources VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._db.rows(insert, self._db.key(name), vendor, session)

    def of_source(self, vendor: str, name: str) -> list[int]:
        """The erased sessions that had a source of this name."""
        query = f"SELECT session FROM erased_sources WHERE name = ? AND vendor = ? AND {owner_of('session')} = ?"
        return self._db.column(query, self._db.key(name), vendor, self._db.owner)

    def erasures(self) -> int:
        """How many times the owner has erased sessions. At 0, only the settings keep anything out."""
        return self._db.value("SELECT erasures FROM screens WHERE owner = ?", self._db.owner) or 0

    def count_erasure(self) -> None:
        upsert = (
            "INSERT INTO screens VALUES (?, 1, 0, '') ON CONFLICT (owner) DO UPDATE SET erasures = screens.erasures + 1"
        )
        self._db.rows(upsert, self._db.owner)

    def awaits_scrub(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM screens WHERE scrubbed < erasures AND owner = ?", self._db.owner))

    def unscrubbed_users(self) -> list[tuple[str, int]]:
        """Each of a server's users who awaits a scrub, with their erasures."""
        return self._db.rows("SELECT owner, erasures FROM screens WHERE scrubbed < erasures AND owner <> ?", LOCAL)

    def set_scrubbed(self, erasures: int) -> None:
        self._db.rows("UPDATE screens SET scrubbed = ? WHERE owner = ?", erasures, self._db.owner)

    def awaiting_erasure(self) -> list[int]:
        """The sessions that were captured before anything showed them to descend from a forgotten one."""
        query = """SELECT s.id FROM tombstones t JOIN sessions s ON s.id = t.session
            WHERE t.reason = 'forgotten' AND s.declared IS NOT NULL AND s.owner = ?"""
        return self._db.column(query, self._db.owner)

    def exclusions(self) -> list[str]:
        """The folders and vendors that the settings kept from being captured, when the importer last read them."""
        return self._stored_exclusions().splitlines()

    def adopt_exclusions(self, exclusions: str) -> None:
        """Store the exclusions in force. If they have changed, whatever the old ones left out is decided again."""
        owner = self._db.owner
        if exclusions == self._stored_exclusions():
            return
        upsert = (
            "INSERT INTO screens VALUES (?, 0, 0, ?) ON CONFLICT (owner) DO UPDATE SET exclusions = excluded.exclusions"
        )
        self._db.rows(upsert, owner, exclusions)
        self._db.rows(f"DELETE FROM tombstones WHERE reason = 'excluded' AND {owner_of('session')} = ?", owner)
        self._db.rows("UPDATE skips SET reason = 'undecided' WHERE reason = 'excluded' AND owner = ?", owner)

    def _stored_exclusions(self) -> str:
        return self._db.value("SELECT exclusions FROM screens WHERE owner = ?", self._db.owner) or ""
