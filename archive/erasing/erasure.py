"""Find and delete all that the archive holds of some sessions."""

from collections.abc import Collection, Iterable

from ...model.session import NO_SOURCE
from ..database import among
from ..facts.copies import KEYED_TABLES
from ..schema import SchemaTable


class Erasure(SchemaTable):
    def below(self, sessions: Iterable[int]) -> list[int]:
        """The sessions' children, and the orchestrators' records that are merged into them."""
        these = among(sessions)
        return self._db.column(f"""SELECT id FROM sessions WHERE linked_parent IN {these}
            UNION SELECT id FROM sessions WHERE merged_into IN {these}""")

    def transcripts(self, sessions: Iterable[int]) -> list[int]:
        return self._db.column(f"SELECT id FROM sources WHERE session IN {among(sessions)} ORDER BY id")

    def describing(self, sessions: Iterable[int]) -> list[tuple[int, int]]:
        """Each source that says something of one of the sessions, paired with that session."""
        these = among(sessions)
        return self._db.rows(f"""SELECT source, session FROM traits WHERE session IN {these}
            UNION SELECT source, child FROM links WHERE child IN {these} AND source <> {NO_SOURCE}
            UNION SELECT source, record FROM identities WHERE record IN {these}
            UNION SELECT source, session FROM identities WHERE session IN {these} ORDER BY 1, 2""")

    def overflow_files(self, sessions: Iterable[int]) -> list[tuple[str, int]]:
        """The name of each attachment that one of the sessions' own messages points to, paired with the session."""
        return self._db.rows(f"""SELECT DISTINCT spill, session FROM messages
            WHERE spill IS NOT NULL AND marked + outranked = 0 AND session IN {among(sessions)}""")

    def forks(self, sessions: Iterable[int]) -> list[int]:
        """The sessions that share copied history with these, as a fork or as an origin."""
        these = among(sessions)
        return self._db.column(f"""SELECT session FROM origins WHERE origin IN {these}
            UNION SELECT origin FROM origins WHERE session IN {these} ORDER BY 1""")

    def servers(self, sessions: Iterable[int]) -> list[str]:
        return self._db.column(f"""SELECT url FROM destinations WHERE id IN
            (SELECT destination FROM deliveries WHERE started = 1 AND session IN {among(sessions)}) ORDER BY url""")

    def idle_families(self, before: int) -> list[int]:
        """The roots of the families in which no session, or orchestrator's record, has been active since then."""
        query = """SELECT coalesce(h.root, s.root) FROM sessions s LEFT JOIN sessions h ON h.id = s.merged_into
            WHERE s.owner = ? AND s.declared IS NOT NULL GROUP BY 1 HAVING max(s.active_at) < ? ORDER BY 1"""
        return self._db.column(query, self._db.owner, before)

    def forked_families(self) -> list[tuple[int, int]]:
        """The root of each fork, with the root of its origin."""
        query = """SELECT DISTINCT f.root, o.root FROM origins p JOIN sessions f ON f.id = p.session
            JOIN sessions o ON o.id = p.origin WHERE f.listed = 1 AND f.owner = ?"""
        return self._db.rows(query, self._db.owner)

    def irregular_streams(self) -> set[int]:
        """The sessions whose lines a server holds under other numbers than reading their file afresh would give."""
        query = """SELECT g.session FROM segments g JOIN sources s ON s.id = g.source
            WHERE s.owner = ? AND g.session IN (SELECT session FROM deliveries WHERE sent >= 0) GROUP BY g.session
            HAVING count(DISTINCT g.source) > 1 OR max(s.itemized) = 1 OR max(g.first_number - g.first_line) > 0"""
        return set(self._db.column(query, self._db.owner))

    def cursors(self, sources: Iterable[int]) -> list[tuple[bytes, str, int]]:
        """Each database and name from which one of the sources was read, with that source."""
        query = f"""SELECT c.path, c.name, s.id FROM cursors c JOIN sources s ON s.name = c.name AND s.owner = c.owner
            WHERE s.itemized = 1 AND s.id IN {among(sources)} AND c.owner = ?"""
        return self._db.rows(query, self._db.owner)

    def keep_keys(self, sessions: Iterable[int]) -> None:
        """Note the keys of the sessions' messages and responses, so that copies of them still count as copies."""
        for table in KEYED_TABLES:
            own = f"FROM {table} WHERE marked + outranked = 0 AND session IN {among(sessions)}"
            self._db.rows(f"INSERT INTO erased_keys SELECT key, session {own} ON CONFLICT DO NOTHING")
            self._db.rows(
                f"UPDATE {table} SET marked = 1, outranked = 0 WHERE outranked = 1 AND key IN (SELECT key {own})"
            )

    def delete(self, sessions: Collection[int], sources: Collection[int]) -> set[int]:
        """Delete the sources, and every row that refers to them or to the sessions.

        Returns the sessions whose rows are now out of date.
        """
        these, theirs, owner = among(sessions), among(sources), self._db.owner
        affected = {*sessions, *self._schema.sessions_related_to(these, theirs)}
        erased = [table for table in self._schema.referrers if table.is_erased]
        for statement in (
            # A child that outlives its parent loses the link, but must still stay home if the parent did.
            f"""INSERT INTO origins SELECT DISTINCT child, parent FROM links WHERE parent IN {these}
                AND child NOT IN {these} AND (withdrawn = 0 OR kind IN ('inferred', 'process'))
                ON CONFLICT DO NOTHING""",
            f"DELETE FROM search WHERE rowid IN (SELECT id FROM messages WHERE session IN {these})",
            *(f"DELETE FROM {table.name} WHERE {table.referring_to(these, theirs)}" for table in erased),
            f"""UPDATE launches SET title = NULL, agent = NULL
                WHERE (parent, call) IN (SELECT linked_parent, spawn_call FROM sessions WHERE id IN {these})""",
            f"UPDATE deliveries SET title = NULL WHERE session IN {these}",
            f"UPDATE uploads SET deleted = 1, path = NULL, cwd = NULL, title = NULL WHERE session IN {these}",
            f"UPDATE sessions SET input_tokens = NULL, output_tokens = NULL, machine = NULL WHERE id IN {these}",
        ):
            self._db.rows(statement)
        self._db.rows(
            f"""UPDATE cursors SET memory = '{{}}', due = NULL
            WHERE owner = ? AND name IN (SELECT name FROM sources WHERE itemized = 1 AND id IN {theirs})""",
            owner,
        )
        self._db.rows(
            f"""UPDATE files SET source = NULL, matched = 0, note = NULL, detail = NULL
            WHERE source IN {theirs} AND owner = ?""",
            owner,
        )
        freed = f"SELECT coalesce(sum(size), 0) FROM sources WHERE id IN {theirs}"
        self._db.rows(f"UPDATE users SET stored = stored - ({freed}) WHERE owner = ? AND owner <> ''", owner)
        self._db.rows(f"DELETE FROM sources WHERE id IN {theirs}")
        return affected
