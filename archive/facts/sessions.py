"""Sessions' names, their rows, and the traits from which those are merged."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from ...model.facts import Traits
from ...model.session import Ref, Session, Visibility
from ...model.source import SourceKind
from ..database import Shape
from ..schema import SchemaTable

SESSION = Shape(Session)

_SELECT = f"SELECT {SESSION.of('s')} FROM sessions s"
_MERGED = [name for name in SESSION.names if name not in ("id", "owner", "visibility", "machine", "label")]
_UPDATE = f"UPDATE sessions SET {', '.join(f'{name} = ?' for name in _MERGED)}, label = ?, revision = ? WHERE id = ?"
_merged = attrgetter(*_MERGED)


class SourceFields(NamedTuple):
    """What one source says of a session, with the source's own fields."""

    traits: Traits
    kind: SourceKind
    name: str
    generation: int
    modified_at: int


class Sessions(SchemaTable):
    def get(self, session: int) -> Session:
        return SESSION.all(self._db.rows(f"{_SELECT} WHERE id = ?", session))[0]

    def find(self, vendor: str, ref: Ref) -> int | None:
        query = "SELECT session FROM names WHERE name = ? AND vendor = ? AND scope = ? AND owner = ?"
        return self._db.value(query, self._db.key(ref.name), vendor, self._db.key(ref.scope), self._db.owner)

    def find_or_create(self, vendor: str, ref: Ref) -> int:
        if session := self.find(vendor, ref):
            return session
        insert = "INSERT INTO sessions (owner, vendor, name, scope, label, root) VALUES (?, ?, ?, ?, ?, 0) RETURNING id"
        session = self._db.value(insert, self._db.owner, vendor, ref.name, ref.scope, self._db.key(ref.name))
        self._db.rows("UPDATE sessions SET root = id WHERE id = ?", session)
        self.add_name(session, vendor, ref)
        return session

    def add_name(self, session: int, vendor: str, ref: Ref) -> None:
        insert = "INSERT INTO names (name, vendor, scope, owner, session) VALUES (?, ?, ?, ?, ?)"
        self._db.rows(insert, self._db.key(ref.name), vendor, self._db.key(ref.scope), self._db.owner, session)

    def namesakes(self, name: str) -> list[Session]:
        query = f"{_SELECT} WHERE id IN (SELECT session FROM names WHERE name = ? AND owner = ?) ORDER BY id"
        return SESSION.all(self._db.rows(query, self._db.key(name), self._db.owner))

    def absorb(self, session: int, unlisted: int) -> None:
        """Move to the session every row that refers to `unlisted`, which was known only by name and is the same."""
        if session == unlisted:
            return
        for table in (table for table in self._schema.referrers if table.follows_merge):
            keys = self._db.unique_keys(table.name)
            for column in table.session_columns:
                for key in (key for key in keys if column in key):  # Of two rows that would clash, the moved one stays.
                    same = "".join(f" AND moved.{part} = {table.name}.{part}" for part in key if part != column)
                    clashes = f"EXISTS (SELECT 1 FROM {table.name} moved WHERE moved.{column} = ?2{same})"
                    self._db.rows(f"DELETE FROM {table.name} WHERE {column} = ?1 AND {clashes}", session, unlisted)
                self._db.rows(f"UPDATE {table.name} SET {column} = ? WHERE {column} = ?", session, unlisted)

    def save(self, session: Session, revision: int) -> None:
        self._db.rows(_UPDATE, *_merged(session), self._db.key(session.label), revision, session.id)

    def set_visibility(self, session: int, visibility: Visibility) -> None:
        """Set the visibility of this session alone, if it is the owner's."""
        update = "UPDATE sessions SET visibility = ?1 WHERE id = ?2 AND owner = ?3 AND visibility IS DISTINCT FROM ?1"
        self._db.rows(update, visibility, session, self._db.owner)

    def set_machine(self, session: int, machine: str | None) -> None:
        update = "UPDATE sessions SET machine = ?1 WHERE id = ?2 AND owner = ?3 AND machine IS DISTINCT FROM ?1"
        self._db.rows(update, machine, session, self._db.owner)

    def vendors(self) -> list[str]:
        """The vendors of all the owner's sessions, those that are absent or erased included."""
        return self._db.column("SELECT DISTINCT vendor FROM sessions WHERE owner = ?", self._db.owner)

    def linked_children(self, session: int) -> list[int]:
        return self._db.column("SELECT id FROM sessions WHERE linked_parent = ?", session)

    def merged_into(self, session: int) -> list[int]:
        query = "SELECT id FROM sessions WHERE merged_into = ? ORDER BY began NULLS FIRST, label"
        return self._db.column(query, session)

    def name_folder(self, key: str, folder: str) -> list[int]:
        """Note the folder that a key stands for. Returns the sessions that know their folder by this key."""
        insert = "INSERT INTO folder_names (owner, key, folder) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._db.rows(insert, self._db.owner, self._db.key(key), folder)
        return self._db.column("SELECT id FROM sessions WHERE folder_key = ? AND owner = ?", key, self._db.owner)

    def folder_named(self, key: str) -> str | None:
        query = "SELECT folder FROM folder_names WHERE owner = ? AND key = ?"
        return self._db.value(query, self._db.owner, self._db.key(key))

    def next_revision(self) -> int:
        upsert = """INSERT INTO revision (owner, number) VALUES (?, 1)
            ON CONFLICT (owner) DO UPDATE SET number = revision.number + 1"""
        self._db.rows(upsert, self._db.owner)  # RETURNING would cost SQLite more than a second statement.
        return self.revision()

    def revision(self) -> int:
        """A number that rises with every commit that changes one of the owner's sessions."""
        return self._db.value("SELECT number FROM revision WHERE owner = ?", self._db.owner) or 0

    def total_revision(self) -> int:
        """A number that rises with every commit that changes any owner's sessions."""
        return self._db.value("SELECT coalesce(sum(number), 0) FROM revision")

    def changed_since(self, revision: int) -> list[int]:
        return self._db.column("SELECT id FROM sessions WHERE revision > ? AND owner = ?", revision, self._db.owner)

    def traits(self, session: int, source: int) -> str | None:
        """What the source says of the session, as JSON."""
        return self._db.value("SELECT traits FROM traits WHERE session = ? AND source = ?", session, source)

    def traits_in(self, source: int, vendor: str) -> dict[Ref, str | None]:
        """What the source says of each session, as JSON, under the name that this vendor would give it."""
        query = "SELECT name, scope, vendor, traits FROM traits JOIN sessions ON id = session WHERE source = ?"
        rows = self._db.rows(query, source)
        return {Ref(name, scope, "" if its == vendor else its): traits for name, scope, its, traits in rows}

    def save_traits(self, source: int, traits: Iterable[tuple[int, Traits]]) -> None:
        """Store what the source says of each session. `began` orders a session's transcripts, and is otherwise null."""
        self._db.each(
            """INSERT INTO traits VALUES (?, ?, ?, ?)
            ON CONFLICT (session, source) DO UPDATE SET began = excluded.began, traits = excluded.traits""",
            (
                (session, source, (said.began or 0) if said.verdict else None, said.as_json())
                for session, said in traits
            ),
        )

    def save_stated(self, session: int, source: int, traits: Traits) -> None:
        """Store what a client states of a session. That may give a verdict, but is not one of its transcripts."""
        upsert = """INSERT INTO traits VALUES (?, ?, NULL, ?)
            ON CONFLICT (session, source) DO UPDATE SET traits = excluded.traits"""
        self._db.rows(upsert, session, source, traits.as_json())

    def fields_by_source(self, session: int) -> list[SourceFields]:
        query = """SELECT t.traits, s.kind, s.name, s.generation, s.modified_at
            FROM traits t JOIN sources s ON s.id = t.source WHERE t.session = ? ORDER BY t.source"""
        return [SourceFields(Traits.from_json(said), *source) for said, *source in self._db.rows(query, session)]
