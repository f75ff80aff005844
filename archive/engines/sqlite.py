"""The SQLite connection: transactions, migrations, and errors in the user's terms."""

import os
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from ...model import places
from ...model.errors import ArchiveError, UnusableArchiveError
from ..database import LOCK_PATIENCE, LOCK_POLL, Database, Fragment, Row, grouped

MIGRATIONS = sorted((Path(__file__).parents[1] / "migrations/sqlite").glob("*.sql"))

_APPLICATION_ID = int.from_bytes(b"ktal")
_LEAST_CACHE, _MOST_CACHE = 8 << 10, 32 << 10  # KiB.
_CACHE_SHARE = 20  # The indexes of hashes, which are written all over, are about a thirtieth of an archive.
_CHECKPOINT_TRIES = 4
_MERGE_STEP = 128  # Pages of the index.
_BRIEF_WAIT = 200  # Milliseconds.
_LEAST_ROOM = 128 << 10  # Bytes: about what one small commit takes.


class SQLite(Database):
    """Writers take turns, whoever they write for."""

    def __init__(self, path: Path, *, durable: bool) -> None:
        """Without `durable`, a power cut may undo the last commits, though it cannot damage the file."""
        super().__init__(os.fspath(path))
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

    def check_in_place(self) -> None:
        if _identity(Path(self.path)) != self._identity:
            raise UnusableArchiveError(f"{self.path} was moved, replaced or deleted while it was in use")

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with self._translating:
            return self._connection.execute(sql, values).fetchall()

    def each(self, sql: str, bindings: Iterable[Sequence[Any]]) -> list[Row]:
        with self._translating:
            return self._connection.executemany(sql, bindings).fetchall()

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN")

    @contextmanager
    def writing(self) -> Generator[None]:
        with self._transaction("BEGIN IMMEDIATE"):
            self._version()  # Another process may have upgraded the archive since it was opened.
            yield

    def tables(self) -> dict[str, list[str]]:
        query = """SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid"""
        return grouped(self.rows(query))

    def unique_keys(self, table: str) -> list[list[str]]:
        query = """SELECT '', name FROM pragma_table_info(?1) WHERE pk
            UNION ALL SELECT i.name, c.name FROM pragma_index_list(?1) i, pragma_index_info(i.name) c
            WHERE i."unique" AND i.origin <> 'pk'"""
        return list(grouped(self.rows(query, table)).values())

    def key(self, text: str) -> str:
        return text

    def indexed(self, text: str) -> str:
        return text

    def matching(self, phrases: Sequence[str]) -> tuple[Fragment, Fragment]:
        quoted = " ".join('"' + phrase.replace('"', '""').replace("\0", " ") + '"' for phrase in phrases)
        return Fragment("search MATCH ?", [quoted]), Fragment("search.rank")

    def fit_cache(self) -> None:
        self.rows(f"PRAGMA cache_size = -{min(max(self.size() // _CACHE_SHARE >> 10, _LEAST_CACHE), _MOST_CACHE)}")

    def release_memory(self) -> None:
        self._connection.release_memory()

    def tidy_index(self) -> bool:
        return self._merge(_MERGE_STEP)

    def integrity_problems(self) -> list[str]:
        problems = [problem for problem in self.column("PRAGMA integrity_check") if problem != "ok"]
        self._translating.met_damage |= bool(problems)
        return problems

    def size(self) -> int:
        return self.value("PRAGMA page_count") * self.value("PRAGMA page_size")

    def scrub(self, *, compact: bool) -> None:
        """`secure_delete` has overwritten the rows. That leaves the index, the log, and what format 1 left behind."""
        with self.writing():
            self.rows("INSERT INTO search (search) VALUES ('optimize')")  # Deleted words stay until a merge.
        if compact or self.value("SELECT 1 FROM unzeroed"):
            self.rows("VACUUM")
            with self.writing():
                self.rows("DELETE FROM unzeroed")
        tries = 0
        while self.value("PRAGMA wal_checkpoint(TRUNCATE)"):  # It does not wait for another checkpoint by itself.
            if (tries := tries + 1) > _CHECKPOINT_TRIES:
                raise ArchiveError(f"{self.path} stays in use by another process; end it, and try again")
            time.sleep(tries)

    def rewrite_index(self) -> Iterator[None]:
        """Rids the index of deleted words, in short transactions. It yields between them."""
        # A merge that is underway has already copied some, so it ends first. A negative size begins one of everything.
        for pages in (_MERGE_STEP, -_MERGE_STEP):
            while self._merge(pages):
                pages = _MERGE_STEP
                yield

    def empty_log_if_idle(self) -> bool:
        """Writers wait while it waits for readers, so it soon gives up."""
        self.rows("PRAGMA wal_checkpoint(PASSIVE)")
        self._connection.set_busy_timeout(_BRIEF_WAIT)
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self._connection.set_busy_handler(_wait_for_lock)

    def _merge(self, pages: int) -> bool:
        """Whether there was anything to merge."""
        with self.writing():
            before = self._connection.total_changes()
            self.rows("INSERT INTO search (search, rank) VALUES ('merge', ?)", pages)
            return self._connection.total_changes() - before > 1

    def copy_to(self, empty_file: str) -> None:
        try:
            self._connection.execute("VACUUM INTO ?", (empty_file,))
        except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
            raise ArchiveError(f"the copy cannot be written ({error}); check its disk") from error
        except apsw.Error:
            with self._translating:
                raise
        copy: Any = apsw.Connection(empty_file)
        with closing(copy):
            copy.pragma("journal_mode", "WAL")  # So that it can take the archive's place as it is.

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
        self.rows(f"PRAGMA fullfsync = ON; PRAGMA cache_size = -{_LEAST_CACHE}; PRAGMA journal_size_limit = 16777216")
        self.rows("PRAGMA secure_delete = ON")  # Always, or erasing a session would mean rewriting the whole file.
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
        self._refuse_newer(version, len(MIGRATIONS))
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
    time.sleep(LOCK_POLL)
    return tries * LOCK_POLL < LOCK_PATIENCE
