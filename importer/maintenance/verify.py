"""Check the archive against its own checksums, and against the files that are still on disk."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...archive import Archive
from ...archive.raw.chunks import DamagedChunkError
from ...model import places
from ...model.source import FileState, Source, signature
from ..capture.vendor_file import opened


@dataclass(slots=True)
class Verification:
    sources: int = 0
    bytes: int = 0
    files_compared: int = 0
    files_changed: int = 0
    """Changed or gone since they were read, and so not compared."""
    faults: list[str] = field(default_factory=list[str])
    """What is wrong with the database itself."""
    damaged: dict[int, str] = field(default_factory=dict[int, str])
    """The sources that have lost bytes, each with a description."""
    differing: list[str] = field(default_factory=list[str])
    """The files that were edited unnoticed. The next import reads them again."""

    @property
    def problems(self) -> list[str]:
        differing = (f"{path}: differs from its archived copy; run `kintail import`" for path in self.differing)
        return [*self.faults, *self.damaged.values(), *differing]


def verify(archive: Archive, result: Verification) -> Iterator[int]:
    """Fill in the result, and yield the bytes checked on the way."""
    result.faults += [f"database: {problem}" for problem in archive.database.integrity_problems()]
    if not result.faults and (unindexed := archive.search.count_unindexed()):
        result.faults.append(f"the search index lacks {unindexed:,} of the messages")
    for source in map(archive.sources.get, archive.sources.ids()):
        if lost := sum(stop - start for start, stop in archive.chunks.losses(source.id, source.size)):
            result.damaged[source.id] = _describe_loss(archive, source, lost)
        result.sources, result.bytes = result.sources + 1, result.bytes + source.size - lost
        yield source.size
    for state in archive.files.archived():
        if state.source in result.damaged:
            continue
        same = _matches(archive, state)
        result.files_changed += same is None
        result.files_compared += same is not None
        if same is False:  # An edit in the middle of a file that also grew is the one change that capture misses.
            result.differing.append(places.printable(state.path))
            if not result.faults:
                with archive.writing():
                    archive.files.remove(state.path)
        yield state.matched


def differing_files(archive: Archive) -> list[bytes]:
    """The paths of the files that seem unchanged since they were read, yet differ from their archived copies."""
    return [state.path for state in archive.files.archived() if _matches(archive, state) is False]


def _describe_loss(archive: Archive, source: Source, lost: int) -> str:
    session = f" of session {archive.sessions.get(source.session).label}" if source.session else ""
    return f"{source.location}: {lost:,} of the {source.size:,} archived bytes{session} are damaged"


def _matches(archive: Archive, state: FileState) -> bool | None:
    """Whether the file holds its source's bytes. None if it has changed since it was read, or either is unreadable."""
    assert state.source is not None
    source = archive.sources.get(state.source)
    try:
        with opened(state.path, source.is_compressed_at(state.path)) as file:
            same = all(file.read(len(piece)) == piece for piece in archive.chunks.read(source.id, 0, state.matched))
        return same if signature(os.stat(state.path)) == state.signature else None
    except (OSError, DamagedChunkError):
        return None
