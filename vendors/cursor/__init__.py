"""Cursor: a transcript per chat, and beside it a fuller copy in the CLI's or the IDE's database."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import TERSE, Located, WireStream
from ..fields import word
from ..plugin import Claimed, Plugin, Record
from ..records import decode, whole
from ..stores import Item, Store
from . import cli, ide, layout, plain_text
from .chat import Chat
from .lines import as_line
from .messages import messages_in


class Cursor(Plugin):
    name = "cursor"
    version = 1
    roots = roots.cursor
    folders = ("projects", "chats", "acp-sessions")
    files = ("state.vscdb",)
    parser = Chat
    tables = cli.TABLES | ide.TABLES
    rewinds_in_place = True
    reads = frozenset(("chat", "turn_ended", "user", "assistant", "tool", "system"))
    ignores = frozenset(("turn_open",))
    ignored_files = ("projects/*/agent-tools/*", "projects/*/mcps/*", "projects/*/terminals/*")
    wire_format = replace(
        TERSE,
        root_fields=("transcript_path", "workspace_roots"),
        default_agent_type="task",
        end_reason="historical-import",
    )
    programs = ("cursor-agent", "agent")
    no_new_session = ("--resume", "--continue", "resume", "ls")
    session_variable = "CURSOR_CONVERSATION_ID"
    question_tools = ()  # A transcript has no results, so its calls stay open. The parser tells instead.

    def resume_command(self, name: str, location: str) -> list[str] | None:
        """The CLI can carry on only the chats in its own store."""
        return ["cursor-agent", "--resume", name] if Path(location).match("chats/*/*/store.db") else None

    def enters(self, folder: str) -> bool:
        return layout.leads_to_chats(folder)

    def claim(self, path: str) -> Claimed | None:
        return layout.claim(path)

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        line = as_line(record)
        if line.get("type") == "chat":
            return _header(line["id"], line["parent"])
        place = layout.transcript_at(path)
        return _header(place.name, place.parent) if place and self.record_type(record) else None

    def messages(self, record: Record) -> list[Message]:
        return messages_in(as_line(record))

    def record_type(self, record: Record) -> str | None:
        line = as_line(record)
        return word(line.get("type")) or word(line.get("role"))

    def versions(self, store: Store) -> Mapping[str, str]:
        return ide.versions(store) if ide.is_state(store) else cli.versions(store)

    def recent_versions(self, store: Store) -> Mapping[str, str] | None:
        return ide.recent_versions(store) if ide.is_state(store) else None

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        return ide.rows(store, name, memory) if ide.is_state(store) else cli.rows(store, memory)

    def parse_document(self, path: str, content: bytes) -> Record:
        return {"text": decode(content)} if layout.transcript_at(path) else whole(content)

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        if place := layout.transcript_at(path):
            return f"text/{place.name}", plain_text.items_in(document["text"])
        folder = word(document.get("workspacePath")) or word(document.get("cwd"))
        key = layout.folder_key(path)
        return f"folder/{key}", [Item("folder", key, {"path": folder})] if key and folder else []

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        folder = record["row"]["path"]
        facts.name_folder(record["key"], folder)
        facts.name_folder(layout.key_of_folder(folder), folder)

    def wire_form(self, record: Record) -> Record | None:
        return None if record["stage"] == "draft" else as_line(record)

    def locate(self, stream: WireStream) -> Located:
        below = f"subagents/{stream.agent}" if stream.agent else stream.root
        header = _header(stream.agent, stream.root) if stream.agent else _header(stream.root, None)
        return Located(f"projects/-/agent-transcripts/{stream.root}/{below}.jsonl", header)


def _header(name: str, parent: str | None) -> Header:
    return Header(Ref(name), "subagent" if parent else "not_subagent")
