"""Check the archive against its own checksums, and against the files that are still on disk."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...archive import Archive
from ...archive.chunks import DamagedChunkError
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
    problems: list[str] = field(default_factory=list[str])


def verify(archive: Archive, result: Verification) -> Iterator[int]:
    """Fills in the result, and yields the bytes checked as it goes."""
    result.problems += [f"database: {problem}" for problem in archive.database.integrity_problems()]
    sound = not result.problems
    damaged: set[int] = set()
    for source in map(archive.sources.get, archive.sources.ids()):
        result.sources += 1
        try:
            for piece in archive.chunks.read(source.id, 0, source.size):
                result.bytes += len(piece)
                yield len(piece)
        except DamagedChunkError:
            damaged.add(source.id)
            result.problems.append(
                f"{source.location}: its archived copy is damaged; restore the archive from a backup"
            )
    for state in archive.files.archived():
        assert state.source is not None
        if state.source in damaged:
            continue
        same = _matches(archive, state, archive.sources.get(state.source))
        result.files_changed += same is None
        result.files_compared += same is not None
        if same is False:
            # An edit in the middle of a file that also grew is the one change that capturing does not see.
            if sound:
                with archive.writing():
                    archive.files.remove(state.path)
            result.problems.append(
                f"{places.printable(state.path)}: differs from its archived copy; run `kintail import`"
            )
        yield state.matched


def _matches(archive: Archive, state: FileState, source: Source) -> bool | None:
    try:
        with opened(state.path, compressed=source.kind == "transcript" and state.path.endswith(b".zst")) as file:
            same = all(file.read(len(piece)) == piece for piece in archive.chunks.read(source.id, 0, state.matched))
        return same if signature(os.stat(state.path)) == state.signature else None
    except OSError:
        return None
