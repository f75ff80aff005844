"""A server's side of the streams: what each user has uploaded, and how far."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...model.session import Visibility
from ..database import Shape, Table
from ..raw.sources import HOLDING


@dataclass(slots=True)
class Upload:
    id: int
    session_id: str
    agent_id: str
    """Empty for a root."""
    visibility: Visibility | None = None
    """Of a root and all under it. None, which is private, until a client has said."""
    started: bool = False
    stopped: bool = False
    deleted: bool = False
    mark: int = -1
    mark_hash: str | None = None
    synthetic_mark: int = -1
    machine: str | None = None
    session: int | None = None
    path: str | None = None
    cwd: str | None = None
    title: str | None = None
    born: int | None = None
    described_by: str | None = None
    described_at: int | None = None
    """The sender of the metadata that stands, and the time of the last record that it had."""
    chosen_at: int | None = None
    """When the user last shared or unshared the root."""
    received_at: int | None = None


@dataclass(frozen=True, slots=True)
class Cursor:
    """How far one sender has got with one of its sources."""

    upload: int
    sender: str
    key: int
    source: int
    position: int
    """The sender has sent all that the stored source holds before this byte."""
    mark: int
    mark_hash: str


_CURSOR = Shape(Cursor)
_CURSORS = f"SELECT {_CURSOR.columns} FROM upload_cursors WHERE upload = ? AND sender = ?"
_UPLOAD = Shape(Upload)
_SELECT = f"SELECT {_UPLOAD.columns} FROM uploads WHERE owner = ? AND session_id = ?"
_CHANGING = _UPLOAD.names[3:]
_UPDATE = f"UPDATE uploads SET {', '.join(f'{name} = ?' for name in _CHANGING)} WHERE id = ?"


class Inbox(Table):
    def find(self, session_id: str, agent_id: str) -> Upload | None:
        key = self._db.key
        return _UPLOAD.first(
            self._db.rows(f"{_SELECT} AND agent_id = ?", self._db.owner, key(session_id), key(agent_id))
        )

    def find_or_create(self, session_id: str, agent_id: str) -> Upload:
        if upload := self.find(session_id, agent_id):
            return upload
        address = self._db.key(session_id), self._db.key(agent_id)
        insert = "INSERT INTO uploads (owner, session_id, agent_id) VALUES (?, ?, ?) RETURNING id"
        return Upload(self._db.value(insert, self._db.owner, *address), *address)

    def family(self, session_id: str) -> list[Upload]:
        return _UPLOAD.all(self._db.rows(_SELECT, self._db.owner, self._db.key(session_id)))

    def of_session(self, session: int) -> list[Upload]:
        return _UPLOAD.all(self._db.rows(f"SELECT {_UPLOAD.columns} FROM uploads WHERE session = ?", session))

    def save(self, upload: Upload) -> None:
        self._db.rows(_UPDATE, *_UPLOAD.values(upload)[3:], upload.id)

    def source(self, upload: int, key: int) -> int | None:
        return self._db.value("SELECT source FROM upload_sources WHERE upload = ? AND key = ?", upload, key)

    def sources(self, upload: int) -> list[int]:
        return self._db.column("SELECT source FROM upload_sources WHERE upload = ?", upload)

    def add_source(self, upload: int, key: int, source: int) -> None:
        self._db.rows("INSERT INTO upload_sources VALUES (?, ?, ?)", upload, key, source)

    def cursor(self, upload: int, sender: str, key: int) -> Cursor | None:
        return _CURSOR.first(self._db.rows(f"{_CURSORS} AND key = ?", upload, sender, key))

    def last_cursor(self, upload: int, sender: str) -> Cursor | None:
        """The sender's cursor with the highest line number in the stream."""
        return _CURSOR.first(self._db.rows(f"{_CURSORS} ORDER BY mark DESC LIMIT 1", upload, sender))

    def save_cursor(self, cursor: Cursor) -> None:
        self._db.rows(
            f"""INSERT INTO upload_cursors ({_CURSOR.columns}) VALUES ({_CURSOR.marks})
            ON CONFLICT (upload, sender, key) DO UPDATE SET {_CURSOR.from_excluded}""",
            *_CURSOR.values(cursor),
        )

    def session_names(self) -> list[tuple[int, str, str, str]]:
        """The id, vendor, name and scope of each of the user's sessions that is not forgotten."""
        query = """SELECT id, vendor, name, scope FROM sessions
            WHERE owner = ? AND id NOT IN (SELECT session FROM tombstones WHERE reason = 'forgotten')"""
        return self._db.rows(query, self._db.owner)

    def add_deleted_hashes(self, hashes: Iterable[str]) -> None:
        insert = "INSERT INTO deleted_names VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.each(insert, ((self._db.owner, name_hash) for name_hash in hashes))

    def is_deleted_hash(self, name_hash: str) -> bool:
        query = "SELECT 1 FROM deleted_names WHERE owner = ? AND hash = ?"
        return bool(self._db.value(query, self._db.owner, name_hash))

    def is_under_private_root(self, session: int) -> bool:
        """Whether any of the streams that brought the session is not shared."""
        query = f"""SELECT 1 FROM uploads u JOIN uploads r
                ON r.owner = u.owner AND r.session_id = u.session_id AND r.agent_id = ''
            WHERE coalesce(r.visibility, '') <> 'team' AND u.id IN (SELECT id FROM uploads WHERE session = ?
                UNION SELECT upload FROM upload_sources WHERE source IN ({HOLDING})) LIMIT 1"""
        return bool(self._db.value(query, session, session))
