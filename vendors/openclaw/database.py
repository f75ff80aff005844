"""Read an agent's SQLite file. Credentials share it, so only the columns named here are opened."""

import io
from collections.abc import Iterator

from .. import records
from ..fields import embedded, milliseconds, moment, table, word
from ..records import Record
from ..stores import Item, Store, require
from . import listing
from .messages import EVENT, entry_in

_REQUIRED = {
    "session_windows": ("session_id", "session_key", "created_at", "updated_at"),
    "transcript_events": ("session_id", "seq", "event_json", "created_at"),
}
_ABOUT = ("spawned_by", "previous_session_id", "status", "ended_at", "display_name")
_DELETED = "session_transcript_archives"
_COLD = "session_transcript_cold_archives"
_REWRITES = "transcript_rewrite_watermarks"
TABLES = {
    "session_windows": (*_REQUIRED["session_windows"], *_ABOUT),
    "transcript_events": (*_REQUIRED["transcript_events"], "event_zstd"),
    "session_nodes": ("session_key", "label", "spawned_by", "fork_source_session_id", "updated_at"),
    _DELETED: ("session_id", "generation", "session_key", "archive_blob", "created_at"),
    _COLD: ("session_id", "generation", "archive_blob"),
    _REWRITES: ("session_id", "generation"),
}

_ZSTANDARD = b"\x28\xb5\x2f\xfd"


def versions(store: Store) -> dict[str, str]:
    """For each session, a value that changes whenever it does. No entry is read for it."""
    require(store, _REQUIRED)
    signs = ["w.updated_at", "(SELECT max(seq) FROM transcript_events WHERE session_id = w.session_id)"]
    for name in filter(store.columns, (_REWRITES, _COLD)):
        signs.append(f"(SELECT generation FROM {name} WHERE session_id = w.session_id)")
    if store.columns("session_nodes"):
        signs.append("(SELECT updated_at FROM session_nodes WHERE session_key = w.session_key)")
    query = f"SELECT w.session_id, printf('{'%s ' * len(signs)}', {', '.join(signs)}) AS version FROM session_windows w"
    if store.columns(_DELETED):
        query += f" UNION ALL SELECT session_id, generation FROM {_DELETED}"
    found: dict[str, str] = {}
    for row in store.query(query):
        found[row["session_id"]] = found.get(row["session_id"], "") + row["version"]
    return found


def rows(store: Store, name: str, memory: Record) -> Iterator[Item]:
    """Keeps in `memory` the last `seq` that was read, which holds while the `generation` stays the same."""
    window, generation = _first(store, "session_windows", name), _first(store, _REWRITES, name).get("generation")
    archives = [row for kept in (_DELETED, _COLD) for row in store.select(kept, "session_id = ?", name)]
    # A forked child leaves a row with no entries behind, which is no session.
    if window and (archives or store.query("SELECT seq FROM transcript_events WHERE session_id = ? LIMIT 1", name)):
        yield _listing(store, window)
    elif deleted := next((row for row in archives if "session_key" in row), None):
        yield listing.item(name, deleted["session_key"], deleted["created_at"])
    for archive in archives:
        yield from _archived(archive["archive_blob"] or b"")
    after = memory.get("seq", -1) if memory.get("generation") == generation else -1
    for row in store.select("transcript_events", "session_id = ? AND seq > ?", name, after, order="seq"):
        after = row["seq"]
        yield _event(_entry(row), str(after), milliseconds(row["created_at"]))
    memory.update(seq=after, generation=generation)


def _listing(store: Store, window: Record) -> Item:
    key = window["session_key"]
    node = table(next(store.select("session_nodes", "session_key = ?", key), None))
    spawner, shown = window.get("spawned_by") or node.get("spawned_by"), window.get("display_name")
    query = """SELECT session_id FROM session_windows w WHERE session_key = ? AND created_at <= ?
        AND EXISTS (SELECT 1 FROM transcript_events WHERE session_id = w.session_id) ORDER BY created_at DESC LIMIT 1"""
    parents = store.query(query, spawner, window["created_at"]) if spawner else []
    return listing.item(
        window["session_id"],
        key,
        window["updated_at"],
        spawned_by=spawner,
        parent=parents[0]["session_id"] if parents else None,
        origin=window.get("previous_session_id") or node.get("fork_source_session_id"),
        title=node.get("label") or (None if shown == key.rpartition(":")[2] else shown),
        status=window.get("status"),
        ended_at=window.get("ended_at"),
    )


def _entry(row: Record) -> Record:
    """The entry in a row. One that cannot be read is kept as it is stored, under `damaged`."""
    from ...model.compression import zstd

    content = row["event_json"]
    if content is None:
        try:
            with zstd.ZstdFile(io.BytesIO(row.get("event_zstd") or b"")) as stream:
                content = records.decode(stream.read(records.LONGEST_LINE))
        except (zstd.ZstdError, EOFError):
            return {"damaged": row["event_zstd"]}
    return table(embedded(content)) or {"damaged": content}


def _archived(blob: bytes) -> Iterator[Item]:
    from ...model.compression import zstd

    with zstd.ZstdFile(io.BytesIO(blob)) if blob.startswith(_ZSTANDARD) else io.BytesIO(blob) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(records.LONGEST_LINE), b"")):
            for entry in filter(None, map(entry_in, records.parse(line).records)):
                yield _event(entry, str(number), moment(entry.get("timestamp")))


def _event(entry: Record, place: str, at: int | None) -> Item:
    """An entry's item. Its key is the id, so a deleted session's archive adds nothing to what was already read."""
    return Item(EVENT, word(entry.get("id")) or place, entry, at)


def _first(store: Store, name: str, session: str) -> Record:
    return table(next(store.select(name, "session_id = ?", session), None))
