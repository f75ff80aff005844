"""OpenCode 1.x and 2.x: every session in one SQLite file. Each session becomes a source."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from ..capabilities import TERSE, Located, WireStream
from ..fields import table, word
from ..plugin import Claimed, Plugin, Reader, Record, SingleFile, default_and_override
from ..stores import Item, Store
from .changes import changed_items
from .entries import entry_of
from .messages import messages_in
from .schema import MESSAGE, SESSION, TABLES
from .transcript import Transcript
from .versions import session_versions
from .wire import as_item

_NOT_ON_THE_WIRE = ("idle", "system")  # 1.x stores nothing like them.


class OpenCode(Plugin):
    name = "opencode"
    version = 1
    files = ("opencode.db", "opencode-*.db")
    tables = TABLES
    wire_format = replace(TERSE, end_reason="opencode-import")
    programs = ("opencode", "opencode2", "opencode-ai", "@opencode/cli")
    no_new_session = ("--continue", "-c", "--session", "-s")
    session_variable = "OPENCODE_SESSION_ID"

    def roots(self, home: Path, environment: Mapping[str, str]) -> list[Path | SingleFile]:
        shared = default_and_override(home / ".local/share", environment.get("XDG_DATA_HOME"))
        folders = [folder / "opencode" for folder in shared]
        named = environment.get("OPENCODE_DB")
        if not named or named == ":memory:":
            return [*folders]
        files = dict.fromkeys(folder / named for folder in folders)
        return [*folders, *(SingleFile(file) for file in files if not os.path.isdir(file))]

    def claim(self, path: str) -> Claimed:
        """Only `files` and the one in `OPENCODE_DB`, which can have any name, are ever offered."""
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

    def reader(self, path: str, header: Header, memory: Record, facts: Facts) -> Reader:
        if header.born:  # No session's row is uploaded, and a fork's copies are known by being older than it.
            memory.setdefault("born", header.born)
            facts.traits(header.session).saw(header.born)
        transcript = Transcript(header.session, memory, facts)
        return lambda record: transcript.read(as_item(record))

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
