"""A copy, outside the archive, of the tombstones of this machine's forgotten sessions.

An archive that was restored or deleted gets them back from it, and the importer then erases those sessions again.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...model.session import LOCAL, Ref, Verdict
from ..choice_files import ChoiceFile
from ..database import Database, Table
from ..facts.sessions import Sessions
from ..uploading.streams import Streams
from .tombstones import Tombstone, Tombstones

_FORGOTTEN = """(SELECT t.session FROM tombstones t JOIN sessions o ON o.id = t.session
    WHERE t.reason = 'forgotten' AND o.owner = ?)"""


class _Name(NamedTuple):
    vendor: str
    name: str
    scope: str


@dataclass(frozen=True, slots=True)
class _Entry:
    """Ids, file names and hashes, and nothing that was said."""

    session: _Name
    family: _Name
    declared: Verdict | None
    updated_at: int | None
    names: list[_Name]
    sources: list[tuple[str, str]]
    """The vendor and the name of each."""
    keys: list[int]
    """The hashes of its records' ids, by which a fork's copy of them is known."""
    dependents: list[_Name]
    """The forks and children that outlived it. Under any limit on uploads, they stay home."""


class Forgotten(Table):
    def __init__(self, database: Database, sessions: Sessions) -> None:
        super().__init__(database)
        self.file = ChoiceFile(database, "forgotten", list[_Entry], "remove it, and it is made again from the archive")
        self._sessions = sessions
        self._tombstones = Tombstones(database)

    def apply_file(self) -> None:
        """Give the archive and the file each whatever tombstones only the other has."""
        known = {entry.session: entry for entry in self._entries()}
        if missing := [entry for entry in self.file.load() or () if known.get(entry.session) != entry]:
            for entry in missing:
                self._restore(entry)
            self._tombstones.count_erasure()
        self.file.save(self._entries())

    def _restore(self, entry: _Entry) -> None:
        session = self._id(entry.session)
        tombstone = Tombstone(session, "forgotten", self._id(entry.family), entry.declared, entry.updated_at)
        self._tombstones.add([tombstone])
        for vendor, name, scope in entry.names:
            if self._sessions.find(vendor, Ref(name, scope)) is None:
                self._sessions.add_name(session, vendor, Ref(name, scope))
        for vendor, name in entry.sources:
            self._tombstones.add_source(vendor, name, session)
        insert = "INSERT INTO erased_keys VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.each(insert, ((key, session) for key in entry.keys))
        Streams(self._db).add_origins([(self._id(dependent), session) for dependent in entry.dependents])

    def _id(self, name: _Name) -> int:
        return self._sessions.find_or_create(name.vendor, Ref(name.name, name.scope))

    def _entries(self) -> list[_Entry]:
        names = self._by_session("session", "vendor, name, scope FROM names")
        sources = self._by_session("session", "vendor, name FROM erased_sources")
        keys = self._by_session("session", "key FROM erased_keys")
        dependents = self._by_session(
            "origin", "s.vendor, s.name, s.scope FROM origins JOIN sessions s ON id = session"
        )
        rows = self._db.rows(
            f"""SELECT s.id, t.declared, t.updated_at, s.vendor, s.name, s.scope, f.vendor, f.name, f.scope
            FROM tombstones t JOIN sessions s ON s.id = t.session JOIN sessions f ON f.id = t.family
            WHERE s.id IN {_FORGOTTEN} ORDER BY s.id""",
            LOCAL,
        )
        return [
            _Entry(
                _Name(*both[:3]),
                _Name(*both[3:]),
                declared,
                updated_at,
                [_Name(*name) for name in names[session]],
                sources[session],
                [key for (key,) in keys[session]],
                [_Name(*name) for name in dependents[session]],
            )
            for session, declared, updated_at, *both in rows
        ]

    def _by_session(self, column: str, selection: str) -> defaultdict[int, list[Any]]:
        """The selected rows whose `column` holds a forgotten session."""
        grouped: defaultdict[int, list[Any]] = defaultdict(list)
        for row in sorted(self._db.rows(f"SELECT {column}, {selection} WHERE {column} IN {_FORGOTTEN}", LOCAL)):
            grouped[row[0]].append(row[1:])
        return grouped
