"""OpenCode 1.x and 2.x: every session in one SQLite file. Each session becomes a source."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...model.facts import Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import TERSE, Located, WireStream
from ..fields import table, tables, word
from ..plugin import Claimed, Plugin, Record
from ..stores import Item, Store
from .changes import changed_items
from .entries import as_item, entry_of
from .messages import messages_in
from .parser import OpenCodeParser
from .schema import MESSAGE, REMOVAL, SESSION, TABLES, session_versions

_NOT_ON_THE_WIRE = ("idle", "system")  # 1.x stores nothing like them.
_KINDS = ("user", "assistant", "synthetic", "system", "idle", "shell", "skill", "compaction", "location-switched")
_PARTS = ("text", "reasoning", "tool", "file", "subtask")
_IGNORED_PARTS = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction")


class OpenCode(Plugin):
    """A fork of the program can subclass this, with its own `name`, `roots` and `files`."""

    name = "opencode"
    version = 2
    roots = roots.opencode
    files = ("opencode.db", "opencode-*.db")
    tables = TABLES
    parser = OpenCodeParser
    reads = frozenset((SESSION, REMOVAL, *_KINDS))
    ignores = frozenset(("agent-switched", "model-switched"))
    wire_format = replace(TERSE, end_reason="opencode-import")
    programs = ("opencode", "opencode2", "opencode-ai", "@opencode/cli")
    resumes_with = ("opencode", "--session")
    no_new_session = ("--continue", "-c", "--session", "-s")
    session_variable = "OPENCODE_SESSION_ID"
    found_by_folder = True
    service_arguments = ("serve", "web", "acp", "service")

    def claim(self, path: str) -> Claimed:
        """Only `files` and the one that a variable names, which can have any name, are ever offered."""
        return Claimed("transcript", path, form="database")

    def versions(self, store: Store) -> Mapping[str, str]:
        return session_versions(store)

    def recent_versions(self, store: Store) -> Mapping[str, str]:
        return session_versions(store, only_recent=True)

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        return changed_items(store, name, memory)

    def locate(self, stream: WireStream) -> Located:
        name = stream.agent or stream.root
        return Located(name, Header(Ref(name), "subagent" if stream.agent else "not_subagent", born=stream.started_at))

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        row = table(record.get("row"))
        if record.get("table") != SESSION or not (name := word(row.get("id"))):
            return None
        return Header(Ref(name), "subagent" if row.get("parent_id") else "not_subagent")

    def record_type(self, record: Record) -> str | None:
        """A message goes by its role or type, unless it has a part of an unknown type."""
        item = as_item(record)
        if item["table"] != MESSAGE:
            return item["table"]
        row, data = item["row"], table(item["row"]["data"])
        parts = (*tables(data.get("content")), *(table(part["data"]) for part in tables(row["parts"])))
        for kind in filter(None, (word(part.get("type")) for part in parts)):
            if kind not in _PARTS and kind not in _IGNORED_PARTS:
                return f"part/{kind}"
        return word(row.get("type") or data.get("role"))

    def messages(self, record: Record) -> list[Message]:
        item = as_item(record)
        return messages_in(entry_of(item["row"])) if item["table"] == MESSAGE else []

    def wire_form(self, record: Record) -> Record | None:
        if record["table"] != MESSAGE or record["stage"] not in ("final", "abandoned"):
            return None
        entry = entry_of(record["row"])
        if entry.kind in _NOT_ON_THE_WIRE or not (entry.parts or entry.kind == "assistant"):
            return None
        return {"info": entry.info, "parts": entry.parts}
