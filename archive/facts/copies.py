"""Who owns a message or response that several sessions hold."""

from collections.abc import Iterable

from ..database import Table, owner_of

KEYED_TABLES = ("messages", "responses")
"""The tables whose rows have a key, by which a copy in another session is known."""
_SHARED = """SELECT key FROM {0} m
    WHERE {1} AND EXISTS (SELECT 1 FROM {0} o WHERE o.key = m.key AND o.session <> m.session)"""
# Lowest first. A child copies from above, never the reverse; then the file that began first wins.
_PRECEDENCE = "s.depth, coalesce(s.began, 0), s.foreign_start, s.name, s.scope"


class Copies(Table):
    def mark(self, session: int, source: int, before_line: int) -> None:
        """Mark as inherited the messages and responses that the source gave the session before a line."""
        for table in KEYED_TABLES:
            where = "session = ? AND first_source = ? AND first_line < ? AND marked = 0"
            self._db.rows(f"UPDATE {table} SET marked = 1 WHERE {where}", session, source, before_line)

    def shared(self, session: int) -> set[tuple[str, int]]:
        """Each table and key that the session has in common with another."""
        return {
            (table, key)
            for table in KEYED_TABLES
            for key in self._db.column(_SHARED.format(table, "session = ?"), session)
        }

    def shared_among_new(self, after_message: int, responses: Iterable[tuple[int, int]]) -> set[tuple[str, int]]:
        """The shared keys among the messages above an id, and among these responses, each a (key, session).

        Some may be of other owners, who have committed meanwhile. `decide` leaves those alone.
        """
        messages = self._db.column(_SHARED.format("messages", "id > ?"), after_message)
        others = self._db.each("SELECT key FROM responses WHERE key = ? AND session <> ? LIMIT 1", responses)
        return {("messages", key) for key in messages} | {("responses", key) for (key,) in others}

    def mark_erased(self, after_message: int, responses: Iterable[tuple[int, int]]) -> set[tuple[int, int]]:
        """Mark the new copies of erased sessions' records. Returns each session that holds one, with the erased one."""
        erased = "FROM erased_keys e WHERE e.key = {0}.key AND e.session <> {0}.session"
        update = f"UPDATE {{0}} SET marked = 1 WHERE {{1}} AND EXISTS (SELECT 1 {erased})"
        returning = f" RETURNING session, (SELECT min(e.session) {erased})"
        ours = f"id > ? AND {owner_of('messages.session')} = ?"
        return {
            *self._db.rows((update + returning).format("messages", ours), after_message, self._db.owner),
            *self._db.each((update + returning).format("responses", "key = ? AND session = ?"), responses),
        }

    def decide(self, table: str, key: int) -> list[int]:
        """Give the key to its first unmarked holder. Returns the unmarked holders, the owner first."""
        holders = self._db.column(
            f"""SELECT m.session FROM {table} m JOIN sessions s ON s.id = m.session
            WHERE m.key = ? AND m.marked = 0 AND s.owner = ? ORDER BY {_PRECEDENCE}""",
            key,
            self._db.owner,
        )
        if holders:
            update = f"""UPDATE {table} SET outranked = CASE WHEN marked = 0 AND session <> ? THEN 1 ELSE 0 END
                WHERE key = ? AND {owner_of("session")} = ?"""
            self._db.rows(update, holders[0], key, self._db.owner)
        return holders
