"""What Cline records of a session apart from its messages. A row, an index entry and a manifest give the same item."""

import re
from collections.abc import Iterator, Sequence

from ..fields import embedded, moment, table, text
from ..records import Record
from ..stores import Item, Store, require

_LINEAGE = ("session_id", "parent_session_id", "parent_agent_id", "agent_id", "prompt", "started_at")
_KEPT = (*_LINEAGE, "source", "pid", "ended_at", "updated_at", "status", "provider", "model", "cwd", "team_name")
TABLES = {"sessions": (*_KEPT, "metadata_json")}


def versions(store: Store) -> dict[str, str]:
    require(store, {"sessions": (*_LINEAGE, "status", "updated_at")})
    rows = store.query("SELECT session_id, status, updated_at FROM sessions")
    return {row["session_id"]: f"{row['status']} {row['updated_at']}" for row in rows}


def from_database(store: Store, name: str) -> Iterator[Item]:
    for row in store.select("sessions", "session_id = ?", name):
        root, columns = row["parent_session_id"], ", ".join(_LINEAGE)
        # A root's id is a prefix of all its children's, so the primary key finds them.
        query = f"SELECT {columns} FROM sessions WHERE session_id > ? AND session_id < ? ORDER BY rowid"
        yield _item("sessions", row, store.query(query, f"{root}__", f"{root}_`") if root else [])


def from_index(index: Record, name: str) -> Iterator[Item]:
    entries = table(index.get("sessions"))
    if name in entries:
        row = _in_snake_case(table(entries[name]))
        root = f"{row.get('parent_session_id')}__"
        family = [_in_snake_case(table(entry)) for other, entry in entries.items() if other.startswith(root)]
        yield _item("sessions", row, family)


def from_manifest(manifest: Record) -> Iterator[Item]:
    if manifest:
        yield _item("manifest", manifest, [])


def _item(kind: str, row: Record, family: Sequence[Record]) -> Item:
    """The metadata is open to any client, so only the keys that are read are kept."""
    metadata = table(embedded(row.get("metadata_json")) or row.get("metadata"))
    kept = {key: row.get(key) for key in _KEPT} | {
        "title": metadata.get("title"),
        "forked_from": table(metadata.get("fork")).get("forkedFromSessionId"),
        "branch": table(metadata.get("git")).get("branch"),
        "terminal_marker": metadata.get("terminal_marker"),
    }
    if family:
        kept |= _place_in(family, row)
    kept = {key: value for key, value in kept.items() if value is not None}
    at = moment(row.get("updated_at") or row.get("ended_at") or row.get("started_at"))
    return Item(kind, kind, kept, at, compare_by=kept if row.get("status") == "idle" else kept | {"updated_at": None})


def _place_in(family: Sequence[Record], row: Record) -> Record:
    """A child's direct parent, and how many earlier children that one gave the same task."""
    names = [member.get("session_id") for member in family]
    earlier = family[: names.index(row["session_id"])] if row["session_id"] in names else family

    def parent_of(child: Record, before: Sequence[Record]) -> str:
        # A teammate has a session for each of its tasks, and works on one at a time.
        spawner = child.get("parent_agent_id")
        above = (member["session_id"] for member in reversed(before) if spawner and member.get("agent_id") == spawner)
        return next(above, text(child.get("parent_session_id")))

    parent = parent_of(row, earlier)
    twins = [
        other
        for index, other in enumerate(earlier)
        if (other.get("prompt"), teammate_of(other)) == (row.get("prompt"), teammate_of(row))
        and parent_of(other, earlier[:index]) == parent
    ]
    return {"parent": parent, "repeat": len(twins)}


def teammate_of(row: Record) -> str:
    return text(row.get("agent_id")) if "__teamtask__" in text(row.get("session_id")) else ""


def _in_snake_case(entry: Record) -> Record:
    return {re.sub(r"[A-Z]", r"_\g<0>", key).lower(): value for key, value in entry.items()}
