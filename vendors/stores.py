"""What a plugin sees of a vendor's database, and what it makes of it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

from .records import Record


class Item(NamedTuple):
    """A database's row, or a piece of a document. It is archived whenever it has changed."""

    table: str
    key: str
    """Unique within its table and source."""
    row: Record
    """Archived as JSON, with any bytes in hexadecimal. Leave out all that may hold a credential."""
    at: int | None = None
    """When it last changed."""
    final: bool = True
    compare_by: object = None
    """Compared in place of `row`, where that holds a heartbeat."""


class UnknownSchemaError(Exception):
    """The message says what is missing."""


class DamagedError(Exception):
    """A query met a damaged page. Other queries may still work."""


class Store(Protocol):
    """Read-only, and limited to `Plugin.tables`. Each query is a transaction of its own."""

    path: str
    """Where the file is, with symlinks resolved."""

    def columns(self, table: str) -> list[str]:
        """The allowed columns that this database has. Empty if it lacks the table."""
        ...

    def query(self, sql: str, *values: object) -> list[Record]: ...

    def select(self, table: str, where: str, *values: object, order: str = "rowid") -> Iterator[Record]:
        """Whole rows, as far as they are allowed, and never many at once. A missing table gives no rows."""
        ...


def require(store: Store, needed: Mapping[str, Iterable[str]]) -> None:
    """Raises unless each of the tables has each of its columns."""
    for name, columns in needed.items():
        if not (present := store.columns(name)):
            raise UnknownSchemaError(f"no table {name}")
        if missing := [column for column in columns if column not in present]:
            raise UnknownSchemaError(f"no column {name}.{missing[0]}")
