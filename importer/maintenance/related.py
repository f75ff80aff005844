"""Which sessions and sources go with a session, when it is erased or restored."""

from collections.abc import Iterable, Mapping

from ...archive import Archive
from ...model.session import Session
from ...model.source import Source
from ...vendors import PLUGINS


def with_descendants(archive: Archive, chosen: Iterable[int], *, inferred: bool) -> dict[int, Session]:
    """The sessions, their descendants, orchestrators' records of them, and any session stored inside their files."""
    get = archive.sessions.get
    found: dict[int, Session] = {}
    waiting = {get(session).merged_into or session for session in chosen}
    while waiting:
        found.update((session, get(session)) for session in sorted(waiting))
        below = (s.id for s in map(get, archive.erasure.below(waiting)) if inferred or s.provenance != "inferred")
        held = map(archive.sources.held_in, archive.erasure.transcripts(waiting))
        waiting = set(below).union(*held) - found.keys()
    return found


def sources_of(archive: Archive, sessions: Mapping[int, Session]) -> list[tuple[Source, int]]:
    """Every generation of each file that belongs to these sessions alone, paired with its session."""
    sources = archive.sources
    transcripts = list(map(sources.get, archive.erasure.transcripts(sessions)))
    owners = {source.id: source.session or 0 for source in transcripts}
    names = {(source.vendor, source.name): owners[source.id] for source in transcripts}
    for source, session in archive.erasure.describing(sessions):
        if source not in owners and (sidecar := sources.get(source)).kind == "sidecar":
            owners[source] = names[sidecar.vendor, sidecar.name] = session
    for name, session in archive.erasure.overflow_files(sessions):
        names[sessions[session].vendor, name] = session
    for vendor in {session.vendor for session in sessions.values()}:
        for source, name, path in sources.sessionless(vendor):
            ref = PLUGINS[vendor].belongs_to(path) if vendor in PLUGINS else None
            session = names.get((vendor, name)) or (ref and archive.sessions.find(vendor, ref))
            if session and session in sessions:
                owners.setdefault(source, session)
    return [(sources.get(source), session) for source, session in sorted(owners.items())]
