"""Mend a SQLite file whose own structure is damaged, by copying what can be read into sound tables."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from ...model import places
from ...model.errors import ArchiveError, UnusableArchiveError
from ..database import Row, grouped, marks_for
from ..schema import describe
from .sqlite import MIGRATIONS, TABLES, SQLite

_UNREADABLE = (apsw.CorruptError, apsw.ConstraintError, apsw.MismatchError, apsw.TooBigError, UnicodeDecodeError)
_LONGEST_GAP = 200_000  # Row ids. One damaged page leads to fewer rows than this.


def repair(database: SQLite) -> Path | None:
    """Leave the file sound, though perhaps without its search index, some derived rows and some chunks.

    If chunks were dropped, it returns the path of a copy of the file as it was.
    """
    problems = _problems(database)
    if problems and all("fts5" in problem.lower() for problem in problems):
        with database.writing():
            database.rows("INSERT INTO search (search) VALUES ('delete-all')")
        problems = _problems(database)
    copy = _salvage(database) if problems else None
    database.errors.met_damage = False
    return copy


def _problems(database: SQLite) -> list[str]:
    try:
        return database.integrity_problems()
    except (UnusableArchiveError, UnicodeDecodeError, apsw.SQLError):
        return ["the check itself fails"]


def _salvage(database: SQLite) -> Path | None:
    damaged = database.connection
    sound: Any = apsw.Connection("")  # A temporary file, which has no name and cannot be left behind.
    with closing(sound), database.errors, _alone(database):
        sound.pragma("auto_vacuum", "INCREMENTAL")
        for migration in MIGRATIONS:
            sound.execute(migration.read_text("utf-8")).fetchall()
        for pragma in ("application_id", "user_version"):
            sound.pragma(pragma, damaged.pragma(pragma))
        tables = grouped(sound.execute(TABLES).fetchall())
        partial = {table for table, columns in tables.items() if not _copy_table(damaged, sound, table, columns)}
        derived = {table for table, columns in tables.items() if describe(table, columns).is_derived}
        if lost := sorted(partial - derived - {"files", "chunks"}):  # The files on disk give these two again.
            raise UnusableArchiveError(
                f"{database.path} has lost rows of {', '.join(lost)}, which cannot be made again; "
                "restore a backup, or move it and its -wal file away"
            )
        copy = _copy_aside(database) if "chunks" in partial else None
        _overwrite(damaged, sound)
    database.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    return copy


@contextmanager
def _alone(database: SQLite) -> Generator[None]:
    """Keep every other process out, since whatever it wrote meanwhile would be overwritten."""
    connection = database.connection
    connection.pragma("locking_mode", "EXCLUSIVE")
    try:
        try:
            with database.waiting_briefly():
                connection.execute("BEGIN IMMEDIATE; COMMIT")
        except apsw.BusyError:
            raise ArchiveError(
                f"{database.path} is open in another process; stop the daemon or server, and repair it again"
            ) from None
        yield
    finally:
        connection.pragma("locking_mode", "NORMAL")


def _copy_table(damaged: Any, sound: Any, table: str, columns: list[str]) -> bool:
    """Copy the rows that can be read. Returns whether that was all of them."""
    names, whole = ", ".join(columns), True
    insert = f"INSERT INTO {table} ({names}) VALUES ({marks_for(columns)})"
    with sound:
        sound.execute(f"DELETE FROM {table}")  # A migration may have put a first row there.
        try:
            sound.executemany(insert, damaged.execute(f"SELECT {names} FROM {table} NOT INDEXED"))
        except _UNREADABLE:
            whole = False
            if table == "chunks":
                sound.executemany(f"{insert} ON CONFLICT DO NOTHING", _readable_chunks(damaged, names))
    return whole


def _readable_chunks(damaged: Any, names: str) -> Iterator[Row]:
    """The rows on either side of each damaged page."""
    after = failures = 0
    while failures < _LONGEST_GAP:
        try:
            row = damaged.execute(f"SELECT rowid, {names} FROM chunks WHERE rowid > ? LIMIT 1", (after,)).get
        except _UNREADABLE:
            after, failures = after + 1, failures + 1
            continue
        if row is None:
            return
        after, failures = max(row[0], after + 1), 0
        if None not in row:
            yield row[1:]


def _copy_aside(database: SQLite) -> Path:
    path = Path(database.path).with_name("archive.damaged.db")
    try:
        os.close(places.open_private(path, os.O_RDWR | os.O_EXCL))
    except FileExistsError:
        raise ArchiveError(f"{path} is left from an earlier repair; move it away, and repair again") from None
    copy: Any = apsw.Connection(os.fspath(path))
    with closing(copy):
        _overwrite(copy, database.connection)
    return path


def _overwrite(target: Any, source: Any) -> None:
    """Replace every page, in one transaction."""
    with target.backup("main", source, "main") as backup:
        backup.step()
