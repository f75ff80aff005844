"""Tell which sessions have changed, without reading their messages."""

from ..fields import word
from ..stores import Store
from .schema import has, session_tables

# For sessions that no release with a counter has written to. A reply and a prompt queued behind it can both be open.
_TAILS = {
    "session": ("message", "time_created DESC, id DESC", "part"),
    "session_v2": ("session_message", "seq DESC", "session_part"),
}
_TAIL_LENGTH = 2


def session_versions(store: Store) -> dict[str, str]:
    versions: dict[str, str] = {}
    for sessions in session_tables(store):
        counter = (
            "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)" if has(store, "event_sequence") else "NULL"
        )
        busy = "s.time_suspended" if "time_suspended" in store.columns(sessions) else "NULL"
        query = f"""SELECT s.id, printf('%s %s %s;', coalesce({counter}, {_tail(store, sessions)}), s.time_updated,
            {busy}) AS version FROM {sessions} s ORDER BY s.rowid"""
        for row in store.query(query):
            # A migration resets the counter, but also doubles the version, which thus cannot come back to an old value.
            if name := word(row["id"]):
                versions[name] = versions.get(name, "") + row["version"]
    return versions


def _tail(store: Store, sessions: str) -> str:
    messages, newest_first, parts = _TAILS[sessions]
    of_parts = f"(SELECT total(time_updated) FROM {parts} WHERE message_id = m.id)" if has(store, parts) else "0"
    return f"""(SELECT group_concat(printf('%s %d %d', m.id, m.time_updated, {of_parts})) FROM (SELECT id, time_updated
        FROM {messages} WHERE session_id = s.id ORDER BY {newest_first} LIMIT {_TAIL_LENGTH}) m)"""
