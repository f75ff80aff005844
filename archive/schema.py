"""Which rows belong to a session or a source, read from the database's own catalogue.

Erasing, rebuilding and merging all work from this, so a new table is covered by the names of its columns:

- A row is erased with any session or source that it refers to.
- A row that refers to a source or a message was derived from it, and a rebuild drops it.
- A row that refers only to sessions was observed, and a rebuild keeps it.

Only the exceptions are listed here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .database import Database, Table

_SESSION_COLUMNS = ("session", "child", "parent", "origin", "record")
_SOURCE_COLUMNS = ("source", "first_source")

_KEPT_BY_ERASURE = frozenset((
    *("sessions", "names", "origins", "files", "uploads"),  # `Erasure` blanks what they say of the session.
    *("tombstones", "erased_sources", "erased_keys", "skips"),  # They keep it from being captured again.
    *("deliveries", "altered_lines", "deletions"),  # They tell what a server holds.
    "left_out_launches",  # They keep its later children from being uploaded.
))  # fmt: skip
_KEPT_BY_REBUILD = frozenset(("chunks", "items", "links", "segments", "upload_sources", "upload_cursors"))
_DERIVED_WITHOUT_SOURCE = frozenset(("claims", "starts"))
# A row's source is always one of its session's transcripts, so `session` alone finds it, and by an index.
_OWN_LINES = frozenset(("messages", "responses", "calls", "segments"))


@dataclass(frozen=True, slots=True)
class Referrer:
    """A table whose rows refer to sessions or sources."""

    name: str
    session_columns: Sequence[str]
    source_columns: Sequence[str]
    is_erased: bool
    """Its rows go when a session or source that they refer to is erased."""
    is_derived: bool
    """A rebuild drops its rows, and makes them again."""
    follows_merge: bool
    """When a session known only by name turns out to be another, its rows move to that one."""

    def referring_to(self, sessions: str, sources: str) -> str:
        """The condition that a row refers to one of these. Each is the right side of an `IN`."""
        tests = [f"{column} IN {sessions}" for column in self.session_columns]
        return " OR ".join(tests + [f"{column} IN {sources}" for column in self.source_columns])

    def derived_from(self, sessions: str, sources: str) -> str:
        """The condition that a row came from one of these sources, or, if it names none, from one of these sessions."""
        columns, these = (self.source_columns, sources) if self.source_columns else (self.session_columns, sessions)
        return " OR ".join(f"{column} IN {these}" for column in columns)


class Schema(Table):
    @cached_property
    def referrers(self) -> list[Referrer]:
        """Every table that refers to sessions or sources, except `sources` itself."""
        found = (describe(name, columns) for name, columns in self._db.tables().items() if name != "sources")
        return [table for table in found if table.session_columns or table.source_columns]

    def sessions_related_to(self, sessions: str, sources: str, *values: object) -> set[int]:
        """The sessions that share a row, such as a link, with one of these. Each is the right side of an `IN`."""
        found: set[int] = set()
        for table in self.referrers:
            if table.is_erased and table.session_columns and len(table.session_columns) + len(table.source_columns) > 1:
                query = f"SELECT DISTINCT {', '.join(table.session_columns)} FROM {table.name}"
                rows = self._db.rows(f"{query} WHERE {table.referring_to(sessions, sources)}", *values)
                found.update(session for row in rows for session in row if session)
        return found


class SchemaTable(Table):
    """Queries that work on whichever tables there are."""

    def __init__(self, database: Database, schema: Schema) -> None:
        super().__init__(database)
        self._schema = schema


def describe(name: str, columns: Sequence[str]) -> Referrer:
    """What the names of a table and its columns say of it."""
    own_lines, is_erased = name in _OWN_LINES, name not in _KEPT_BY_ERASURE
    has_origin = name in _DERIVED_WITHOUT_SOURCE or not {"message", *_SOURCE_COLUMNS}.isdisjoint(columns)
    return Referrer(
        name,
        ["session"] if own_lines else [column for column in columns if column in _SESSION_COLUMNS],
        [] if own_lines else [column for column in columns if column in _SOURCE_COLUMNS],
        is_erased=is_erased,
        is_derived=is_erased and has_origin and name not in _KEPT_BY_REBUILD,
        follows_merge=(is_erased and not own_lines) or name in ("names", "origins"),
    )
