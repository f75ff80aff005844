"""Show a conversation once, where a vendor keeps it in several stores. See `Traits.fullness`."""

from ...archive import Archive
from ...model.traits import Traits


def fullness_by_source(archive: Archive, session: int) -> dict[int, int]:
    """The fullness of each of the session's transcripts that states one. Empty if it has only one transcript."""
    sources = archive.sources.ids_holding(session)
    if len(sources) < 2:
        return {}
    stated = ((source, Traits.from_json(archive.sessions.traits(session, source))) for source in sources)
    return {source: traits.fullness for source, traits in stated if traits.fullness}


def drop_lesser_copies(archive: Archive, session: int) -> None:
    """Remove the messages of all but the fullest store. Their raw lines stay."""
    ranked = fullness_by_source(archive, session)
    fullest = max(ranked.values(), default=0)
    if lesser := [source for source, fullness in ranked.items() if fullness < fullest]:
        archive.search.remove(archive.messages.remove_from(session, lesser))
