"""The sources: one row for each generation of each file."""

from collections.abc import Container, Mapping

from ...model.source import Source, SourceKind
from ..database import Shape, Table

HOLDING = "SELECT source FROM traits WHERE session = ? AND began IS NOT NULL ORDER BY began, source"

_SOURCE = Shape(Source)
_SELECT = f"SELECT {_SOURCE.of('s')} FROM sources s"
_PROGRESS = _SOURCE.names[_SOURCE.names.index("modified_at") :]
_UPDATE = f"UPDATE sources SET {', '.join(f'{name} = ?' for name in _PROGRESS)} WHERE id = ?"


class Sources(Table):
    def create(
        self, vendor: str, name: str, kind: SourceKind, root: str, path: str, head: int | None, itemized: bool = False
    ) -> Source:
        owner, name = self._db.owner, self._db.key(name)
        latest = "SELECT coalesce(max(generation), 0) FROM sources WHERE name = ? AND vendor = ? AND owner = ?"
        row = (owner, vendor, name, 1 + self._db.value(latest, name, vendor, owner), kind, root, path, head, itemized)
        insert = "INSERT INTO sources (owner, vendor, name, generation, kind, root, path, head, itemized, modified_at)"
        return Source(self._db.value(f"{insert} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0) RETURNING id", *row), *row, 0)

    def save(self, source: Source) -> None:
        self._db.rows(_UPDATE, *_SOURCE.values(source)[-len(_PROGRESS) :], source.id)

    def get(self, source: int) -> Source:
        return _SOURCE.all(self._db.rows(f"{_SELECT} WHERE id = ?", source))[0]

    def named(self, vendor: str, name: str, head: int | None = None) -> list[int]:
        """The generations of a file, newest first. With a head, only those that may begin that way."""
        query = """SELECT id FROM sources WHERE name = ?1 AND vendor = ?2 AND owner = ?3 AND coalesce(head = ?4, TRUE)
            AND itemized = 0 ORDER BY generation DESC"""
        return self._db.column(query, self._db.key(name), vendor, self._db.owner, head)

    def earlier_forms(self, source: Source) -> list[int]:
        """The generations that the same file had before this one, with the same first line. Oldest first."""
        query = """SELECT id FROM sources WHERE name = ? AND vendor = ? AND owner = ? AND root = ? AND path = ?
            AND head = ? AND generation < ? ORDER BY generation"""
        place = source.name, source.vendor, source.owner, source.root, source.path
        return self._db.column(query, *place, source.head, source.generation) if source.generation > 1 else []

    def itemized(self, vendor: str, name: str) -> Source | None:
        """The source of this name that was made from rows or items. Such a source has one generation."""
        query = f"{_SELECT} WHERE name = ? AND vendor = ? AND owner = ? AND itemized = 1"
        return _SOURCE.first(self._db.rows(query, self._db.key(name), vendor, self._db.owner))

    def holding(self, session: int) -> list[Source]:
        """The transcripts with the session's own records, in the order they were begun."""
        return list(map(self.get, self.ids_holding(session)))

    def ids_holding(self, session: int) -> list[int]:
        return self._db.column(HOLDING, session)

    def held_in(self, source: int) -> list[int]:
        """The sessions that have their own records in the source."""
        return self._db.column("SELECT session FROM traits WHERE source = ? AND began IS NOT NULL", source)

    def find(self, source: int) -> Source | None:
        """The source, or None if it has been erased."""
        return _SOURCE.first(self._db.rows(f"{_SELECT} WHERE id = ? AND owner = ?", source, self._db.owner))

    def count_unknown(self, source: int, counts: Mapping[tuple[str, str], int]) -> None:
        """Add to the counts of records that the plugin does not know, by their type and the program's release."""
        key = self._db.key
        self._db.each(
            """INSERT INTO unknown_records VALUES (?, ?, ?, ?)
            ON CONFLICT (source, type, release) DO UPDATE SET count = unknown_records.count + excluded.count""",
            ((source, key(kind), key(release), count) for (kind, release), count in counts.items()),
        )

    def unknown_records(self) -> list[tuple[str, str, str, int]]:
        """The vendor, type, release and count of the records that no plugin knows, the most frequent first."""
        return self._db.rows("""SELECT s.vendor, u.type, u.release, sum(u.count) FROM unknown_records u
            JOIN sources s ON s.id = u.source GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3""")

    def sessionless(self, vendor: str) -> list[tuple[int, str, str]]:
        """The id, name and path of each source that is not a transcript, or has no verdict."""
        query = "SELECT id, name, path FROM sources WHERE session IS NULL AND vendor = ? AND owner = ?"
        return self._db.rows(query, vendor, self._db.owner)

    def ids(self) -> list[int]:
        return self._db.column("SELECT id FROM sources ORDER BY id")

    def owners(self) -> list[str]:
        return self._db.column("SELECT DISTINCT owner FROM sources ORDER BY owner")

    def bytes_to_derive(self, outdated: Container[str], installed: Container[str]) -> int:
        """How much awaits an installed plugin, if the outdated vendors' sources are all derived again."""
        pending = "SELECT vendor, sum(whole - derived) FROM sources WHERE derived < whole AND owner = ? GROUP BY vendor"
        sizes = dict(self._db.rows(pending, self._db.owner))
        if outdated:
            totals = self._db.rows("SELECT vendor, sum(whole) FROM sources GROUP BY vendor")
            sizes.update((vendor, size) for vendor, size in totals if vendor in outdated)
        return sum(size for vendor, size in sizes.items() if vendor in installed)

    def underived(self) -> list[int]:
        """The sources whose bytes are archived but not yet interpreted."""
        return self._db.column("SELECT id FROM sources WHERE derived < whole AND owner = ? ORDER BY id", self._db.owner)

    def rebuilding(self, vendors: Container[str]) -> set[str]:
        """The given vendors that have lines which were interpreted before, and await a newer plugin."""
        query = (
            "SELECT 1 FROM sources WHERE derived < whole AND derived < numbered AND vendor = ? AND owner = ? LIMIT 1"
        )
        adopted = "SELECT vendor FROM plugins WHERE owner = ? AND EXISTS (SELECT 1 FROM sources WHERE derived < whole)"
        known = self._db.column(adopted, self._db.owner)
        return {vendor for vendor in known if vendor in vendors and self._db.value(query, vendor, self._db.owner)}

    def troubled(self) -> list[Source]:
        """The sources with damaged lines, or with no verdict."""
        query = f"{_SELECT} WHERE damaged > 0 OR (kind = 'transcript' AND session IS NULL) ORDER BY root, path, id"
        return _SOURCE.all(self._db.rows(query))

    def transcripts_by_root(self) -> dict[str, int]:
        query = """SELECT root, count(DISTINCT CASE WHEN itemized = 1 THEN name ELSE path END) FROM sources
            WHERE kind = 'transcript' AND owner = ? GROUP BY root"""
        return dict(self._db.rows(query, self._db.owner))

    def vendors(self) -> list[str]:
        return self._db.column("SELECT DISTINCT vendor FROM sources")

    def last_written_at(self) -> int | None:
        return self._db.value("SELECT max(modified_at) FROM sources")

    def totals(self) -> tuple[int, int]:
        """The number of sources, and their bytes."""
        return self._db.rows("SELECT count(*), coalesce(sum(size), 0) FROM sources")[0]
