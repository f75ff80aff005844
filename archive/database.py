"""What the queries need of an engine, and helpers for writing each query once.

SQL is written in what SQLite and PostgreSQL share, with `?` or `?1` for values.
docs/internals/format.md lists the traps.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence, Sized
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from ..model.errors import NewerArchiveError
from ..model.session import LOCAL

LOCK_TIMEOUT = 120.0  # Seconds. Far longer than any one batch holds the lock.
LOCK_POLL = 0.001
NO_LIMIT = 1 << 62
AFTER_ANY_TEXT = "\U0010ffff"

Row = tuple[Any, ...]
T = TypeVar("T")


class Fragment(NamedTuple):
    sql: str
    values: Sequence[Any] = ()


class Database(ABC):
    def __init__(self, path: str) -> None:
        self.path = path
        """The file, or the server's address without its password."""
        self.owner = LOCAL
        """Whose names, tokens and files the queries mean."""

    @abstractmethod
    def close(self) -> None: ...

    def check_in_place(self) -> None:  # noqa: B027
        """Raise an error if the archive's file has been moved, replaced or deleted since it was opened."""

    @abstractmethod
    def rows(self, sql: str, *values: Any) -> list[Row]:
        """Run a statement, and return its rows.

        In a transaction, the failure of a statement that returns nothing may be raised by a later one.
        """

    def row(self, sql: str, *values: Any) -> Row | None:
        rows = self.rows(sql, *values)
        return rows[0] if rows else None

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        row = self.row(sql, *values)
        return row[0] if row else None

    @abstractmethod
    def each(self, sql: str, bindings: Iterable[Sequence[Any]]) -> list[Row]:
        """Run the statement once for each set of values."""

    def insert(self, into: str, rows: Sequence[Row]) -> None:
        """Insert the rows, one after another. `into` is a table and its columns."""
        if rows:
            self.each(f"INSERT INTO {into} VALUES ({marks_for(rows[0])})", rows)

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """A block that sees the archive as of one moment. Inside a transaction, it is part of that."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """A transaction, during which nobody else writes for the owner."""

    @abstractmethod
    def tables(self) -> dict[str, list[str]]:
        """The names of the archive's tables, each with those of its columns."""

    @abstractmethod
    def unique_keys(self, table: str) -> list[list[str]]:
        """The columns of the table's primary key, and of each of its unique indexes."""

    @abstractmethod
    def key(self, text: str) -> str:
        """The text as an indexed column holds it. Applying this twice changes nothing more."""

    @abstractmethod
    def indexed(self, text: bytes) -> str | bytes:
        """The UTF-8 text as the table `search` takes it."""

    @abstractmethod
    def matching(self, phrases: Sequence[str], *, prefix: bool) -> tuple[Fragment, Fragment]:
        """The condition that a row of `search` holds every phrase, and its rank, with the best lowest.

        With `prefix`, the last word of each phrase may go on.
        """

    def fit_cache(self) -> None:  # noqa: B027
        """Size the cache for a process that is about to write much."""

    def release_memory(self) -> None:  # noqa: B027
        """Empty the cache of a process that is about to be idle."""

    def prepare_to_empty_index(self) -> None:  # noqa: B027
        """Every row of the search index is about to be deleted. An engine may do that at once, if that is quicker."""

    def tidy_index(self) -> bool:
        """Outside any transaction, merge a little of the search index. Returns False if there was nothing to merge."""
        return False

    @abstractmethod
    def integrity_problems(self) -> list[str]: ...

    @abstractmethod
    def size(self) -> int: ...

    def is_short_of_room(self) -> bool:
        """Whether one large transaction could fill the disk."""
        return False

    def give_back_room(self) -> None:  # noqa: B027
        """Outside any transaction, return to the disk whatever unused space takes no room to return."""

    def deleting_in_little_room(self, *, zeroing: bool) -> AbstractContextManager[None]:
        """Inside a transaction, leave to `scrub` what takes room: merging the index, and perhaps zeroing rows."""
        return nullcontext()

    @abstractmethod
    def scrub(self, *, compact: bool) -> None:
        """Outside any transaction, rid the files of what was deleted. `compact` also gives the space back."""

    @abstractmethod
    def copy_to(self, empty_file: str) -> None:
        """Copy the archive as of one moment, without holding up any writer."""

    def _refuse_newer(self, version: int, known: int) -> None:
        if version > known:
            raise NewerArchiveError(
                f"{self.path} was written by a newer kintail (format {version}, this one knows {known}); "
                "upgrade kintail"
            )


def owner_of(session: str) -> str:
    """SQL for the owner of the session in this column."""
    return f"(SELECT owner FROM sessions WHERE id = {session})"


def grouped(pairs: Iterable[Row]) -> dict[Any, list[Any]]:
    """The second values of the rows, in order, under their first."""
    groups: dict[Any, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def marks_for(values: Sized) -> str:
    """A `?` for each of the values, with commas between them."""
    return ", ".join("?" * len(values))


def among(ids: Iterable[int]) -> str:
    """The right side of an `IN`, for more ids than a statement can take as values."""
    return f"({', '.join(f'{number:d}' for number in ids) or -1})"


def larger(one: str, other: str) -> str:
    return f"CASE WHEN {one} > {other} THEN {one} ELSE {other} END"


def let_others_write() -> None:
    """Pause between two transactions, long enough for a waiting writer to take the lock."""
    time.sleep(3 * LOCK_POLL)


class Shape(Generic[T]):
    """The SQL fragments for a dataclass whose fields are a table's columns."""

    def __init__(self, kind: type[T]) -> None:
        self.names = [field.name for field in fields(kind)]  # pyright: ignore[reportArgumentType]
        self.columns = ", ".join(self.names)
        self.marks = marks_for(self.names)
        self.from_excluded = ", ".join(f"{name} = excluded.{name}" for name in self.names)
        self.values: Callable[[T], Row] = attrgetter(*self.names)
        self._kind: Callable[..., T] = kind

    def of(self, alias: str) -> str:
        return ", ".join(f"{alias}.{name}" for name in self.names)

    def all(self, rows: list[Row]) -> list[T]:
        return [self._kind(*row) for row in rows]

    def first(self, rows: list[Row]) -> T | None:
        return self._kind(*rows[0]) if rows else None


class Table:
    """The queries of one table, or of a few that belong together."""

    def __init__(self, database: Database) -> None:
        self._db = database
