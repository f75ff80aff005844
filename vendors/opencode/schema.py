"""The tables that may be read. Credentials share the file, and a session's `share_url` lets anyone read it."""

from typing import NamedTuple

from ..stores import Store, UnknownSchemaError, require

# Items bear the 1.x tables' names in both generations, so that a migration makes none of them new.
SESSION, MESSAGE = "session", "message"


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
_ABOUT = ("slug", "version", "agent", "model", "time_archived")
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
