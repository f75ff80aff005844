"""Put together a session of Vibe 3 from its newest snapshot and the journal of what has happened since."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import orjson

from .. import records
from ..capabilities import ReadBeside
from ..fields import milliseconds, strings, table, tables, text, word
from ..records import LONGEST_LINE, Record
from ..stores import Item, UnknownSchemaError

COMPANIONS = ("journal/*.jsonl", "meta.json")

_FORMAT = "unified-session-store/v1"


def gather(current: Record, read: ReadBeside) -> Record:
    """`current` is the file that names the newest generation."""

    def document(name: str) -> Record:
        return records.whole(read(name, LONGEST_LINE))

    if not text(current.get("store_format")).endswith(_FORMAT):
        raise UnknownSchemaError(f"not {_FORMAT}")
    generation = f"generations/{current['generation']}"
    manifest, runtime = document(f"{generation}/manifest.json"), document(f"{generation}/runtime-state.json")
    projection = _Projection(document(f"{generation}/projection-state.json")["snapshot"])
    for chunk in strings(manifest["projection_state"].get("chunks")):
        projection.add(tables(orjson.loads(read(f"chunks/{chunk}.json", LONGEST_LINE))))
    meta: Record = {}
    with suppress(FileNotFoundError):  # Only a top-level session has one.
        meta = document("meta.json")
    projection.replay(read(manifest["recovery_journal_segment"]["path"], LONGEST_LINE))
    shown = table(projection.state.get("session"))
    progress = {
        "updated_at": milliseconds(shown.get("updatedAt")),
        "tokens": shown.get("tokenUsage"),
        "turn": projection.state.get("latestTurn"),
    }
    session = _session(current.get("session_id"), runtime, shown, meta)
    return {"session": session, "entries": list(projection.entries.values()), "progress": progress}


def entry_items(name: str, entries: Iterable[Record], at: int | None) -> Iterator[Item]:
    for entry in entries:
        final = entry.get("generationStatus") != "in_progress"
        yield Item("entries", f"{name} {entry.get('id')}", entry, milliseconds(entry.get("updatedAt")) or at, final)


def _session(name: object, runtime: Record, shown: Record, meta: Record) -> Record:
    """Only the kind tells a child from a fork: both have a `parent_session_id`."""
    identity, metadata = table(runtime.get("identity")), table(runtime.get("session_metadata"))
    is_child = identity.get("kind") == "subagent"
    imported = table(table(runtime.get("import_provenance")).get("source")).get("session_id")
    return {
        "layout": 3,
        "id": name,
        "is_child": is_child,
        "parent": identity.get("parent_session_id") if is_child else None,
        "root": identity.get("root_session_id") if is_child else None,
        "origin": None if is_child else imported or identity.get("parent_session_id"),
        "started_at": milliseconds(shown.get("createdAt")),
        "cwd": metadata.get("cwd"),
        "title": shown.get("title") or meta.get("title"),
        "branch": meta.get("git_branch"),
        "model": word(table(meta.get("config")).get("model_name")) or metadata.get("active_model"),
    }


class _Projection:
    """The conversation as it is shown, and the state around it."""

    def __init__(self, snapshot: Record) -> None:
        self.entries: dict[str, Record] = {}
        self.state: Record = {}
        self._restore(snapshot)

    def add(self, entries: Iterable[Record]) -> None:
        self.entries.update((text(entry.get("id")), entry) for entry in entries)

    def replay(self, journal: bytes) -> None:
        """An entry that the journal removes was said all the same, so it stays."""
        for line in journal.split(b"\n"):
            for record in records.parse(line).records if b'"delta"' in line or b'"snapshot"' in line else ():
                payload = table(record.get("payload"))
                if record.get("type") == "projection_advanced":
                    self._restore(table(payload.get("snapshot")))
                for change in tables(payload.get("delta")):
                    self.add(tables(change.get("entries") or [change.get("entry")]))
                    if change.get("op") == "set_envelope":
                        self.state = table(change.get("state"))

    def _restore(self, snapshot: Record) -> None:
        self.state = snapshot
        self.add(tables(table(snapshot.get("history")).get("entries")))
