"""The tables that may be read. Credentials share the file, and a session's `share_url` lets anyone read it."""

from ..stores import Store, UnknownSchemaError

# Items bear the 1.x tables' names in both generations, so that a migration makes none of them new.
SESSION, MESSAGE = "session", "message"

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
_COMPANIONS = {"session": ("message", "part"), "session_v2": ("session_message",)}

TABLES = {name: (*columns, *_OPTIONAL.get(name, ())) for name, columns in _REQUIRED.items()}


def has(store: Store, name: str) -> bool:
    return set(_REQUIRED[name]) <= set(store.columns(name))


def session_tables(store: Store) -> list[str]:
    """Oldest first. 1.x has a `session_message` too, so only these tell the generations apart."""
    present = [name for name in _COMPANIONS if store.columns(name)]
    if not present:
        raise UnknownSchemaError("no table session or session_v2")
    for name in (needed for sessions in present for needed in (sessions, *_COMPANIONS[sessions])):
        if not store.columns(name):
            raise UnknownSchemaError(f"no table {name}")
        if missing := [column for column in _REQUIRED[name] if column not in store.columns(name)]:
            raise UnknownSchemaError(f"no column {name}.{missing[0]}")
    return present
