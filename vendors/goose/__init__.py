"""Goose: every session in one SQLite file, and in early releases a rewritten file for each."""

import re
from collections.abc import Iterable, Iterator

from ...model import clock
from ...model.facts import Header
from ...model.session import Ref
from .. import roots
from ..fields import embedded, listed, moment, only, seconds, table, tables, text, word
from ..plugin import Claimed, Record
from ..session_tables import MESSAGE, SESSION, USAGE, Entry, SessionTables
from ..stores import Item, Store
from . import early_files
from .messages import BLOCKS, child_in
from .parser import TOTALS, GooseParser

_REQUIRED = {
    "sessions": ("id", "working_dir", "created_at", "updated_at"),
    "messages": ("id", "session_id", "role", "content_json", "created_timestamp"),
}
_ABOUT = ("name", "description", "session_type", "parent_session_id", "provider_name")
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_COUNTED_ID = re.compile(r"\d{8}_\d{1,5}")
_HEAD_START = 2 * clock.SECOND  # A session's own first message can be made just before its row.
_OLDEST_HOLDER = """SELECT s.id FROM messages m CROSS JOIN sessions s ON s.id = m.session_id
    WHERE m.message_id = ? AND +m.created_timestamp = ? AND s.rowid < (SELECT rowid FROM sessions WHERE id = ?)
    ORDER BY s.rowid LIMIT 1"""


class Goose(SessionTables):
    name = "goose"
    version = 1
    roots = roots.goose
    folders = ("sessions",)
    required = _REQUIRED
    bulky = ("recipe_json",)
    tables = {  # noqa: RUF012
        "sessions": (*_REQUIRED["sessions"], *_ABOUT, *TOTALS, "model_config_json", "recipe_json"),
        "messages": (*_REQUIRED["messages"], "message_id", "metadata_json"),
        "usage_ledger": ("id", "session_id", "created_timestamp", "model", *_TOKENS, "cost", "cost_source"),
    }
    parser = GooseParser
    programs = ("goose",)
    writes_calls_late = True
    resumes_with = ("goose", "session", "--resume", "--session-id")
    no_new_session = ("--resume", "-r", "--no-session")
    session_variable = "AGENT_SESSION_ID"

    def enters(self, folder: str) -> bool:
        return False

    def claim(self, path: str) -> Claimed | None:
        if early_files.PATH.fullmatch(path):
            return Claimed("transcript", path, form="document")
        return super().claim(path) if path == "sessions/sessions.db" else None

    def parse_document(self, path: str, content: bytes) -> Record:
        return early_files.parse(content)

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        return early_files.items(path, document)

    def source_name(self, session: Record) -> str:
        """Ids are counted per day and per database, and a deleted session's is given out again."""
        return f"{session['id']}\n{session['created_at']} {session['working_dir']}"

    def signs_of_change(self, store: Store) -> list[str]:
        growing = (name for name in ("messages", "usage_ledger") if store.columns(name))
        return [f"SELECT max(id) FROM {name} WHERE session_id = s.id" for name in growing]

    def session_items(self, store: Store, session: Record) -> Iterator[Item]:
        # A recipe and a model's settings can hold keys, so only their names are taken.
        row = only(session, ("id", "working_dir", "created_at", *_ABOUT)) | {
            "model": word(table(embedded(session.get("model_config_json"))).get("model_name")),
            "recipe": word(table(embedded(session.get("recipe_json"))).get("title")),
            "scope": _scope(store, session["id"]),
            "parent": _named(store, session.get("parent_session_id")),
        }
        yield Item(SESSION, session["id"], row, moment(session["updated_at"]))

    def outline(self, store: Store, session: Record) -> list[Entry]:
        """Compaction inserts every row again under a new number, but with the same `message_id`."""
        mark = f"coalesce({_message_id(store)}, role || ' ' || created_timestamp)"
        query = f"SELECT id, {mark} AS mark FROM messages WHERE session_id = ? ORDER BY id"
        return [Entry(row["id"], str(row["mark"])) for row in store.query(query, session["id"])]

    def message_item(self, store: Store, session: Record, key: str, row: Record) -> Item:
        content, at = listed(row["content_json"]), seconds(row["created_timestamp"])
        metadata = table(embedded(row.get("metadata_json")))
        kept = only(row, ("message_id", "role", "created_timestamp")) | {"content": content, "metadata": metadata}
        if origin := _origin(store, session, row):
            kept["origin"] = origin
        elif children := [child for block in tables(content) if (child := child_in(block))]:
            kept["children"] = {child: _scope(store, child) for child in children}
        return Item(MESSAGE, key, kept, at, compare_by=[content, self.may_change(kept)])

    def may_change(self, row: Record) -> bool:
        """A result can name a background child before that has the first message by which it is known."""
        return not all(table(row.get("children")).values())

    def usage_items(self, store: Store, session: Record, memory: Record) -> Iterator[Item]:
        for row in store.select("usage_ledger", "session_id = ? AND +id > ?", session["id"], memory.get("ledger", 0)):
            memory["ledger"] = row["id"]
            yield Item(USAGE, f"{row['id']} {row['created_timestamp']}", row, seconds(row["created_timestamp"]))
        if "ledger" not in memory:
            yield from early_files.totals(session, moment(session["updated_at"]))

    def header_of(self, row: Record) -> Header:
        is_child = row.get("session_type") == "sub_agent"
        return Header(Ref(row["id"], row["scope"]), "subagent" if is_child else "not_subagent")

    def record_type(self, record: Record) -> str | None:
        kinds = (text(block.get("type")) for block in tables(record["row"].get("content")))
        return next((f"content/{kind}" for kind in kinds if kind not in BLOCKS), record["table"])


def _message_id(store: Store) -> str:
    return "message_id" if "message_id" in store.columns("messages") else "NULL"


def _scope(store: Store, name: str) -> str:
    """What tells a session from its namesakes on other machines: the id, or else the time, of its first message."""
    message_id = _message_id(store) if _COUNTED_ID.fullmatch(name) else "NULL"  # An early file may have no ids.
    scope = f"coalesce({message_id}, created_timestamp)"
    query = f"SELECT {scope} AS scope FROM messages WHERE session_id = ? ORDER BY id LIMIT 1"
    return next((str(row["scope"]) for row in store.query(query, name)), "")


def _named(store: Store, name: object) -> tuple[str, str] | None:
    """A session's id and scope. One that was deleted gets a scope that no session has."""
    return (given, _scope(store, given) or "deleted") if (given := word(name)) else None


def _origin(store: Store, session: Record, row: Record) -> tuple[str, str] | None:
    """The session that a fork copied this message from. Only the `message_id` that they share points to it."""
    at, born = seconds(row["created_timestamp"]) or 0, moment(session["created_at"]) or 0
    if at > born or not _COUNTED_ID.fullmatch(session["id"]):
        return None
    if row.get("message_id"):
        for holder in store.query(_OLDEST_HOLDER, row["message_id"], row["created_timestamp"], session["id"]):
            return _named(store, holder["id"])
    return (f"unknown origin of {session['id']}", "deleted") if at < born - _HEAD_START else None
