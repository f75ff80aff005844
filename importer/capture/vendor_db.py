"""Read a vendor's SQLite database, which is never written, and of which only allow-listed columns can be read.

This is the standard library's SQLite, because it can be told how to decode text that is not valid UTF-8.
"""

import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial
from urllib.parse import quote

from ...model.source import signature
from ...vendors.records import Record
from ...vendors.stores import DamagedError

_BUSY_WAIT = 0.02  # Seconds. The archive is locked meanwhile, so the caller waits in many short turns.
_PAGE_ROWS = 64
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


class ChangedError(Exception):
    """A database that was read without locks has been written meanwhile."""


class VendorDatabase:
    """Implements `Store`."""

    def __init__(self, path: str, tables: Mapping[str, Collection[str]], *, traceless: bool) -> None:
        """`traceless` leaves no `-wal` or `-shm` behind and alters neither, but may fail where a plain read works."""
        self.path = os.path.realpath(path)
        self._tables = tables
        self._at_rest = self._resting_signature() if traceless else None
        shared = traceless and os.path.exists(f"{self.path}-shm")
        options = "&immutable=1" if self._at_rest else "&readonly_shm=1" if shared else ""
        address = f"file:{quote(os.fsencode(self.path))}?mode=ro{options}"
        self._connection = sqlite3.connect(address, _BUSY_WAIT, uri=True, isolation_level=None)
        self._connection.text_factory = partial(str, encoding="utf-8", errors="replace")
        self._connection.set_authorizer(self._authorize)
        self._columns = cache(self._find_columns)

    def close(self) -> None:
        self._connection.close()

    def is_blank(self) -> bool:
        return not self.query("SELECT name FROM sqlite_master LIMIT 1")

    def columns(self, table: str) -> list[str]:
        return self._columns(table)

    def query(self, sql: str, *values: object) -> list[Record]:
        try:
            cursor = self._connection.execute(sql, values)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT:
                raise DamagedError(error) from error
            raise
        finally:
            if self._at_rest and self._resting_signature() != self._at_rest:
                raise ChangedError

    def select(self, table: str, where: str, *values: object, order: str = "rowid") -> Iterator[Record]:
        if not (columns := ", ".join(f'"{column}"' for column in self.columns(table))):
            return
        chosen = self.query(f'SELECT rowid AS chosen FROM "{table}" WHERE {where} ORDER BY {order}', *values)
        for start in range(0, len(chosen), _PAGE_ROWS):
            page = ", ".join(str(row["chosen"]) for row in chosen[start : start + _PAGE_ROWS])
            # The condition is repeated, since a deleted row's number can pass to another between the two queries.
            query = (
                f'SELECT {columns} FROM "{table}" NOT INDEXED WHERE rowid IN ({page}) AND ({where}) ORDER BY {order}'
            )
            yield from self.query(query, *values)

    def _find_columns(self, table: str) -> list[str]:
        present = {row["name"] for row in self.query(f'PRAGMA table_info("{table}")')}
        return [column for column in self._tables.get(table, ()) if column in present]

    def _authorize(self, action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and table and table in self._tables:
            allowed = column in ("", "ROWID") or column in self._tables[table]
        elif action == sqlite3.SQLITE_READ:
            allowed = table == "sqlite_master"
        else:
            allowed = action in _HARMLESS or (action, table) == (sqlite3.SQLITE_PRAGMA, "table_info")
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    def _resting_signature(self) -> str | None:
        """The file's signature, or None if a writer has it open or has left a log behind."""
        if any(os.path.exists(self.path + suffix) for suffix in ("-wal", "-journal")):
            return None
        return signature(os.stat(self.path))
