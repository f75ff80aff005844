"""The servers that this archive uploads to, and what it knows of each."""

from collections.abc import Iterable

import orjson

from ..model import clock
from ..model.delivery import Destination, Scope
from .database import Table


class Destinations(Table):
    def connected(self) -> Destination | None:
        row = self._db.row(
            "SELECT id, url, scope, visibility, paused, connected_at FROM destinations WHERE connected = 1"
        )
        if row is None:
            return None
        scope = orjson.loads(row[2])
        limits = Scope(tuple(scope["include"]), tuple(scope["exclude"]), scope["since"])
        return Destination(row[0], row[1], limits, row[3], bool(row[4]), row[5])

    def id_of(self, url: str) -> int | None:
        return self._db.value("SELECT id FROM destinations WHERE url = ?", url)

    def connect(self, url: str, scope: Scope, visibility: str) -> None:
        """Replaces any other destination. A URL that was connected before keeps its cursors, and a pause holds."""
        before = self.connected()
        self.disconnect()
        if visibility == "private":  # A shared session that grows is made private first. Never the other way round.
            shared = "SELECT id FROM destinations WHERE url = ? AND visibility <> 'private'"
            self._db.rows(f"UPDATE deliveries SET visibility_set = 0 WHERE destination IN ({shared})", url)
        else:  # What went as private must not come back shared, should the server lose it.
            private = "SELECT id FROM destinations WHERE url = ? AND visibility = 'private'"
            self._db.rows(f"UPDATE deliveries SET stays_private = 1 WHERE destination IN ({private})", url)
        self._db.rows(
            """INSERT INTO destinations (url, connected, scope, visibility, paused, connected_at)
            VALUES (?, 1, ?, ?, ?, ?)
            ON CONFLICT (url) DO UPDATE SET connected = 1, scope = excluded.scope, visibility = excluded.visibility,
                paused = excluded.paused, connected_at = excluded.connected_at, error = NULL, error_at = NULL,
                stated_revision = 0""",
            url,
            orjson.dumps(scope).decode(),
            visibility,
            bool(before and before.paused),
            clock.now(),
        )

    def disconnect(self) -> None:
        self._db.rows("UPDATE destinations SET connected = 0, paused = 0")

    def set_paused(self, destination: int, paused: bool) -> None:
        self._db.rows("UPDATE destinations SET paused = ? WHERE id = ?", paused, destination)

    def set_error(self, destination: int, error: str | None) -> None:
        at = clock.now() if error else None
        self._db.rows("UPDATE destinations SET error = ?, error_at = ? WHERE id = ?", error, at, destination)

    def error(self, destination: int) -> tuple[str | None, int | None]:
        return self._db.rows("SELECT error, error_at FROM destinations WHERE id = ?", destination)[0]

    def set_vendors(self, destination: int, vendors: Iterable[str]) -> None:
        announced = orjson.dumps(sorted(vendors)).decode()
        self._db.rows("UPDATE destinations SET vendors = ? WHERE id = ?", announced, destination)

    def vendors(self, destination: int) -> frozenset[str]:
        """Those beyond the wire's own that the server said it takes, when it was last asked."""
        return frozenset(
            orjson.loads(self._db.value("SELECT vendors FROM destinations WHERE id = ?", destination) or "[]")
        )

    def receipts(self, destination: int) -> str | None:
        """None unless the server is kintail's."""
        return self._db.value("SELECT receipts FROM destinations WHERE id = ?", destination)

    def set_receipts(self, destination: int, receipts: str | None) -> None:
        self._db.rows("UPDATE destinations SET receipts = ? WHERE id = ?", receipts, destination)

    def set_stated(self, destination: int, revision: int) -> None:
        """The server has the facts of all that had changed by this revision."""
        self._db.rows("UPDATE destinations SET stated_revision = ? WHERE id = ?", revision, destination)
