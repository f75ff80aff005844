"""Mend the archive: take lost bytes again from intact files, and make all that is derived again."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial

from ...archive import Archive
from ...archive.engines import sqlite_repair
from ...archive.engines.sqlite import SQLite
from ...archive.raw.chunks import DamagedChunkError
from ...discovery.files import Found, Root, look_at
from ...model import places
from ...model.compression import zstd
from ...model.session import LOCAL
from ...model.source import Source, Stage, signature
from ...model.system import locks
from ...vendors import PLUGINS
from ..capture.database import current_items
from ..capture.items import as_bytes
from ..capture.vendor_file import opened
from ..derive.apply import apply
from ..derive.batch import Batch
from ..importer import Importer
from ..message_text import Texts
from .verify import differing_files

_INDEXED_AT_ONCE = 500

_Reader = Callable[[int, int], bytes]
"""Gives the bytes from one offset to another, or fewer if it cannot."""


@dataclass(slots=True)
class Repair:
    mended: list[str] = field(default_factory=list[str])
    """The files whose archived copies are whole again."""
    damaged_copy: str | None = None
    """The database as it was, kept if it may hold chunks that nothing else could supply."""


def repair(archive: Archive, roots: list[Root], on_progress: Callable[[int, int], None]) -> Repair:
    """Mend what can be mended. `verify` then names what is left."""
    result, lost = Repair(), set[int]()
    copy = sqlite_repair.repair(archive.database) if isinstance(archive.database, SQLite) else None
    for source in map(archive.sources.get, archive.sources.ids()):
        if losses := list(archive.chunks.losses(source.id, source.size)):
            with archive.writing(source.owner):
                if _mend(archive, source, losses, roots):
                    result.mended.append(source.location)
                else:
                    lost.add(source.id)
    if copy and lost:
        result.damaged_copy = places.printable(copy)
    elif copy:
        copy.unlink()
    _capture_afresh(archive, lost)
    captured = archive.sources.transcripts_by_root()
    with locks.catching_up():
        for owner in archive.sources.owners():
            own_roots = [root for root in roots if owner == LOCAL and places.printable(root.path) in captured]
            with archive.acting_for(owner):
                _rebuild(archive, lost, own_roots, on_progress)
                _index_missing(archive)
    return result


def _mend(archive: Archive, source: Source, losses: list[tuple[int, int]], roots: list[Root]) -> bool:
    """Put back each lost range that something still holds. Returns whether none is left."""
    readers, whole = list(_readers(archive, source, roots)), True
    for start, stop in losses:
        for read, is_certain in readers:
            data = read(start, stop)
            if len(data) == stop - start and (is_certain(stop) or archive.chunks.once_held(source.id, start, data)):
                archive.chunks.replace(source.id, start, data)
                break
        else:
            whole = False
    return whole


def _readers(archive: Archive, source: Source, roots: list[Root]) -> Iterator[tuple[_Reader, Callable[[int], bool]]]:
    """Whatever may hold the source's bytes, each with a test that it surely does up to an offset."""
    if source.itemized:
        for root in (root for root in roots if source.owner == LOCAL and places.printable(root.path) == source.root):
            if isinstance(found := look_at(*root.place_of(source.location)), Found):
                for unfinished in ("draft", "abandoned"):
                    yield partial(_read_items, found, source.name, unfinished), lambda _: False
        return
    generations = archive.sources.named(source.vendor, source.name)
    paths = list(archive.files.paths_of(generations))
    for path in dict.fromkeys([*paths, os.fsencode(source.location)] if source.owner == LOCAL else paths):
        yield partial(_read_file, source, path), partial(_is_unchanged, archive, source, path)
    for generation in generations:  # Capture archives a file afresh when it meets the damage.
        yield partial(_read_archived, archive, generation), lambda _: False


def _read_file(source: Source, path: bytes, start: int, stop: int) -> bytes:
    with suppress(OSError, EOFError, zstd.ZstdError), opened(path, source.is_compressed_at(path)) as file:
        file.seek(start)
        return file.read(stop - start)
    return b""


def _read_items(found: Found, name: str, unfinished: Stage, start: int, stop: int) -> bytes:
    """The bytes that a first capture of a database or a document would archive there now."""
    pieces, offset = list[bytes](), 0
    with suppress(Exception):  # Whatever the file or its plugin fails with, the bytes are not to be had from it.
        for line in as_bytes(current_items(found, name), unfinished):
            if offset + len(line) > start:
                pieces.append(line[max(start - offset, 0) : stop - offset])
            if (offset := offset + len(line)) >= stop:
                break
    return b"".join(pieces)


def _read_archived(archive: Archive, source: int, start: int, stop: int) -> bytes:
    with suppress(DamagedChunkError):
        return archive.chunks.read_joined(source, start, stop)
    return b""


def _is_unchanged(archive: Archive, source: Source, path: bytes, stop: int) -> bool:
    state = archive.files.get(path)
    with suppress(OSError):
        if state and state.source == source.id and state.matched >= stop:
            return state.signature == signature(os.stat(path))
    return False


def _capture_afresh(archive: Archive, lost: set[int]) -> None:
    """Have the next sweep read again each file that the archive does not hold as it is."""
    paths = [*archive.files.paths_of(lost), *differing_files(archive)]
    with archive.writing():
        for path in paths:
            archive.files.remove(path)


def _rebuild(archive: Archive, lost: set[int], roots: list[Root], on_progress: Callable[[int, int], None]) -> None:
    """Derive the owner's data again, except where bytes are lost: there the old rows are all that is left."""
    spared_sessions, spared_sources = set[int](), set(lost)
    while more := {held for source in spared_sources for held in archive.sources.held_in(source)} - spared_sessions:
        spared_sessions |= more
        spared_sources.update(source.id for session in more for source in archive.sources.holding(session))
    with archive.writing():
        batch = Batch(archive)
        for vendor in PLUGINS:
            batch.touched |= archive.plugins.drop_derived(vendor, spared_sessions, spared_sources)
        apply(archive, batch)
    with closing(Importer(archive)) as importer:
        importer.sweep(roots)
        importer.finish(on_progress)


def _index_missing(archive: Archive) -> None:
    """Index the owner's messages that the rebuild spared, if the index was emptied."""
    while True:
        with archive.writing():
            missing = archive.search.unindexed(_INDEXED_AT_ONCE)
            archive.search.add(Texts(archive).for_index(missing))
        if not missing:
            return
