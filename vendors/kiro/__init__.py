"""Kiro's CLI and IDE: a transcript beside a description of its session, or in older releases a row or a document."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import TERSE, Located, PidFile, WireStream
from ..fields import table, word
from ..plugin import Claimed, Plugin, Reader, Record
from ..roots import KIRO_DATABASE
from ..stores import Item, Store
from . import descriptions, events, layout, lines, older_stores
from .parser import KiroParser


class Kiro(Plugin):
    name = "kiro"
    version = 1
    roots = roots.kiro
    folders = ("sessions", "workspace-sessions")
    files = (KIRO_DATABASE,)
    parser = KiroParser
    tables = older_stores.TABLES
    unmarked_copies = True
    reads = lines.READ | events.READ
    ignores = lines.IGNORED | events.IGNORED
    wire_format = replace(TERSE, root_fields=("cwd", "model"), start_event="agentSpawn", end_reason="historical-import")
    programs = ("kiro-cli", "kiro-cli-chat")
    no_new_session = ("-r", "--resume", "--resume-id", "--resume-picker", "--list-sessions", "--delete-session")
    session_variable = "KIRO_SESSION_ID"
    pid_file = PidFile("sessions/cli/{session}.lock")

    def resume_command(self, name: str, location: str) -> list[str] | None:
        """The CLI can carry on only the sessions in its own stores."""
        is_of_cli = Path(location).match("sessions/cli/*") or Path(location).name == KIRO_DATABASE
        return ["kiro-cli", "chat", "--resume-id", name] if is_of_cli else None

    def enters(self, folder: str) -> bool:
        return layout.leads_to_sessions(folder)

    def claim(self, path: str) -> Claimed | None:
        return layout.claim(path)

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        if record.get("table") == descriptions.SESSION:
            return Header(Ref(record["key"]), "subagent" if descriptions.parent_in(record["row"]) else "not_subagent")
        if (place := layout.place_of(path)) and self.record_type(record):
            return Header(Ref(place.name), "subagent" if place.top_level else "not_subagent")
        return None

    def reader(self, path: str, header: Header, memory: Record, facts: Facts) -> Reader:
        place = layout.place_of(path)
        parser = events.EventParser if place and place.store == "events" else KiroParser
        return parser(path, header, memory, facts).read

    def record_type(self, record: Record) -> str | None:
        return word(record.get("kind")) or word(table(record.get("payload")).get("type"))

    def messages(self, record: Record) -> list[Message]:
        return events.messages_in(record) if "payload" in record else lines.messages_in(lines.as_line(record) or {})

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        place = layout.place_of(path)
        assert place is not None
        read = older_stores.items_of_ide if place.store == "ide" else descriptions.items_in
        return place.source_name, read(place.name, document)

    def versions(self, store: Store) -> Mapping[str, str]:
        return older_stores.versions(store)

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        return older_stores.rows(store, name)

    def wire_form(self, record: Record) -> Record | None:
        return lines.as_line(record)

    def locate(self, stream: WireStream) -> Located:
        return Located(f"sessions/cli/{stream.agent or stream.root}.jsonl")
