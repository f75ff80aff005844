"""The user's choice of server, and what the archive knows of each server that it has uploaded to.

The choice is kept in a file outside the archive, so that going back to a backup does not undo it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import orjson

from ...model import clock
from ...model.delivery import Connection, Destination, Scope
from ...model.errors import ArchiveError
from ..choice_files import ChoiceFile
from ..database import Database, Table


@dataclass(frozen=True, slots=True)
class _Choices:
    connection: Connection | None
    private_until: dict[str, int] = field(default_factory=dict[str, int])
    """For each server, when uploads to it last stopped being private."""


class Destinations(Table):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.file = ChoiceFile(database, "connection", _Choices, "remove it, and `kintail connect` again")
        self.blocked_by: str | None = None
        """Why the user's choices could not be applied to the archive. Nothing may be uploaded until they are."""

    def connected(self) -> Destination | None:
        chosen = self._choices().connection
        if chosen is None:
            return None
        if self.blocked_by:
            raise ArchiveError(f"nothing is uploaded, because {self.blocked_by}")
        if (number := self._id_under(chosen)) is None:  # Another process is in the middle of connecting.
            return None
        return Destination(number, chosen.url, chosen.scope, chosen.visibility, chosen.paused, chosen.connected_at)

    def id_of(self, url: str) -> int | None:
        return self._db.value("SELECT id FROM destinations WHERE url = ?", url)

    def connect(self, url: str, scope: Scope, visibility: str) -> None:
        """Connect, in place of any other server. A URL that was used before keeps its cursors, and a pause holds."""
        before = self._choices().connection
        connection = Connection(url, scope, visibility, bool(before and before.paused), clock.now())
        self._begin(connection)
        self._choose(connection)

    def disconnect(self) -> str | None:
        """End the connection, and return the URL that was connected."""
        before = self._choices().connection
        self._choose(None)
        return before and before.url

    def set_paused(self, paused: bool) -> None:
        choices = self._choices()
        self.file.save(replace(choices, connection=choices.connection and replace(choices.connection, paused=paused)))

    def apply_file(self) -> None:
        """Bring the archive into line with the file, which is made from the archive if there is none yet."""
        choices = self._choices()
        if (connection := choices.connection) and self._id_under(connection) is None:
            self._begin(connection)
            # The archive has missed a connection, and so does not know which sessions went as private meanwhile.
            until = choices.private_until.get(connection.url, 0)
            self._db.rows("UPDATE destinations SET private_before = ? WHERE url = ?", until, connection.url)
        self.file.save(choices)
        self._db.rows("UPDATE destinations SET connected = 0, paused = 0, scope = '{}'")

    def _choices(self) -> _Choices:
        return self.file.load() or self._of_older_format()

    def _of_older_format(self) -> _Choices:
        """The choices as a released archive holds them. Until format 4, they had no file of their own."""
        once_private = self._db.column(
            """SELECT url FROM destinations WHERE (visibility = 'private' AND connected = 0)
            OR id IN (SELECT destination FROM deliveries WHERE stays_private = 1)"""
        )
        private_until = dict.fromkeys(once_private, clock.now())
        query = (
            "SELECT url, scope, visibility, paused, connected_at, vendors_read FROM destinations WHERE connected = 1"
        )
        if (row := self._db.row(query)) is None:
            return _Choices(None, private_until)
        url, limits, visibility, paused, connected_at, vendors = row
        limits, vendors = orjson.loads(limits), sorted(orjson.loads(vendors or "[]"))
        scope = Scope(tuple(limits["include"]), tuple(limits["exclude"]), limits["since"], tuple(vendors))
        return _Choices(Connection(url, scope, visibility, bool(paused), connected_at), private_until)

    def _choose(self, connection: Connection | None) -> None:
        choices = self._choices()
        before = choices.connection
        ended = {before.url: clock.now()} if before and before.visibility == "private" else {}
        self.file.save(_Choices(connection, choices.private_until | ended))

    def _id_under(self, connection: Connection) -> int | None:
        query = "SELECT id FROM destinations WHERE url = ? AND connected_at = ?"
        return self._db.value(query, connection.url, connection.connected_at)

    def _begin(self, connection: Connection) -> None:
        """Prepare the server's row and its deliveries for a new connection."""
        url, visibility = connection.url, connection.visibility
        if visibility == "private":  # A shared session that grows is made private first. Never the other way round.
            shared = "SELECT id FROM destinations WHERE url = ? AND visibility <> 'private'"
            self._db.rows(f"UPDATE deliveries SET visibility_set = 0 WHERE destination IN ({shared})", url)
        else:  # What went as private must not come back shared, should the server lose it.
            private = "SELECT id FROM destinations WHERE url = ? AND visibility = 'private'"
            self._db.rows(f"UPDATE deliveries SET stays_private = 1 WHERE destination IN ({private})", url)
        self._db.rows(
            """INSERT INTO destinations (url, connected, scope, visibility, connected_at) VALUES (?, 0, '{}', ?, ?)
            ON CONFLICT (url) DO UPDATE SET visibility = excluded.visibility, connected_at = excluded.connected_at,
                error = NULL, error_at = NULL, stated_revision = 0""",
            url,
            visibility,
            connection.connected_at,
        )

    def set_error(self, destination: int, error: str | None) -> None:
        at = clock.now() if error else None
        self._db.rows("UPDATE destinations SET error = ?, error_at = ? WHERE id = ?", error, at, destination)

    def error(self, destination: int) -> tuple[str | None, int | None]:
        return self._db.rows("SELECT error, error_at FROM destinations WHERE id = ?", destination)[0]

    def set_vendors(self, destination: int, vendors: Iterable[str]) -> None:
        announced = orjson.dumps(sorted(vendors)).decode()
        self._db.rows("UPDATE destinations SET vendors = ?, answered = 1 WHERE id = ?", announced, destination)

    def vendors(self, destination: int) -> frozenset[str]:
        """The vendors beyond the wire's own that the server said it takes, when it was last asked."""
        return frozenset(
            orjson.loads(self._db.value("SELECT vendors FROM destinations WHERE id = ?", destination) or "[]")
        )

    def receipts(self, destination: int) -> str | None:
        """This client's id and receipts, as their header. None unless the server is kintail's."""
        return self._db.value("SELECT receipts FROM destinations WHERE id = ?", destination)

    def set_receipts(self, destination: int, receipts: str | None) -> None:
        self._db.rows("UPDATE destinations SET receipts = ? WHERE id = ?", receipts, destination)

    def set_stated(self, destination: int, revision: int) -> None:
        """Record that the server has the metadata of all that had changed by this revision."""
        self._db.rows("UPDATE destinations SET stated_revision = ? WHERE id = ?", revision, destination)
