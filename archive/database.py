"""The SQLite connection: transactions, migrations, and errors in the user's terms."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import apsw

from ..model import places
from ..model.errors import ArchiveError, NewerArchiveError, UnusableArchiveError

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))

_APPLICATION_ID = int.from_bytes(b"ktal")
_LOCK_PATIENCE = 120.0  # Seconds. Far longer than any one batch holds the lock.
_LOCK_POLL = 0.001
_LEAST_ROOM = 128 << 10  # Bytes: about what one small commit takes.

Row = tuple[Any, ...]
T = TypeVar("T")


class Database:
    def __init__(self, path: Path, *, durable: bool) -> None:
        """Without `durable`, a power cut may undo the last commits, though it cannot damage the file."""
        self.path = path
        self._translating = _Translation(path)
        if not path.exists():  # Closing a descriptor on the file would drop the locks of our other connections.
            os.close(places.open_private(path, os.O_RDWR))
        self._identity = _identity(path)
        with self._translating:
            # Its annotations do not resolve before Python 3.12.
            self._connection: Any = apsw.Connection(
                os.fspath(path), flags=apsw.SQLITE_OPEN_READWRITE, statementcachesize=200
            )
        try:
            with self._translating:
                self._prepare(durable)
        except ArchiveError:
            self._connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)  # Leave it exactly as it was.
            self._connection.close()
            raise

    def close(self) -> None:
        if self._translating.met_damage:
            self._connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        self._connection.close()

    def keep_cache_small(self) -> None:
        """For a process that stays for long, and commits little at a time."""
        self.rows("PRAGMA cache_size = -2048")

    def check_in_place(self) -> None:
        """A process that stays for long must not go on writing to a file that the user has put aside."""
        if _identity(self.path) != self._identity:
            raise UnusableArchiveError(f"{self.path} was moved, replaced or deleted while it was in use")

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with self._translating:
            return self._connection.execute(sql, values).fetchall()

    def row(self, sql: str, *values: Any) -> Row | None:
        rows = self.rows(sql, *values)
        return rows[0] if rows else None

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        row = self.row(sql, *values)
        return row[0] if row else None

    def each(self, sql: str, bindings: Iterable[Sequence[Any]]) -> list[Row]:
        """Run the statement once for each set of values."""
        with self._translating:
            return self._connection.executemany(sql, bindings).fetchall()

    def reading(self) -> AbstractContextManager[None]:
        """A block that sees the archive as of one moment."""
        return self._transaction("BEGIN")

    @contextmanager
    def writing(self) -> Generator[None]:
        with self._transaction("BEGIN IMMEDIATE"):
            self._version()  # Another process may have upgraded the archive since it was opened.
            yield

    def integrity_problems(self) -> list[str]:
        problems = [problem for problem in self.column("PRAGMA integrity_check") if problem != "ok"]
        self._translating.met_damage |= bool(problems)
        return problems

    def size(self) -> int:
        return self.value("PRAGMA page_count") * self.value("PRAGMA page_size")

    @contextmanager
    def _transaction(self, begin: str) -> Generator[None]:
        self.rows(begin)
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.rows("ROLLBACK")

    def _prepare(self, durable: bool) -> None:
        self._connection.set_busy_handler(_wait_for_lock)
        with self.reading():
            version = self._version()
        self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.rows("PRAGMA fullfsync = ON; PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 16777216")
        if version < len(MIGRATIONS):
            self._enter_wal_mode()
            with self.writing():
                for number in range(self._version(), len(MIGRATIONS)):
                    self.rows(MIGRATIONS[number].read_text("utf-8"))
                self.rows(f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {len(MIGRATIONS)}")

    def _enter_wal_mode(self) -> None:
        """SQLite does not wait for this lock, and two commands may create the archive at once."""
        tries = 0
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except apsw.BusyError:
                if not _wait_for_lock(tries := tries + 1):
                    raise

    def _version(self) -> int:
        version = self.value("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise NewerArchiveError(
                f"{self.path} was written by a newer kintail (format {version}, this one knows {len(MIGRATIONS)}); "
                "upgrade kintail"
            )
        if self.value("PRAGMA application_id") != _APPLICATION_ID and self.value("SELECT 1 FROM sqlite_schema LIMIT 1"):
            raise ArchiveError(f"{self.path} is some other program's database; move it away")
        return version


class _Translation:
    """A class and not a generator, because it is entered for every statement."""

    def __init__(self, path: Path) -> None:
        self.met_damage = False
        """Then closing leaves the file exactly as it is."""
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            return
        if isinstance(error, apsw.CorruptError | apsw.NotADBError):
            self.met_damage = True
            raise UnusableArchiveError(
                f"{self._path} is damaged ({error}); restore a backup, or move it and its -wal file away"
            ) from error
        if isinstance(error, apsw.FullError):
            raise ArchiveError(_full(self._path)) from error
        if isinstance(error, apsw.BusyError):
            raise ArchiveError(f"{self._path} stays locked by another process; end it, and try again") from error
        if isinstance(error, apsw.IOError | apsw.CantOpenError | apsw.ReadOnlyError | apsw.PermissionsError):
            unusable = f"{self._path} cannot be used ({error}); check the disk, its quota and its permissions"
            raise ArchiveError(lack_of_room(self._path) or unusable) from error


def lack_of_room(path: Path) -> str | None:
    """SQLite reports some writes to a full disk as mere I/O errors."""
    with suppress(OSError):
        disk = os.statvfs(path.parent)
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < _LEAST_ROOM:
            return _full(path)
    return None


def _full(path: Path) -> str:
    return f"the disk that holds {path} is full; free some space"


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino


def _wait_for_lock(tries: int) -> bool:
    """Polls fast and evenly, so that a waiter gets in between the batches of a long import."""
    time.sleep(_LOCK_POLL)
    return tries * _LOCK_POLL < _LOCK_PATIENCE


def let_others_write() -> None:
    """Call between transactions that follow each other closely."""
    time.sleep(3 * _LOCK_POLL)


class Shape(Generic[T]):
    """The SQL fragments for a dataclass whose fields are a table's columns."""

    def __init__(self, kind: type[T]) -> None:
        self.names = [field.name for field in fields(kind)]  # pyright: ignore[reportArgumentType]
        self.columns = ", ".join(self.names)
        self.marks = ", ".join("?" * len(self.names))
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
    def __init__(self, database: Database) -> None:
        self._db = database
