"""Find the archived files that speak of a session, though they belong to another and no plugin reads them."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from ...archive import Archive
from ...archive.raw.chunks import DamagedChunkError
from ...model.session import Session
from ...model.source import Source
from ...vendors import PLUGINS


def files_mentioning(archive: Archive, sessions: Mapping[int, Session]) -> list[Source]:
    """The files that hold one of the sessions' ids, and belong to an ancestor that stays."""
    ancestors: dict[int, Session] = {}
    for session in sessions.values():
        parent = session.parent
        while parent and parent not in sessions and parent not in ancestors:
            ancestors[parent] = archive.sessions.get(parent)
            parent = ancestors[parent].parent
    names = {session.name.encode() for session in sessions.values()}
    found: list[Source] = []
    for vendor in {ancestor.vendor for ancestor in ancestors.values() if ancestor.vendor in PLUGINS}:
        for number, _, path in archive.sources.sessionless(vendor):
            if (owner := PLUGINS[vendor].belongs_to(path)) and archive.sessions.find(vendor, owner) in ancestors:
                source = archive.sources.get(number)
                found += [source] if _holds_any(archive, source, names) else []
    return found


def _holds_any(archive: Archive, source: Source, names: Collection[bytes]) -> bool:
    longest, text = max(map(len, names)), b""
    with suppress(DamagedChunkError):
        for piece in archive.chunks.read(source.id, 0, source.size):
            text = text[-longest:] + piece  # A name may span two pieces.
            if any(name in text for name in names):
                return True
    return False
