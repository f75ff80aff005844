"""The PostgreSQL connection: transactions, locks, the schema, and errors in the user's terms."""

import itertools
import logging
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from ...model.errors import ArchiveError
from ..database import LOCK_TIMEOUT, Database, Fragment, Row, grouped
from .postgres_search import Words
from .postgres_values import ADAPTERS, bounded

MIGRATIONS = sorted((Path(__file__).parents[1] / "migrations/postgres").glob("*.sql"))

# The keepalives are on both ends: a client must not wait for ever, and one that has vanished must not keep its lock.
_DEFAULTS = {
    "connect_timeout": 10,
    "fallback_application_name": "kintail",
    "keepalives_idle": 30,
    "keepalives_interval": 10,
}
_VERSION = "SELECT version FROM kintail_format"
_SETTINGS = f"""SET lock_timeout = '{LOCK_TIMEOUT}s'; SET jit = off;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10"""
# A writer only ever follows indexes. A plan that was made while a table was small would go on scanning it as it grew.
_WRITING = """SELECT pg_advisory_xact_lock_shared(?), pg_advisory_xact_lock(?),
    set_config('enable_seqscan', 'off', TRUE), set_config('enable_hashjoin', 'off', TRUE),
    set_config('enable_mergejoin', 'off', TRUE), set_config('plan_cache_mode', 'force_generic_plan', TRUE)"""
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED"  # Or it would not see what was committed while it waited.
_IN_SCHEMA = "c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
_NEW_TABLE = re.compile(r"(?:CREATE TABLE|RENAME TO) (\w+)")
_MARK = re.compile(r"'[^']*'|\?(\d*)")
_RETURNS_ROWS = re.compile(r"^\W*(SELECT|WITH|VALUES)\b|\bRETURNING\b")
# Any other error comes from one statement or its values, and the importer then looks for the file behind it.
_OF_THE_SERVER = (
    "08",
    "25006",
    "25P03",
    "28",
    "3D",
    "3F",
    "40",
    "42501",
    "42P01",
    "42P07",
    "53",
    "55",
    "57",
    "58",
    "XX",
)

logging.getLogger("psycopg").addHandler(logging.NullHandler())  # It would print what we go on to raise.


class PostgreSQL(Database):
    """Writers for different owners run side by side. A lost connection fails once, and the next use makes another."""

    def __init__(self, url: str, *, durable: bool) -> None:
        """Without `durable`, a crash of the server may undo the last commits."""
        self._parameters = _parse(url)
        super().__init__(_address(self._parameters))
        self._durable = durable
        self._in_transaction = self._closed = False
        self._connect()
        self._words = Words()

    def close(self) -> None:
        self._closed = True
        self._connection.close()
        self._words.close()

    def rows(self, sql: str, *values: Any) -> list[Row]:
        statement, returns_rows = _translate(sql)
        try:
            cursor = self._cursor().execute(statement, values)
            return cursor.fetchall() if returns_rows else []
        except psycopg.Error as error:
            raise self._explained(error) from None

    def each(self, sql: str, bindings: Iterable[Sequence[Any]]) -> list[Row]:
        statement, returns_rows = _translate(sql)
        if not (bindings := list(bindings)):
            return []
        try:
            cursor = self._cursor()
            cursor.executemany(statement, bindings, returning=returns_rows)
            return [row for result in cursor.results() for row in result.fetchall()] if returns_rows else []
        except psycopg.Error as error:
            raise self._explained(error) from None

    def reading(self) -> AbstractContextManager[None]:
        if self._in_transaction:
            return nullcontext()
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def writing(self) -> Generator[None]:
        with self._transaction(_BEGIN_WRITING):
            locks = self._lock("format"), self._lock(f"owner {self.owner}")
            self._cursor().execute(_translate(_WRITING)[0], locks)  # Not fetched, to save a round trip.
            self._refuse_newer(self.value(_VERSION), len(MIGRATIONS))
            yield

    def tables(self) -> dict[str, list[str]]:
        """The tables that a migration names, with their columns. Another program's may share the schema."""
        query = f"""SELECT c.relname::text, a.attname::text FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
            WHERE {_IN_SCHEMA} AND c.relkind = 'r' AND a.attnum > 0 AND NOT a.attisdropped ORDER BY 1, a.attnum"""
        ours = {name for migration in MIGRATIONS for name in _NEW_TABLE.findall(migration.read_text("utf-8"))}
        return {table: columns for table, columns in grouped(self.rows(query)).items() if table in ours}

    def unique_keys(self, table: str) -> list[list[str]]:
        query = f"""SELECT i.indexrelid::bigint, a.attname::text
            FROM pg_class c JOIN pg_index i ON i.indrelid = c.oid
            JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.indkey)
            WHERE {_IN_SCHEMA} AND c.relname::text = ? AND i.indisunique"""
        return list(grouped(self.rows(query, table)).values())

    def key(self, text: str) -> str:
        return bounded(text)

    def indexed(self, text: bytes) -> str:
        return self._words.of(text)

    def matching(self, phrases: Sequence[str], *, prefix: bool) -> tuple[Fragment, Fragment]:
        return self._words.matching(phrases, prefix=prefix)

    def integrity_problems(self) -> list[str]:
        """An empty list, since the server has no such check without an extension."""
        return []

    def size(self) -> int:
        query = f"SELECT sum(pg_total_relation_size(c.oid)) FROM pg_class c WHERE {_IN_SCHEMA} AND c.relkind = 'r'"
        return self.value(query)

    def scrub(self, *, compact: bool) -> None:
        """Free the deleted rows' space for reuse. The server's pages and its log are beyond a client's reach."""
        self.rows(f"VACUUM {', '.join(self.tables())}")

    def copy_to(self, empty_file: str) -> None:
        raise ArchiveError(f"the archive is in PostgreSQL, at {self.path}; back it up with pg_dump")

    def _cursor(self) -> psycopg.Cursor[Row]:
        if self._connection.closed and not (self._in_transaction or self._closed):
            self._connect()
        return self._connection.cursor(binary=True)

    @contextmanager
    def _transaction(self, begin: str) -> Generator[None]:
        """A transaction in one pipeline, so that only a statement whose rows are needed waits for the server."""
        if self._in_transaction:
            raise RuntimeError("transactions do not nest")
        try:
            cursor = self._cursor()
            self._in_transaction = True
            with self._connection.pipeline():
                cursor.execute(begin.encode())
                yield
                commit = self._cursor().execute("COMMIT")
            if commit.statusmessage != "COMMIT":
                raise errors.InFailedSqlTransaction("a statement failed, so the transaction was undone")
        except psycopg.Error as error:
            raise self._explained(error) from None
        finally:
            self._in_transaction = False
            self._end_transaction()

    def _end_transaction(self) -> None:
        if self._connection.info.transaction_status != TransactionStatus.IDLE:
            with suppress(psycopg.Error):
                self._connection.rollback()
            if self._connection.info.transaction_status != TransactionStatus.IDLE:
                self._connection.close()

    def _connect(self) -> None:
        parameters: dict[str, Any] = _DEFAULTS | self._parameters | {"client_encoding": "UTF8"}
        try:
            self._connection = psycopg.Connection[Row].connect(
                autocommit=True, context=ADAPTERS, cursor_factory=psycopg.RawCursor, prepare_threshold=1, **parameters
            )
        except psycopg.Error as error:
            raise ArchiveError(
                f"cannot connect to {self.path} ({_first_line(error)}); check the server and KINTAIL_DATABASE_URL"
            ) from None
        self._connection.prepared_max = 500
        self._in_transaction = True  # So that a failure does not connect again.
        try:
            self._prepare()
        except BaseException as error:
            self._connection.close()
            if isinstance(error, psycopg.Error):
                raise ArchiveError(f"{self.path} cannot hold the archive ({_first_line(error)})") from None
            raise
        finally:
            self._in_transaction = False

    def _prepare(self) -> None:
        self._connection.execute(_SETTINGS.encode())
        self._schema, encoding, commits = self.rows(
            "SELECT current_schema()::text, current_setting('server_encoding'), current_setting('synchronous_commit')"
        )[0]
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise ArchiveError(f"{self.path} is encoded as {encoding}; use a database that is encoded as UTF8")
        if self._durable == (commits == "off"):  # Any other setting is durable, and may also wait for a standby.
            self.rows(f"SET synchronous_commit = {'on' if self._durable else 'off'}")
        if self._version() < len(MIGRATIONS):
            self.rows(_BEGIN_WRITING)
            self.rows("SELECT pg_advisory_xact_lock(?)", self._lock("format"))
            for migration in MIGRATIONS[self._version() :]:
                self._connection.execute(migration.read_bytes())
            self.rows("UPDATE kintail_format SET version = ?", len(MIGRATIONS))
            self.rows("COMMIT")

    def _version(self) -> int:
        exists = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'kintail_format'"
        version = self.value(_VERSION) if self.value(exists) else 0
        self._refuse_newer(version, len(MIGRATIONS))
        return version

    def _lock(self, name: str) -> int:
        """The key of an advisory lock. It includes the schema, since other schemas may hold other archives."""
        return int.from_bytes(blake2b(f"kintail {self._schema} {name}".encode(), digest_size=8).digest(), signed=True)

    def _explained(self, error: psycopg.Error) -> Exception:
        unsaid = error.sqlstate is None and type(error) is psycopg.OperationalError
        if self._connection.closed or unsaid:
            self._connection.close()
            return ArchiveError(f"the connection to {self.path} was lost ({_first_line(error)}); try again")
        if isinstance(error, errors.LockNotAvailable):
            return ArchiveError(f"{self.path} stays locked by another process; end it, and try again")
        if (error.sqlstate or "").startswith(_OF_THE_SERVER):
            self._connection.close()  # It may have become a standby, or been wiped. A new connection finds out.
            return ArchiveError(f"{self.path} cannot be used ({_first_line(error)}); check the server")
        return error


@lru_cache(1000)
def _translate(sql: str) -> tuple[bytes, bool]:
    """The statement with PostgreSQL's marks for values, and whether it returns rows."""
    numbers = itertools.count(1)
    marked = _MARK.sub(lambda mark: mark[0] if mark[1] is None else f"${mark[1] or next(numbers)}", sql)
    return marked.encode(), bool(_RETURNS_ROWS.search(sql))


def _parse(url: str) -> dict[str, Any]:
    """The library's own messages quote the URL. So might ours, if a password had run over into other parts."""
    with suppress(psycopg.Error, UnicodeError):
        parts = conninfo_to_dict(url)
        port, place = str(parts.get("port", "")), f"{parts.get('host')} {parts.get('dbname')}"
        if re.fullmatch(r"[\d,]*", port) and "@" not in place:
            return parts
    raise ArchiveError(
        "KINTAIL_DATABASE_URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE; "
        "percent-encode any @, / or % in the password"
    )


def _address(parameters: dict[str, Any]) -> str:
    user, host, port, database = (parameters.get(part, "") for part in ("user", "host", "port", "dbname"))
    return f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{database}"


def _first_line(error: psycopg.Error) -> str:
    return " ".join(str(error).partition("\n")[0].split())
