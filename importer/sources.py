"""The one way in which bytes enter the archive, whether from a file, a database or a client's request."""

from ..archive import Archive
from ..model.source import Source


def append(archive: Archive, source: Source, data: bytes, modified_at: int, *, ends_line: bool = True) -> None:
    """Add to the end of a source. Without `ends_line`, the bytes wait for the rest of their line to be parsed."""
    if data:
        archive.chunks.append(source.id, source.size, data)
        source.size, source.modified_at = source.size + len(data), modified_at
    if ends_line:
        source.whole = source.size
    archive.sources.save(source)
