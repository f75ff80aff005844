"""Sessions' identities, their rows, and the traits those are folded from."""

from collections.abc import Iterable
from typing import NamedTuple

import orjson

from ..model.facts import Traits
from ..model.session import Ref, Session
from ..model.source import SourceKind
from .database import Shape, Table

SESSION = Shape(Session)

_SELECT = f"SELECT {SESSION.of('s')} FROM sessions s"
_UPDATE = f"UPDATE sessions SET {', '.join(f'{name} = ?' for name in SESSION.names[1:])}, revision = ? WHERE id = ?"


class Account(NamedTuple):
    """One source's word on a session."""

    traits: Traits
    kind: SourceKind
    name: str
    generation: int
    modified_at: int


class Sessions(Table):
    def get(self, session: int) -> Session:
        return SESSION.all(self._db.rows(f"{_SELECT} WHERE id = ?", session))[0]

    def find(self, vendor: str, ref: Ref) -> int | None:
        query = "SELECT session FROM names WHERE name = ? AND vendor = ? AND scope = ?"
        return self._db.value(query, ref.name, vendor, ref.scope)

    def find_or_create(self, vendor: str, ref: Ref) -> int:
        if session := self.find(vendor, ref):
            return session
        insert = "INSERT INTO sessions (vendor, name, scope, label, root) VALUES (?, ?, ?, ?, 0) RETURNING id"
        session = self._db.value(insert, vendor, ref.name, ref.scope, ref.name)
        self._db.rows("UPDATE sessions SET root = id WHERE id = ?", session)
        self.add_name(session, vendor, ref)
        return session

    def add_name(self, session: int, vendor: str, ref: Ref) -> None:
        insert = "INSERT INTO names (name, vendor, scope, session) VALUES (?, ?, ?, ?)"
        self._db.rows(insert, ref.name, vendor, ref.scope, session)

    def namesakes(self, name: str) -> list[Session]:
        return SESSION.all(self._db.rows(f"{_SELECT} WHERE id IN (SELECT session FROM names WHERE name = ?)", name))

    def absorb(self, session: int, unlisted: int) -> None:
        """A session known only by name turns out to be another. It has no lines or messages to move."""
        for table, column in (
            ("names", "session"),
            ("traits", "session"),
            ("links", "child"),
            ("links", "parent"),
            ("claims", "child"),
            ("origins", "origin"),
            ("identities", "session"),
        ):
            self._db.rows(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", session, unlisted)

    def save(self, session: Session, revision: int) -> None:
        self._db.rows(_UPDATE, *SESSION.values(session)[1:], revision, session.id)

    def linked_children(self, session: int) -> list[int]:
        return self._db.column("SELECT id FROM sessions WHERE linked_parent = ?", session)

    def merged_into(self, session: int) -> list[int]:
        return self._db.column("SELECT id FROM sessions WHERE merged_into = ? ORDER BY began, label", session)

    def name_folder(self, key: str, folder: str) -> list[int]:
        """Returns the sessions that know their folder by this key."""
        self._db.rows("INSERT INTO folder_names VALUES (?, ?) ON CONFLICT DO NOTHING", key, folder)
        return self._db.column("SELECT id FROM sessions WHERE folder_key = ?", key)

    def folder_named(self, key: str) -> str | None:
        return self._db.value("SELECT folder FROM folder_names WHERE key = ?", key)

    def next_revision(self) -> int:
        return self._db.value("UPDATE revision SET number = number + 1 RETURNING number")

    def revision(self) -> int:
        """Rises with every commit that changes a session."""
        return self._db.value("SELECT number FROM revision")

    def changed_since(self, revision: int) -> list[int]:
        return self._db.column("SELECT id FROM sessions WHERE revision > ?", revision)

    def traits(self, session: int, source: int) -> Traits:
        stored = self._db.value("SELECT traits FROM traits WHERE session = ? AND source = ?", session, source)
        return Traits(**orjson.loads(stored)) if stored else Traits()

    def save_traits(self, source: int, traits: Iterable[tuple[int, Traits]]) -> None:
        """The `began` column orders a session's own transcripts, and is null for any other source."""
        self._db.each(
            """INSERT INTO traits VALUES (?, ?, ?, ?)
            ON CONFLICT (session, source) DO UPDATE SET began = excluded.began, traits = excluded.traits""",
            (
                (session, source, (said.began or 0) if said.verdict else None, orjson.dumps(said).decode())
                for session, said in traits
            ),
        )

    def accounts(self, session: int) -> list[Account]:
        query = """SELECT t.traits, s.kind, s.name, s.generation, s.modified_at
            FROM traits t JOIN sources s ON s.id = t.source WHERE t.session = ?"""
        return [Account(Traits(**orjson.loads(said)), *source) for said, *source in self._db.rows(query, session)]
