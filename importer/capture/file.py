"""Bring one file's bytes into the archive.

A file belongs to the source whose bytes it agrees with, wherever it lies and whatever its inode. That one rule covers
appends, moves, compression and copies; a file that agrees with no source starts a new generation.
"""

import os
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial

from ...archive import Archive
from ...archive.raw.chunks import DamagedChunkError
from ...discovery.files import Found
from ...model import clock, places
from ...model.source import FileNote, FileState, Source, signature
from ...vendors import PLUGINS, records
from .. import lines
from ..derive.deriver import Deriver
from ..lines import STEP, Line
from ..queue import Steps
from ..sources import append
from .filter import CaptureFilter, RefusedError
from .vendor_file import VendorFile, opened

_GLANCE = 64 << 10  # Bytes read at a time for the filter.
_EDGE = 4096  # Bytes compared at each end of what was read before, to tell an append from a rewrite.


def capture(archive: Archive, deriver: Deriver, capture_filter: CaptureFilter, found: Found) -> Steps:
    try:
        with opened(found.path, found.claimed.compressed) as file:
            yield from _Capture(archive, deriver, capture_filter, found, file).run()
    except RefusedError as refusal:
        yield from refusal.steps
        leave_out(archive, deriver, found)


def file_removed(archive: Archive, deriver: Deriver, path: bytes) -> None:
    """Note that the file is gone. What was archived of it stays."""
    _touch(archive, deriver, archive.files.get(path))
    archive.files.remove(path)
    archive.items.drop_cursors(path)
    archive.skips.remove(path)


def leave_out(archive: Archive, deriver: Deriver, found: Found) -> None:
    """Note the file as left out, so that it is not looked at again until it changes."""
    path = os.fsencode(found.path)
    _touch(archive, deriver, archive.files.get(path))
    archive.files.save(FileState(path, found.signature))


def set_aside(archive: Archive, deriver: Deriver, path: bytes, reason: str) -> None:
    state = archive.files.get(path) or FileState(path, "")
    if (state.note, state.detail) != ("unreadable", reason):
        _touch(archive, deriver, state)
        state.note, state.detail = "unreadable", reason
        archive.files.save(state)


def is_idle(status: os.stat_result) -> bool:
    return clock.now() - clock.modified_at(status) >= clock.HOUR


def _touch(archive: Archive, deriver: Deriver, state: FileState | None) -> None:
    """Mark the session of a noted file as changed. A note holds its stream open, so the uploader must hear."""
    if state and state.source and state.note and (session := archive.sources.get(state.source).session):
        deriver.batch.touched.add(session)


def _head(data: bytes) -> int | None:
    start, newline, _ = data[:_EDGE].partition(b"\n")
    return zlib.crc32(start) if newline or len(start) == _EDGE else None


class _Capture:
    def __init__(
        self, archive: Archive, deriver: Deriver, capture_filter: CaptureFilter, found: Found, file: VendorFile
    ) -> None:
        self._filter = capture_filter
        self._archive = archive
        self._deriver = deriver
        self._found = found
        self._file = file
        self._path = os.fsencode(found.path)
        self._vendor = found.vendor
        self._modified_at = min(clock.modified_at(file.status), clock.now())

    def run(self) -> Steps:
        known = self._archive.files.get(self._path)
        if known and known.note is None and known.signature == signature(self._file.status):
            yield from self._deriver.catch_up(known.source) if known.source else ()
            return
        if self._filter.is_active and self._archive.sources.named(self._vendor, self._found.claimed.name):
            self._check_filter(new=False)
        if known and known.source:
            with suppress(DamagedChunkError):  # Then the file is archived afresh, as a new generation.
                if self._only_grew(known) and (yield from self._follow(known.source, known.matched)):
                    return
        self._file.seek(0)
        head, name = _head(self._file.read(_EDGE)), self._found.claimed.name
        tried: set[int] = set()
        # Asked again after each round, since another process may have begun the same file meanwhile.
        while untried := [s for s in self._archive.sources.named(self._vendor, name, head) if s not in tried]:
            for source in sorted(untried, key=lambda source: not known or source != known.source):
                with suppress(DamagedChunkError):
                    if (yield from self._follow(source, 0)):
                        return
            tried.update(untried)
        yield from self._follow(None, 0)

    def _check_filter(self, *, new: bool) -> None:
        self._filter.check(self._found, self._found.claimed.name, self._content, new=new)

    def _content(self, start: int) -> Iterator[Line]:
        with opened(self._path, self._found.claimed.compressed) as file:
            if self._found.claimed.kind == "sidecar":
                content = file.read(records.LONGEST_LINE)
                yield lines.whole(content, len(content))
                return
            file.seek(start)
            for line in lines.split(iter(partial(file.read, _GLANCE), b""), start):
                self._deriver.work += line.length // 2
                yield line

    def _only_grew(self, known: FileState) -> bool:
        assert known.source is not None
        status = self._file.status
        inode, size, _ = f"{known.signature}::".split(":", 2)
        resumed = known.signature == signature(status)
        if self._found.claimed.compressed or inode != str(status.st_ino) or not (resumed or status.st_size > int(size)):
            return False
        for start, stop in ((0, min(_EDGE, known.matched)), (max(0, known.matched - _EDGE), known.matched)):
            self._file.seek(start)
            if self._file.read(stop - start) != self._archive.chunks.read_joined(known.source, start, stop):
                return False
        return True

    def _follow(self, source_id: int | None, position: int) -> Generator[None, None, bool]:
        """Read on from `position`, comparing while the source has bytes and then adding. False if they differ."""
        self._file.seek(position)
        held = b""
        while True:
            block = self._file.read(STEP)
            at_end = len(block) < STEP
            self._deriver.work += len(block) // 2  # Cheaper than interpreting, but the transaction may hold it.
            held += block
            source = self._archive.sources.get(source_id) if source_id else None
            if source and (overlap := min(len(held), source.size - position)):
                if held[:overlap] != self._archive.chunks.read_joined(source.id, position, position + overlap):
                    return False
                position, held = position + overlap, held[overlap:]
            if position == (source.size if source else 0):
                source, taken = self._add(source, held, at_end)
                position, held = position + taken, held[taken:]
            source_id = source.id if source and position else None
            open_line = bool(held) or (source is not None and source.whole < source.size == position)
            self._note(source_id, position, self._ending(position, open_line) if at_end else "reading")
            if source and source.derived < source.whole:
                yield from self._deriver.catch_up(source.id)
            if at_end:
                return True
            yield

    def _add(self, source: Source | None, data: bytes, at_end: bool) -> tuple[Source | None, int]:
        """Archive as much of the data as should not wait. Returns how much that was."""
        whole = self._ready(source, data, at_end)
        # A line longer than a step is archived in pieces, so that it need not be held.
        taken = whole if whole is not None else 0 if at_end else len(data)
        if source is None:
            if not taken:
                return None, 0
            self._check_filter(new=True)
            claimed, root = self._found.claimed, places.printable(self._found.root.path)
            source = self._archive.sources.create(
                self._vendor, claimed.name, claimed.kind, root, self._found.relative, _head(data[:taken])
            )
        append(self._archive, source, data[:taken], self._modified_at, ends_line=whole is not None)
        return source, taken

    def _ready(self, source: Source | None, data: bytes, at_end: bool) -> int | None:
        """How much of the data can be interpreted now. None if it does not even complete what was begun."""
        kind = self._found.claimed.kind
        if kind == "attachment" or (at_end and is_idle(self._file.status)):
            return len(data)
        if kind == "sidecar":
            return len(data) if at_end and self._is_whole_sidecar(source, data) else None
        newline = data.rfind(b"\n")
        # An object that parses cannot be the start of a longer one, so it need not wait for its newline.
        starts_line = newline >= 0 or source is None or source.whole == source.size
        if at_end and starts_line and (tail := data[newline + 1 :]) and not records.parse(tail).damaged:
            return len(data)
        return newline + 1 if newline >= 0 else None

    def _is_whole_sidecar(self, source: Source | None, data: bytes) -> bool:
        if not data or (source and source.size > records.LONGEST_LINE):
            return False
        before = self._archive.chunks.read_joined(source.id, 0, source.size) if source else b""
        try:
            PLUGINS[self._vendor].parse_sidecar(self._found.relative, before + data)
        except Exception:
            return False
        return True

    def _ending(self, position: int, open_line: bool) -> FileNote | None:
        return "corrupt" if self._file.fault else "unfinished" if open_line else None if position else "empty"

    def _note(self, source: int | None, matched: int, note: FileNote | None) -> None:
        before = self._archive.files.get(self._path)
        state = FileState(self._path, signature(self._file.status), source, matched, note, self._file.fault)
        if before and (before.note, before.source) != (note, source):
            _touch(self._archive, self._deriver, before)
        self._archive.files.save(state)
