"""The SQLite connection: transactions, migrations, and errors in the user's terms."""

import os
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import apsw

from ...model import places
from ...model.errors import ArchiveError, DiskFullError, UnusableArchiveError
from ..database import LOCK_POLL, LOCK_TIMEOUT, NO_LIMIT, Database, Fragment, Row, grouped

MIGRATIONS = sorted((Path(__file__).parents[1] / "migrations/sqlite").glob("*.sql"))

TABLES = """SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid"""

_CANNOT_WRITE = (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError, apsw.PermissionsError)
_APPLICATION_ID = int.from_bytes(b"ktal")
_LEAST_CACHE, _MOST_CACHE = 8 << 10, 32 << 10  # KiB.
_CACHE_SHARE = 20  # The indexes of hashes, which are written all over, are about a thirtieth of an archive.
_CHECKPOINT_TRIES = 4
_MERGE_STEP = 128  # Pages of the index.
_VACUUM_STEP = 8192  # Pages.
_PAGES_WRITTEN_FOR_ONE_MOVED = 6  # Its old and new places, their parents, and the pointers to them.
_BRIEF_WAIT = 200  # Milliseconds.
_LEAST_ROOM = 128 << 10  # Bytes: about what one small commit takes.


class SQLite(Database):
    """Writers take turns, whoever they write for."""

    def __init__(self, path: Path, *, durable: bool, only_reads: bool = False) -> None:
        """Without `durable`, a power cut may undo the last commits, though it cannot damage the file."""
        super().__init__(os.fspath(path))
        self.errors = ErrorTranslator(path)
        if not path.exists():  # Closing a descriptor on the file would drop the locks of our other connections.
            os.close(places.open_private(path, os.O_RDWR))
        self._identity = _identity(path)
        try:
            self._connect(path.absolute().as_uri(), durable)
        except ArchiveError as error:
            if not (only_reads and isinstance(error.__cause__, _CANNOT_WRITE)):
                raise
            try:  # Readers share an index of the log, in a file that needs room. This keeps it in memory instead.
                self._connect(f"{path.absolute().as_uri()}?readonly_shm=1", durable)
            except ArchiveError:
                raise error from None

    def _connect(self, uri: str, durable: bool) -> None:
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
        with self.errors:
            # Its annotations do not resolve before Python 3.12.
            self.connection: Any = apsw.Connection(uri, flags=flags, statementcachesize=200)
        try:
            with self.errors:
                self._prepare(durable)
        except ArchiveError:
            self.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)  # Leave it exactly as it was.
            self.connection.close()
            raise

    def close(self) -> None:
        if self.errors.met_damage:
            self.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        self.connection.close()

    def check_in_place(self) -> None:
        if _identity(Path(self.path)) != self._identity:
            raise UnusableArchiveError(f"{self.path} was moved, replaced or deleted while it was in use")

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with self.errors:
            return self.connection.execute(sql, values).fetchall()

    def each(self, sql: str, bindings: Iterable[Sequence[Any]]) -> list[Row]:
        if not (bindings := list(bindings)):
            return []
        with self.errors:
            return self.connection.executemany(sql, bindings).fetchall()

    def reading(self) -> AbstractContextManager[None]:
        return nullcontext() if self.connection.in_transaction else self._transaction("BEGIN")

    @contextmanager
    def writing(self) -> Generator[None]:
        with self._transaction("BEGIN IMMEDIATE"):
            self._version()  # Another process may have upgraded the archive since it was opened.
            yield

    def tables(self) -> dict[str, list[str]]:
        return grouped(self.rows(TABLES))

    def unique_keys(self, table: str) -> list[list[str]]:
        query = """SELECT '', name FROM pragma_table_info(?1) WHERE pk
            UNION ALL SELECT i.name, c.name FROM pragma_index_list(?1) i, pragma_index_info(i.name) c
            WHERE i."unique" AND i.origin <> 'pk'"""
        return list(grouped(self.rows(query, table)).values())

    def key(self, text: str) -> str:
        return text

    def indexed(self, text: bytes) -> bytes:
        return text

    def matching(self, phrases: Sequence[str], *, prefix: bool) -> tuple[Fragment, Fragment]:
        end = '"*' if prefix else '"'
        quoted = " ".join('"' + phrase.replace('"', '""').replace("\0", " ") + end for phrase in phrases)
        return Fragment("search MATCH ?", [quoted]), Fragment("search.rank")

    def fit_cache(self) -> None:
        self.rows(f"PRAGMA cache_size = -{min(max(self.size() // _CACHE_SHARE >> 10, _LEAST_CACHE), _MOST_CACHE)}")

    def release_memory(self) -> None:
        self.connection.release_memory()

    def prepare_to_empty_index(self) -> None:
        self.rows("INSERT INTO search (search) VALUES ('delete-all')")

    def tidy_index(self) -> bool:
        return self._merge(_MERGE_STEP)

    def integrity_problems(self) -> list[str]:
        problems = [problem for problem in self.column("PRAGMA integrity_check") if problem != "ok"]
        self.errors.met_damage |= bool(problems)
        return problems

    def size(self) -> int:
        return self.value("PRAGMA page_count") * self.value("PRAGMA page_size")

    def is_short_of_room(self) -> bool:
        return _room(Path(self.path)) < 2 * self.size()  # The log may come to hold a copy of every page.

    def give_back_room(self) -> None:
        self.empty_log_if_idle()
        with suppress(DiskFullError):  # The pages stay free within the file, and the next call may do better.
            while self.value("PRAGMA auto_vacuum") and self.value("PRAGMA freelist_count"):
                with self.writing():
                    self.rows(f"PRAGMA incremental_vacuum({self._pages_that_fit(_VACUUM_STEP)})")
                self.empty_log_if_idle()

    @contextmanager
    def deleting_in_little_room(self, *, zeroing: bool) -> Generator[None]:
        set_merging = "INSERT INTO search (search, rank) VALUES ('automerge', ?)"
        usual = self.value("SELECT v FROM search_config WHERE k = 'automerge'")
        self.rows(set_merging, 0)
        try:
            if not zeroing:
                self.rows("INSERT INTO unzeroed VALUES (1); PRAGMA secure_delete = FAST")
            yield
            self.rows(set_merging, usual)  # It first writes out the deletions. After a failure, the rollback undoes it.
        finally:
            self.rows("PRAGMA secure_delete = ON")

    def scrub(self, *, compact: bool) -> None:
        """`secure_delete` has overwritten the rows. That leaves the index, the log, and what `unzeroed` stands for."""
        if self.is_short_of_room():
            for _ in self.rewrite_index():
                self.empty_log_if_idle()
        else:
            with self.writing():
                self.rows("INSERT INTO search (search) VALUES ('optimize')")  # Deleted words stay until a merge.
        if compact:
            self.give_back_room()
        if self.value("SELECT 1 FROM unzeroed") or (compact and self.value("PRAGMA freelist_count")):
            self._rewrite_file()
        tries = 0
        while self.value("PRAGMA wal_checkpoint(TRUNCATE)"):  # It does not wait for another checkpoint by itself.
            if (tries := tries + 1) > _CHECKPOINT_TRIES:
                raise ArchiveError(f"{self.path} stays in use by another process; end it, and try again")
            time.sleep(tries)

    def _pages_that_fit(self, most: int) -> int:
        """How many pages one transaction can move, in the room that is left."""
        room = _room(Path(self.path)) // self.value("PRAGMA page_size")
        return min(max(room // _PAGES_WRITTEN_FOR_ONE_MOVED, 1), most)

    def _rewrite_file(self) -> None:
        """Write the whole file afresh. One from before format 4 can then shrink in small steps."""
        in_use = self.size() - self.value("PRAGMA freelist_count") * self.value("PRAGMA page_size")
        self.empty_log_if_idle()
        if _room(Path(self.path)) < in_use // 2:  # An attempt would only fill the disk under the running agents.
            raise DiskFullError(_full(Path(self.path)))
        try:
            self.rows("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
        finally:
            self.empty_log_if_idle()
        with self.writing():
            self.rows("DELETE FROM unzeroed")

    def rewrite_index(self) -> Iterator[None]:
        """Rids the index of deleted words, in short transactions. It yields between them."""
        # A merge that is underway has already copied some, so it ends first. A negative size begins one of everything.
        step = self._pages_that_fit(_MERGE_STEP)
        for pages in (step, -step):
            while self._merge(pages):
                pages = step
                yield

    def empty_log_if_idle(self) -> bool:
        """Empty the write-ahead log, unless it is in use. Writers wait while this waits, so it soon gives up."""
        self.rows("PRAGMA wal_checkpoint(PASSIVE)")
        with self.waiting_briefly():
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def waiting_briefly(self) -> Generator[None]:
        """Within the block, a lock that another process holds is waited for only a moment."""
        self.connection.set_busy_timeout(_BRIEF_WAIT)
        try:
            yield
        finally:
            self.connection.set_busy_handler(_wait_for_lock)

    def _merge(self, pages: int) -> bool:
        """Merge some pages of the index. Returns whether there was anything to merge."""
        with self.writing():
            before = self.connection.total_changes()
            self.rows("INSERT INTO search (search, rank) VALUES ('merge', ?)", pages)
            return self.connection.total_changes() - before > 1

    def copy_to(self, empty_file: str) -> None:
        try:
            self.connection.execute("VACUUM INTO ?", (empty_file,))
        except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
            raise ArchiveError(f"the copy cannot be written ({error}); check its disk") from error
        except apsw.Error:
            with self.errors:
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
            if self.connection.in_transaction:
                self.rows("ROLLBACK")

    def _prepare(self, durable: bool) -> None:
        self.connection.set_busy_handler(_wait_for_lock)
        with self.reading():
            version = self._version()
        self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.rows(f"PRAGMA fullfsync = ON; PRAGMA cache_size = -{_LEAST_CACHE}; PRAGMA journal_size_limit = 16777216")
        self.rows("PRAGMA secure_delete = ON")  # Always, or erasing a session would mean rewriting the whole file.
        if not version:
            self.rows("PRAGMA auto_vacuum = INCREMENTAL")  # So that the file can shrink with no room for a second one.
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
                self.connection.execute("PRAGMA journal_mode = WAL").fetchall()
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


class ErrorTranslator:
    """Turns SQLite's errors into the user's terms. It is no generator, because every statement enters it."""

    def __init__(self, path: Path) -> None:
        self.met_damage = False
        """Once it is set, closing leaves the file exactly as it is."""
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            return
        if isinstance(error, apsw.CorruptError | apsw.NotADBError):
            self.met_damage = True
            raise UnusableArchiveError(
                f"{self._path} is damaged ({error}); run `kintail verify --repair`, restore a backup, "
                "or move it and its -wal file away"
            ) from error
        if isinstance(error, apsw.FullError):
            raise DiskFullError(_full(self._path)) from error
        if isinstance(error, apsw.BusyError):
            raise ArchiveError(f"{self._path} stays locked by another process; end it, and try again") from error
        if isinstance(error, _CANNOT_WRITE):
            if full := lack_of_room(self._path):  # SQLite reports some writes to a full disk as mere I/O errors.
                raise DiskFullError(full) from error
            raise ArchiveError(
                f"{self._path} cannot be used ({error}); check the disk, its quota and its permissions"
            ) from error


def lack_of_room(path: Path) -> str | None:
    """The message that the file's disk is full, if it is."""
    return _full(path) if _room(path) < _LEAST_ROOM else None


def _room(path: Path) -> int:
    """The free bytes on the file's disk. One that does not say is taken to have plenty."""
    with suppress(OSError):
        if (disk := os.statvfs(path.parent)).f_blocks:
            return disk.f_bavail * disk.f_frsize
    return NO_LIMIT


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
    return tries * LOCK_POLL < LOCK_TIMEOUT
