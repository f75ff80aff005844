"""What each destination has acknowledged."""

from collections.abc import Iterable
from typing import NamedTuple

from ...model.delivery import Delivery
from ..database import Shape, Table
from .destinations import Destinations

_DELIVERY = Shape(Delivery)


class Summary(NamedTuple):
    streams: int
    acknowledged_at: int | None
    cut: int
    placeholders: int


class Deliveries(Table):
    """A cursor for each stream at each destination."""

    def reset_all(self, destination: int) -> None:
        """Have every stream probed and started again, and every deletion repeated, as the server may lack anything."""
        self._db.rows(
            """UPDATE deliveries SET started = 0, visibility_set = 0, closed = 0, title = NULL, facts = NULL,
                chosen_at = NULL WHERE destination = ?""",
            destination,
        )
        self._db.rows("DELETE FROM deletions WHERE destination = ?", destination)
        Destinations(self._db).set_stated(destination, 0)

    def set_deleted(self, destination: int, sessions: Iterable[int], *, receipted: bool) -> None:
        """Record that the server has deleted them. Without a receipt, its restore from a backup would go unnoticed."""
        conflict = "DO UPDATE SET receipted = 1" if receipted else "DO NOTHING"
        insert = f"INSERT INTO deletions VALUES (?, ?, ?) ON CONFLICT (destination, session) {conflict}"
        self._db.each(insert, ((destination, session, receipted) for session in sessions))

    def takes_deletions(self, destination: int) -> bool:
        """Whether the server is kintail's, or has yet to say what it is."""
        query = "SELECT 1 FROM destinations WHERE id = ? AND (receipts IS NOT NULL OR answered = 0)"
        return bool(self._db.value(query, destination))

    def owed_deletions(self, destination: int, *, or_unreceipted: bool = False) -> list[tuple[int, int | None]]:
        """Each forgotten session that the server may hold, with its root if this archive sent it. Roots first."""
        if not self.takes_deletions(destination):
            return []
        return self._db.rows(
            """SELECT t.session, d.root FROM tombstones t CROSS JOIN sessions s
            LEFT JOIN deliveries d ON d.destination = ?1 AND d.session = t.session
            LEFT JOIN deletions x ON x.destination = ?1 AND x.session = t.session
            WHERE t.reason = 'forgotten' AND s.id = t.session AND s.owner = ?2 AND coalesce(x.receipted < ?3, TRUE)
            ORDER BY coalesce(d.root <> t.session, TRUE), t.session""",
            destination,
            self._db.owner,
            or_unreceipted,
        )

    def stays_private(self, destination: int, root: int) -> bool:
        query = """SELECT 1 FROM deliveries WHERE destination = ?1 AND session = ?2 AND stays_private = 1
            UNION SELECT 1 FROM destinations t JOIN sessions s ON s.id = ?2
            WHERE t.id = ?1 AND coalesce(s.began, 0) < t.private_before"""
        return bool(self._db.value(query, destination, root))

    def get(self, destination: int, session: int) -> Delivery | None:
        query = f"SELECT {_DELIVERY.columns} FROM deliveries WHERE destination = ? AND session = ?"
        return _DELIVERY.first(self._db.rows(query, destination, session))

    def save(self, destination: int, delivery: Delivery) -> None:
        self._db.rows(
            f"""INSERT INTO deliveries (destination, {_DELIVERY.columns}) VALUES (?, {_DELIVERY.marks})
            ON CONFLICT (destination, session) DO UPDATE SET {_DELIVERY.from_excluded}""",
            destination,
            *_DELIVERY.values(delivery),
        )
        if delivery.title:  # The session may have been erased while the request was on its way.
            erased = "SELECT session FROM tombstones WHERE session = ? AND reason <> 'excluded'"
            update = f"UPDATE deliveries SET title = NULL WHERE destination = ? AND session IN ({erased})"
            self._db.rows(update, destination, delivery.session)

    def children(self, destination: int, root: int) -> list[Delivery]:
        query = f"SELECT {_DELIVERY.columns} FROM deliveries WHERE destination = ? AND root = ? AND session <> root"
        return _DELIVERY.all(self._db.rows(f"{query} ORDER BY session", destination, root))

    def last_activity_under(self, destination: int, root: int) -> int | None:
        query = """SELECT max(s.active_at) FROM deliveries d JOIN sessions s ON s.id = d.session
            WHERE d.destination = ? AND d.root = ?"""
        return self._db.value(query, destination, root)

    def unsettled(self, destination: int) -> list[int]:
        """The sessions that may be owed something, whether or not they may leave. The most recently active first."""
        return self._db.column(
            """SELECT s.id FROM sessions s LEFT JOIN destinations t ON t.id = ?
            LEFT JOIN deliveries d ON d.destination = t.id AND d.session = s.id
            WHERE s.owner = ? AND CASE
                WHEN d.session IS NULL AND t.receipts IS NULL THEN s.listed = 1 AND s.last_number >= 0
                WHEN d.session IS NULL THEN s.listed = 1 OR s.parent IS NOT NULL
                WHEN d.gone = 1 THEN FALSE
                WHEN d.closed = 0 OR d.sent < s.last_number THEN TRUE
                WHEN t.receipts IS NULL THEN d.root = s.id AND s.title <> coalesce(d.title, '')
                ELSE s.revision > t.stated_revision END
            ORDER BY s.active_at DESC NULLS LAST, s.id""",
            destination,
            self._db.owner,
        )

    def set_altered(self, destination: int, session: int, first: int, lines: list[tuple[int, str, str]]) -> None:
        """Record which lines, from `first` on, go cut or as placeholders. Each is a number, a form and a hash."""
        where = "destination = ? AND session = ? AND number >= ?"
        self._db.rows(f"DELETE FROM altered_lines WHERE {where}", destination, session, first)
        self._db.each("INSERT INTO altered_lines VALUES (?, ?, ?, ?, ?)", ((destination, session, *r) for r in lines))

    def altered_hashes(self, destination: int, session: int, first: int) -> list[str]:
        query = "SELECT hash FROM altered_lines WHERE destination = ? AND session = ? AND number >= ?"
        return self._db.column(query, destination, session, first)

    def summary(self, destination: int) -> Summary:
        """The totals of what was sent. `streams` leaves out those that the server has deleted, or is to delete."""
        forgotten = "SELECT session FROM tombstones WHERE reason = 'forgotten'"
        kept = f"gone = 0 AND session NOT IN ({forgotten})" if self.takes_deletions(destination) else "gone = 0"
        totals = f"""SELECT count(*) FILTER (WHERE sent >= 0 AND {kept}), max(acknowledged_at) FROM deliveries
            WHERE destination = ?"""
        altered = """SELECT count(*) FILTER (WHERE form = 'cut'), count(*) FILTER (WHERE form = 'placeholder')
            FROM altered_lines JOIN deliveries USING (destination, session) WHERE destination = ? AND number <= sent"""
        return Summary(*self._db.rows(totals, destination)[0], *self._db.rows(altered, destination)[0])
