"""Bring a database, or a document that is rewritten whole, into the archive."""

import os
import sqlite3
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from glob import glob

import orjson

from ...archive import Archive
from ...discovery.files import Found
from ...model import clock, places
from ...model.errors import KintailError
from ...model.source import Cursor, FileNote, FileState
from ...vendors import PLUGINS, records
from ...vendors.stores import DamagedError, Item, UnknownSchemaError
from ..derive.deriver import Deriver
from ..lines import STEP
from ..queue import Steps
from .file import is_idle
from .filter import CaptureFilter, RefusedError
from .items import ItemWriter, as_lines
from .vendor_db import ChangedError, VendorDatabase
from .vendor_file import opened

_ATTEMPTS = 100  # Two seconds of waiting for a lock. After that, each sweep tries again.
_SOURCE_COST = 8 << 10
_LOCKED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)

_StepsToNote = Generator[None, None, tuple[FileNote | None, str | None]]
"""Steps that end with the file's note and its reason."""


def capture_items(
    archive: Archive, deriver: Deriver, capture_filter: CaptureFilter, found: Found, *, recent_only: bool
) -> Steps:
    return _ItemCapture(archive, deriver, capture_filter, found, recent_only).run()


def current_items(found: Found, name: str) -> Iterator[Item]:
    """All that the file now holds of the named source. It raises whatever the file or the plugin does."""
    plugin = PLUGINS[found.vendor]
    if found.claimed.form == "document":
        with opened(found.path, compressed=False) as file:
            document = plugin.parse_document(found.relative, file.read(records.LONGEST_LINE))
        document = plugin.gather(found.relative, document, partial(_read_beside, found))
        yield from plugin.items(found.relative, document)[1]
    else:
        with closing(VendorDatabase(found.path, plugin.tables, traceless=True)) as store:
            yield from plugin.rows(store, name, {})


def _read_beside(found: Found, name: str, size: int) -> bytes:
    """Read a file beside the found one. The name may come from a file's content, so it must stay in the root."""
    folder = os.path.dirname(found.path)
    name = min(glob(name, root_dir=folder), default=name) if "*" in name else name
    path = os.path.normpath(os.path.join(folder, name))
    if not places.is_within(path, found.root.path):
        raise FileNotFoundError(name)
    with opened(path, compressed=False) as file:
        return file.read(size)


class _ItemCapture:
    def __init__(
        self, archive: Archive, deriver: Deriver, capture_filter: CaptureFilter, found: Found, recent_only: bool
    ) -> None:
        self._recent_only = recent_only
        self._left_some = False
        self._filter = capture_filter
        self._archive = archive
        self._deriver = deriver
        self._found = found
        self._path = os.fsencode(found.path)
        self._plugin = PLUGINS[found.vendor]

    def run(self) -> Steps:
        known, found = self._archive.files.get(self._path), self._found
        unchanged = known and known.note is None and known.signature == found.signature
        if unchanged and self._path not in self._archive.items.due(clock.now()):
            return
        self._recent_only &= known is not None and known.note is None
        if not found.status.st_size:
            note, detail = "empty", None
        elif found.claimed.form == "document":
            note, detail = yield from self._document(newcomer=known is None)
        else:
            note, detail = yield from self._database()
        # After a look at only the recent sessions the old signature stands, so that the next look reads the rest.
        signature = known.signature if known and self._left_some else found.signature
        self._archive.files.save(FileState(self._path, signature, note=note, detail=detail))

    def _document(self, newcomer: bool) -> _StepsToNote:
        if self._found.status.st_size > records.LONGEST_LINE:
            return "corrupt", "it is larger than 128 MiB"
        with opened(self._path, compressed=False) as file:
            content = file.read(records.LONGEST_LINE)
        self._deriver.work += len(content)
        try:
            document = self._plugin.parse_document(self._found.relative, content)
        except ValueError:
            return ("corrupt", "it is not valid JSON") if is_idle(file.status) else ("unfinished", None)

        def read_beside(name: str, size: int) -> bytes:
            content = _read_beside(self._found, name, size)
            self._deriver.work += len(content)
            return content

        try:
            document = self._plugin.gather(self._found.relative, document, read_beside)
        except (OSError, ValueError):
            return "unreadable", "another file of its session is missing, unreadable or half written"
        except Exception as error:
            return "corrupt", self._failure(error)
        try:
            name, items = self._plugin.items(self._found.relative, document)
            items = list(items)
        except Exception as error:
            return "corrupt", self._failure(error)
        if (yield from self._admits(name, lambda: items)):
            yield from ItemWriter(self._archive, self._deriver, self._found, name, newcomer=newcomer).run(items)
        return None, None

    def _database(self) -> _StepsToNote:
        reason = "it keeps changing"
        for attempt in range(_ATTEMPTS):
            try:
                with closing(VendorDatabase(self._found.path, self._plugin.tables, traceless=not attempt)) as store:
                    return (yield from self._sources(store))
            except ChangedError:
                pass
            except DamagedError as error:
                if attempt:
                    return "unreadable", self._failure(error)
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_AUTH):
                    return "corrupt", self._failure(UnknownSchemaError(error))
                if code not in _LOCKED and attempt:
                    return "unreadable", f"SQLite cannot read it ({error})"
                reason = "another program keeps it locked" if code in _LOCKED else reason
            self._deriver.work += STEP
            yield
        return "unreadable", reason

    def _sources(self, store: VendorDatabase) -> _StepsToNote:
        if store.is_blank():
            return "empty", None
        began, reader = clock.now(), f"{os.stat(self._path).st_ino} {self._plugin.version}"
        try:
            recent = self._plugin.recent_versions(store) if self._recent_only else None
            versions = dict(self._plugin.versions(store) if recent is None else recent)
        except (sqlite3.Error, ChangedError, DamagedError, OSError):
            raise
        except Exception as error:
            return "corrupt", self._failure(error)
        self._left_some = recent is not None
        read = self._archive.items.versions(self._path, reader, began, recent)
        failure, enough = None, self._deriver.work + STEP
        for name in [name for name, version in versions.items() if read.get(name) != version]:
            try:
                yield from self._source(store, Cursor(self._path, name, reader), versions[name])
            except (sqlite3.Error, ChangedError, OSError, KintailError, MemoryError):
                raise
            except Exception as error:  # It costs only this session.
                failure = f"{self._failure(error)}, in {name}"
            self._deriver.work += _SOURCE_COST
            if self._deriver.work >= enough:
                yield
                enough = self._deriver.work + STEP
        if not self._left_some:
            self._archive.items.drop_stale(self._path, began)
        return ("corrupt" if failure else None), failure

    def _source(self, store: VendorDatabase, cursor: Cursor, version: str) -> Steps:
        if not (yield from self._admits(cursor.name, lambda: self._plugin.rows(store, cursor.name, {}))):
            cursor.version = version
            self._archive.items.save_cursor(cursor)
            return
        before = self._archive.items.cursor(self._path, cursor.name)
        known = before is not None and before.reader == cursor.reader
        # A draft that has been abandoned has not changed, so the plugin would not give it again unless asked for all.
        resumes = before and known and not (before.due and before.due <= clock.now())
        memory = orjson.loads(before.memory if before and resumes else "{}")
        writer = ItemWriter(self._archive, self._deriver, self._found, cursor.name, newcomer=not known)
        for _ in writer.run(self._plugin.rows(store, cursor.name, memory)):
            cursor.due = clock.now()  # So that it is dropped, should the session vanish before it is finished.
            self._archive.items.save_cursor(cursor)
            yield
        cursor.version, cursor.memory, cursor.due = version, orjson.dumps(memory).decode(), writer.due
        self._archive.items.save_cursor(cursor)
        if (source := self._archive.sources.itemized(self._found.vendor, cursor.name)) and source.session:
            self._deriver.batch.touched.add(source.session)  # Its stream may have waited for the rest.

    def _admits(self, name: str, items: Callable[[], Iterable[Item]]) -> Generator[None, None, bool]:
        if not self._filter.is_active:
            return True
        new = self._archive.sources.itemized(self._found.vendor, name) is None
        try:
            self._filter.check(self._found, name, lambda _: as_lines(items()), new=new)
        except RefusedError as refusal:
            for _ in refusal.steps:
                self._deriver.work += STEP
                yield
            return False
        return True

    def _failure(self, error: Exception) -> str:
        if isinstance(error, DamagedError):
            return f"SQLite cannot read it ({error})"
        if isinstance(error, UnknownSchemaError):
            return f"its schema is unknown to the {self._plugin.name} plugin ({error}); upgrade kintail"
        return f"the {self._plugin.name} plugin failed on it ({type(error).__name__})"
