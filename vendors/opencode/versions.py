"""Tell which sessions have changed, without reading their messages."""

from ..fields import word
from ..stores import Store
from .schema import Generation, generations_in, has

# For sessions that no release with a counter has written to. A reply and a prompt queued behind it can both be open.
_TAIL_LENGTH = 2
_RECENT_ROWS = 16


def session_versions(store: Store, *, only_recent: bool = False) -> dict[str, str]:
    versions: dict[str, str] = {}
    generations = generations_in(store)
    where = f"WHERE s.id IN ({_recent(store, generations)})" if only_recent else ""
    for generation in generations:
        sessions = generation.sessions
        counter = (
            "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)" if has(store, "event_sequence") else "NULL"
        )
        busy = "s.time_suspended" if "time_suspended" in store.columns(sessions) else "NULL"
        query = f"""SELECT s.id, printf('%s %s %s;', coalesce({counter}, {_tail(store, generation)}), s.time_updated,
            {busy}) AS version FROM {sessions} s {where} ORDER BY s.rowid"""
        for row in store.query(query):
            # A migration resets the counter, but also doubles the version, which thus cannot come back to an old value.
            if name := word(row["id"]):
                versions[name] = versions.get(name, "") + row["version"]
    return versions


def _recent(store: Store, generations: list[Generation]) -> str:
    """The sessions with the newest rows. Only the rowid has an index that tells."""
    places = [(g.sessions, "id") for g in generations]
    places += [(name, "session_id") for g in generations for name in (g.messages, g.parts) if has(store, name)]
    newest = f"SELECT * FROM (SELECT {{1}} FROM {{0}} ORDER BY rowid DESC LIMIT {_RECENT_ROWS})"
    return " UNION ALL ".join(newest.format(*place) for place in places)


def _tail(store: Store, generation: Generation) -> str:
    messages, newest_first, parts = generation.messages, generation.newest_first, generation.parts
    of_parts = f"(SELECT total(time_updated) FROM {parts} WHERE message_id = m.id)" if has(store, parts) else "0"
    return f"""(SELECT group_concat(printf('%s %d %d', m.id, m.time_updated, {of_parts})) FROM (SELECT id, time_updated
        FROM {messages} WHERE session_id = s.id ORDER BY {newest_first} LIMIT {_TAIL_LENGTH}) m)"""
