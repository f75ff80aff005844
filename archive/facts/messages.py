"""Messages. A message's text is not stored twice: its row points into the raw lines."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import itemgetter
from typing import NamedTuple

from ...model.message import Kind, Role
from ...model.source import Position
from ..database import NO_LIMIT, Row, Table, among, marks_for, owner_of
from ..raw.sources import HOLDING


class StoredMessage(NamedTuple):
    id: int
    session: int
    position: Position
    part: int
    """Its index among the messages of its record."""
    role: Role
    kind: Kind
    at: int | None
    inherited: bool
    undone: bool


MESSAGE_COLUMNS = """m.id, m.session, m.source, m.line, m.start, m.length, m.record, m.part,
    m.role, m.kind, m.at, m.marked + m.outranked, m.undone"""
_KEY = itemgetter(0, 1)
_OVERFLOW_FILE = 11  # Its place in the rows that `add` takes.


def stored_message(row: Row) -> StoredMessage:
    return StoredMessage(
        row[0], row[1], Position(*row[2:7]), row[7], row[8], row[9], row[10], bool(row[11]), bool(row[12])
    )


class Messages(Table):
    def last_id(self) -> int:
        """The highest id so far. The owner's later messages get higher ones, whatever other owners add meanwhile."""
        return self._db.value("SELECT coalesce(max(id), 0) FROM messages")

    def add(self, rows: Sequence[Row], last_old: int) -> list[int]:
        """Store messages. Rows are (key, session, *position, part, role, kind, at, spill, marked).

        A repeat keeps the first one's id and place, and takes over its text. Returns the ids.
        """
        if not rows:
            return []
        self._db.each(
            """INSERT INTO messages (key, session, first_source, first_line,
                source, line, start, length, record, part, role, kind, at, spill, marked)
            VALUES (?1, ?2, ?3, ?4, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
            ON CONFLICT (key, session) DO UPDATE SET source = excluded.source, line = excluded.line,
                start = excluded.start, length = excluded.length, record = excluded.record, part = excluded.part,
                role = excluded.role, kind = excluded.kind, spill = excluded.spill""",
            (row if row[_OVERFLOW_FILE] is None else self._with_key(row) for row in rows),
        )
        # RETURNING would double the time that SQLite takes.
        added = self._db.rows("SELECT key, session, id FROM messages WHERE id > ? ORDER BY id", last_old)
        if list(map(_KEY, added)) == list(map(_KEY, rows)):  # None was a repeat.
            return [number for _, _, number in added]
        ids = {(key, session): number for key, session, number in added}
        query = "SELECT key, session, id FROM messages WHERE key = ? AND session = ?"
        repeated = self._db.each(query, {row[:2] for row in rows} - ids.keys())
        ids.update(((key, session), number) for key, session, number in repeated)
        return [ids[row[:2]] for row in rows]

    def set_undone(self, session: int, source: int, line: int, first: int, last: int | None, undone: bool) -> None:
        """Mark the messages from one key to another, or to the end, that stand before a line of the source.

        Another source's are marked only if that is the earlier one in which the range begins.
        """
        of_first, of_last = (f"FROM messages WHERE session = ?1 AND key = {key}" for key in ("?4", "?5"))
        self._db.rows(
            f"""UPDATE messages SET undone = ?6 WHERE session = ?1
            AND id BETWEEN (SELECT id {of_first}) AND coalesce((SELECT id {of_last}), {NO_LIMIT})
            AND CASE WHEN first_source = ?2 THEN first_line < ?3 WHEN source = ?2 THEN line < ?3
                ELSE source < ?2 AND source = (SELECT source {of_first}) END""",
            session, source, line, first, last, undone,
        )  # fmt: skip

    def undo_from(self, session: int, source_name: str, start: int) -> None:
        """Mark as undone the session's messages that stand at or after an offset in the sources of this name."""
        self._db.rows(
            """UPDATE messages SET undone = 1 WHERE session = ?1 AND undone = 0 AND start >= ?3 AND first_source IN
            (SELECT s.id FROM traits t JOIN sources s ON s.id = t.source WHERE t.session = ?1 AND s.name = ?2)""",
            session, source_name, start,
        )  # fmt: skip

    def undo_dropped(self, earlier: int, newest: int) -> None:
        """Mark as undone the messages of a file's earlier generation, but not those that its newest has said again."""
        self._db.rows(
            """UPDATE messages SET undone = 1 - undone WHERE first_source = ?1
            AND session IN (SELECT session FROM traits WHERE source = ?1)
            AND undone = CASE WHEN source = ?2 THEN 1 ELSE 0 END""",
            earlier, newest,
        )  # fmt: skip

    def set_injected(self, messages: Sequence[tuple[int, int]]) -> None:
        """Give the role `system` to these messages, each a key and a session."""
        if messages:
            self._db.each("UPDATE messages SET role = 'system' WHERE key = ? AND session = ?", messages)

    def remove_from(self, session: int, sources: list[int]) -> list[int]:
        """Delete the messages and calls that these sources gave the session. Returns the messages' ids."""
        where = f"WHERE session = ? AND source IN ({marks_for(sources)})"
        removed = self._db.column(f"DELETE FROM messages {where} RETURNING id", session, *sources)
        self._db.each("DELETE FROM calls WHERE message = ?", ((message,) for message in removed))
        return removed

    def get(self, message: int) -> StoredMessage:
        return stored_message(self._db.rows(f"SELECT {MESSAGE_COLUMNS} FROM messages m WHERE id = ?", message)[0])

    def of_session(self, session: int, after: int = 0) -> Iterator[StoredMessage]:
        """The session's messages with ids above `after`, in the conversation's order. They are read in pages."""
        newest = self.last_id()
        page = f"""SELECT {MESSAGE_COLUMNS} FROM messages m
            WHERE session = ? AND first_source = ? AND id > ? AND id <= ? ORDER BY id LIMIT 2000"""
        for source in self._db.column(HOLDING, session):
            seen = after
            while rows := self._db.rows(page, session, source, seen, newest):
                yield from map(stored_message, rows)
                seen = rows[-1][0]

    def next_speaker(self, session: int, after: int) -> Role | None:
        """The role of the session's first message after a time, leaving out what its program injects."""
        query = "SELECT role FROM messages WHERE session = ? AND at > ? AND role <> 'system' ORDER BY at, id LIMIT 1"
        return self._db.value(query, session, after)

    def first_places(self, session: int) -> dict[int, tuple[int, int]]:
        """The source and line at which each of the session's messages first stood."""
        query = "SELECT id, first_source, first_line FROM messages WHERE session = ?"
        return {message: (source, line) for message, source, line in self._db.rows(query, session)}

    def ids(self, session: int, role: Role | None = None) -> list[int]:
        """The ids of what `of_session` gives, or of those in one role."""
        query = """SELECT id FROM messages WHERE session = ? AND first_source = ? AND role = coalesce(?, role)
            ORDER BY id"""
        sources = self._db.column(HOLDING, session)
        return [message for source in sources for message in self._db.column(query, session, source, role)]

    def with_ids(self, ids: Sequence[int]) -> dict[int, StoredMessage]:
        rows = self._db.rows(f"SELECT {MESSAGE_COLUMNS} FROM messages m WHERE id IN {among(ids)}")
        return {row[0]: stored_message(row) for row in rows}

    def last_said(self, session: int) -> StoredMessage | None:
        """The last text that the agent wrote itself, and that was not undone."""
        query = f"""SELECT {MESSAGE_COLUMNS} FROM messages m WHERE session = ? AND first_source = ?
            AND role = 'assistant' AND kind = 'text' AND marked + outranked + undone = 0 ORDER BY id DESC LIMIT 1"""
        rows = (self._db.row(query, session, source) for source in reversed(self._db.column(HOLDING, session)))
        return next(map(stored_message, filter(None, rows)), None)

    def undone_count(self, session: int, last_id: int) -> int:
        query = "SELECT count(*) FROM messages WHERE session = ? AND id <= ? AND undone = 1"
        return self._db.value(query, session, last_id)

    def first_since(self, session: int, at: int) -> int | None:
        """The id of the session's earliest own message at or after a time."""
        query = "SELECT id FROM messages WHERE session = ? AND at >= ? AND marked + outranked = 0 ORDER BY at, id"
        return self._db.value(f"{query} LIMIT 1", session, at)

    def index(self, message: StoredMessage) -> int:
        """The message's place in what `of_session` gives."""
        own = self._db.value("SELECT first_source FROM messages WHERE id = ?", message.id)
        earlier = takewhile(lambda source: source != own, self._db.column(HOLDING, message.session))
        query = "SELECT count(*) FROM messages WHERE session = ? AND first_source = ? AND id < ?"
        bounds = [*((source, NO_LIMIT) for source in earlier), (own, message.id)]
        return sum(self._db.value(query, message.session, *bound) for bound in bounds)

    def spells(self, session: int, grain: int) -> list[tuple[int, int]]:
        """The times of the session's first and last own message in each `grain` of time that has any."""
        query = """SELECT min(at), max(at) FROM (SELECT at, at / ? AS slot FROM messages
            WHERE session = ? AND at IS NOT NULL AND marked + outranked = 0) AS own GROUP BY slot ORDER BY slot"""
        return self._db.rows(query, grain, session)

    def previews_of(self, name: str) -> list[StoredMessage]:
        query = f"SELECT {MESSAGE_COLUMNS} FROM messages m WHERE spill = ? AND {owner_of('m.session')} = ?"
        return list(map(stored_message, self._db.rows(query, self._db.key(name), self._db.owner)))

    def _with_key(self, row: Row) -> Row:
        return *row[:_OVERFLOW_FILE], self._db.key(row[_OVERFLOW_FILE]), *row[_OVERFLOW_FILE + 1 :]
