"""The tables that may be read, and which sessions in them have changed.

Credentials share the file, and a session's `share_url` lets anyone read it, so only the columns named here are opened.
"""

from typing import NamedTuple

from ..fields import word
from ..stores import Store, UnknownSchemaError, require

# Items bear the 1.x tables' names in both generations, so that a migration makes none of them new.
SESSION, MESSAGE = "session", "message"
REMOVAL = "removal"
"""An item that is no row. It names the prompts that a revert has deleted."""

# For sessions that no release with a counter has written to. A reply and a prompt queued behind it can both be open.
_TAIL_LENGTH = 2
_RECENT_ROWS = 16


class Generation(NamedTuple):
    sessions: str
    messages: str
    order: str
    newest_first: str
    parts: str
    part_order: str
    is_reply: str


FIRST = Generation(
    "session",
    "message",
    "time_created, id",
    "time_created DESC, id DESC",
    "part",
    "id",
    "CASE WHEN json_valid(data) THEN json_extract(data, '$.role') = 'assistant' END",
)
SECOND = Generation("session_v2", "session_message", "seq", "seq DESC", "session_part", "ordinal", "type = 'assistant'")

_ROW = ("session_id", "time_created", "time_updated", "data")
_SESSION = ("id", "parent_id", "directory", "title", "time_created", "time_updated")
_REQUIRED = {
    "session": _SESSION,
    "message": ("id", *_ROW),
    "part": ("id", "message_id", *_ROW),
    "session_v2": _SESSION,
    "session_message": ("id", "type", "seq", *_ROW),
    "session_part": ("message_id", "ordinal", "type", "call_id", *_ROW),
    "event_sequence": ("aggregate_id", "seq"),
}
_ABOUT = ("slug", "version", "agent", "model", "time_archived", "revert")
_OPTIONAL = {
    "session": _ABOUT,
    "session_v2": (*_ABOUT, "fork_session_id", "time_idle", "idle_outcome", "time_suspended"),
}
_COMPANIONS = {FIRST: (FIRST.messages, FIRST.parts), SECOND: (SECOND.messages,)}

TABLES = {name: (*columns, *_OPTIONAL.get(name, ())) for name, columns in _REQUIRED.items()}


def has(store: Store, name: str) -> bool:
    return set(_REQUIRED[name]) <= set(store.columns(name))


def generations_in(store: Store) -> list[Generation]:
    """Oldest first. 1.x has a `session_message` too, so only the tables of sessions tell them apart."""
    present = [generation for generation in _COMPANIONS if store.columns(generation.sessions)]
    if not present:
        raise UnknownSchemaError("no table session or session_v2")
    for generation in present:
        require(store, {name: _REQUIRED[name] for name in (generation.sessions, *_COMPANIONS[generation])})
    return present


def session_versions(store: Store, *, only_recent: bool = False) -> dict[str, str]:
    """For each session, a value that changes whenever it does. No message is read for it."""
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
