"""Show a conversation once, where a vendor keeps it in several stores. See `Traits.fullness`."""

import orjson

from ...archive import Archive


def fullness_by_source(archive: Archive, session: int) -> dict[int, int]:
    """The fullness of each of the session's transcripts that states one."""
    sources = (source.id for source in archive.sources.holding(session))
    stated = ((source, orjson.loads(archive.sessions.traits(session, source) or "{}")) for source in sources)
    return {source: traits["fullness"] for source, traits in stated if traits.get("fullness")}


def drop_lesser_copies(archive: Archive, session: int) -> None:
    """Remove the messages of all but the fullest store. Their raw lines stay."""
    ranked = fullness_by_source(archive, session)
    fullest = max(ranked.values(), default=0)
    if lesser := [source for source, fullness in ranked.items() if fullness < fullest]:
        archive.search.remove(archive.messages.remove_from(session, lesser))
