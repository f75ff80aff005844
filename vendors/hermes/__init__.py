"""Hermes Agent: every session of a profile in one SQLite file."""

from collections.abc import Iterator
from pathlib import Path

from ...model.facts import Header
from ...model.session import Ref
from .. import roots
from ..fields import listed, only, seconds
from ..plugin import Record
from ..session_tables import MESSAGE, SESSION, USAGE, Entry, SessionTables
from ..stores import Item, Store
from . import copies, relatives
from .messages import decoded
from .parser import SPAWN, HermesParser

_REQUIRED = {
    "sessions": ("id", "source", "model", "model_config", "parent_session_id", "started_at", "ended_at", "end_reason"),
    "messages": ("id", "session_id", "role", "content", "tool_calls", "tool_call_id", "tool_name", "timestamp"),
}
_ABOUT = ("title", "cwd", "git_branch")
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_FIGURES = (*_TOKENS, "estimated_cost_usd", "actual_cost_usd")
_SAID = ("role", "content", "tool_calls", "tool_call_id", "tool_name")


class Hermes(SessionTables):
    name = "hermes"
    version = 1
    roots = roots.hermes
    files = ("state.db",)
    required = _REQUIRED
    bulky = ("model_config",)
    tables = {  # noqa: RUF012
        "sessions": (*_REQUIRED["sessions"], *_ABOUT, *_FIGURES, "billing_provider", "message_count", "rewind_count"),
        "messages": (*_REQUIRED["messages"], "finish_reason", "reasoning", "reasoning_content", "active", "compacted"),
        "session_model_usage": ("session_id", "model", "billing_provider", "task", *_FIGURES),
    }
    parser = HermesParser
    reads = SessionTables.reads | {SPAWN}
    ignored_files = ("sessions/*", "logs/*")
    programs = ("hermes", "hermes-agent")
    no_new_session = ("--resume", "-r", "--continue", "-c")
    session_variable = "HERMES_SESSION_ID"
    variable_is_exact = False

    def resume_command(self, name: str, location: str) -> list[str]:
        folder = Path(location).parent
        return ["hermes", "--resume", name, *(("-p", folder.name) if folder.parent.name == "profiles" else ())]

    def signs_of_change(self, store: Store) -> list[str]:
        return [
            "SELECT id FROM messages WHERE session_id = s.id ORDER BY timestamp DESC LIMIT 1",
            """SELECT count(*) FROM sessions child WHERE child.parent_session_id = s.id
                AND EXISTS (SELECT 1 FROM messages WHERE session_id = child.id)""",
        ]

    def session_items(self, store: Store, session: Record) -> Iterator[Item]:
        row = only(session, ("id", "source", "model", "started_at", "ended_at", "end_reason", *_ABOUT))
        yield Item(SESSION, session["id"], row | relatives.lineage_of(store, session), _last_time(store, session))
        for spawn in relatives.spawns(store, session):
            yield Item(SPAWN, spawn["child"], spawn, seconds(spawn["timestamp"]))

    def outline(self, store: Store, session: Record) -> list[Entry]:
        return copies.outline(store, session)

    def message_item(self, store: Store, session: Record, key: str, row: Record) -> Item:
        kept = only(row, (*_SAID, "timestamp", "finish_reason", "inherited"))
        kept["content"], kept["tool_calls"] = decoded(row["content"]), listed(row["tool_calls"])
        kept["reasoning"] = row.get("reasoning") or row.get("reasoning_content")
        # Its key already stands for what it says. A rewrite changes only its time, or shortens it.
        return Item(MESSAGE, key, kept, seconds(row["timestamp"]), compare_by=key)

    def usage_items(self, store: Store, session: Record, memory: Record) -> Iterator[Item]:
        """Running totals for each model. Rows with a `task` are side requests, which Hermes leaves out of its own."""
        where = "session_id = ?" + " AND task = ''" * ("task" in store.columns("session_model_usage"))
        at = _last_time(store, session)
        for index, row in enumerate([*store.select("session_model_usage", where, session["id"])] or [session]):
            if any(row.get(name) for name in _TOKENS):
                yield Item(USAGE, f"{session['id']} {index}", only(row, ("model", "billing_provider", *_FIGURES)), at)

    def header_of(self, row: Record) -> Header:
        return Header(Ref(row["conversation"]), "subagent" if row["is_child"] else "not_subagent")


def _last_time(store: Store, session: Record) -> int | None:
    """A session's row has no time of its last change."""
    newest = store.query("SELECT max(timestamp) AS at FROM messages WHERE session_id = ?", session["id"])[0]["at"]
    return max(filter(None, map(seconds, (newest, session["ended_at"]))), default=None)
