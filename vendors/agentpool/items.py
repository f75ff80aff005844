"""A session's rows, as they are archived."""

from collections.abc import Iterator

import orjson

from ..fields import moment, text
from ..records import Record
from ..stores import Item, Store
from . import allowed
from .delegation import delegations_in
from .messages import is_streamed, messages_in

TAIL = 4
"""How many of a session's newest messages may still be rewritten: a turn's two, and prompts queued behind it."""


def conversations(store: Store, name: str | None = None) -> list[Record]:
    """All, or the one named. Only the named keys of `metadata_json` leave SQLite."""
    columns = store.columns("conversation")
    chosen = [f"c.{column}" for column in columns if column != "metadata_json"]
    if "metadata_json" in columns:
        valid = "CASE WHEN json_valid(CAST(c.metadata_json AS TEXT)) THEN CAST(c.metadata_json AS TEXT) END"
        chosen += (
            f"CASE json_type({valid}, '$.{key}') WHEN 'text' THEN json_extract({valid}, '$.{key}') END AS {key}"
            for key in allowed.METADATA
        )
    query = f"SELECT {', '.join(chosen)} FROM conversation c"
    return store.query(query) if name is None else store.query(f"{query} WHERE c.id = ?", name)


def of_session(store: Store, name: str, memory: Record) -> Iterator[Item]:
    """Keeps in `memory` its `status`, and as `settled` the rowid and id of the newest message before the tail."""
    status = None
    for row in conversations(store, name):
        status = text(row.get("status"))
        yield _conversation(store, row)
    before_tail = "SELECT rowid AS number, id FROM message WHERE session_id = ? ORDER BY rowid DESC LIMIT 1 OFFSET ?"
    settled = next(([row["number"], str(row["id"])] for row in store.query(before_tail, name, TAIL)), None)
    # Closing or resuming is the occasion to look at everything again.
    unchanged = settled and status == memory.get("status") and _still_stands(store, memory.get("settled"))
    after = min(settled[0], memory["settled"][0]) if settled and unchanged else 0
    for row in store.select("message", "session_id = ? AND rowid > ?", name, after):
        yield _message(store, row)
    memory.update(status=status, settled=settled)


def _still_stands(store: Store, settled: list[object] | None) -> bool:
    """Deleting rows, or VACUUM, gives their numbers to others."""
    return bool(settled and store.query("SELECT 1 FROM message WHERE rowid = ? AND id = ?", *settled))


def _conversation(store: Store, row: Record) -> Item:
    heartbeat = moment(row.pop("last_active", None))
    metadata = {key: value for key in allowed.METADATA if (value := row.pop(key, None))}
    row |= {"model": allowed.model_name(row.get("model")), "metadata_json": metadata}
    for parent in store.query("SELECT agent_name FROM conversation WHERE id = ?", row.get("parent_id")):
        row["parent_agent_name"] = parent["agent_name"]  # It helps to tell a fork from a child.
    return Item("conversation", row["id"], row, heartbeat or moment(row["start_time"]))


def _message(store: Store, stored: Record) -> Item:
    row = allowed.message_row(stored)
    # Whether a call went to a team shows only in the rest of the database, which is not at hand when lines are read.
    if teams := [name for name in _called(row) if not _is_agent(store, name, row.get("timestamp"))]:
        row["called_teams"] = teams
    unanswered = is_streamed(row) and row["role"] == "assistant" and not row["content"]
    return Item("message", str(row["id"]), row, moment(row.get("timestamp")), final=not unanswered)


def _called(row: Record) -> list[str]:
    try:
        return [] if is_streamed(row) else sorted({call.target for call in delegations_in(messages_in(row))})
    except orjson.JSONEncodeError:  # Nested too deeply to show. The row is archived, and then counts as damaged.
        return []


def _is_agent(store: Store, name: str, by: object) -> bool:
    """An agent gets its row when it is first run. A team gets none, or one that says what it is."""
    no_team = "AND agent_type IS NOT 'team'" if "agent_type" in store.columns("conversation") else ""
    query = f"SELECT 1 FROM conversation WHERE agent_name = ? AND (+start_time > ?) IS NOT 1 {no_team} LIMIT 1"
    return bool(store.query(query, name, by))
