"""Antigravity's CLI, app and IDE: a folder per conversation, with its steps in a cut file and often an uncut one."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import TERSE, Located, WireStream
from ..fields import word
from ..plugin import Claimed, Plugin, Record
from ..records import parse
from ..stores import Item
from .parser import AntigravityParser, folder_key
from .steps import KNOWN_TYPES, is_result, messages_in, task_sender

_HISTORY = "history.jsonl"
_TRANSCRIPT = re.compile(r"brain/([^/]+)/\.system_generated/logs/(transcript(?:_full)?)\.jsonl")
_FOLDERS = re.compile(r"brain/[^/]+(/\.system_generated(/logs)?)?")


class Antigravity(Plugin):
    name = "antigravity"
    version = 1
    roots = roots.antigravity
    folders = ("brain",)
    files = (_HISTORY,)
    parser = AntigravityParser
    reads = KNOWN_TYPES
    ignored_files = ("brain/*/.system_generated/logs/chunks/*",)  # They repeat the transcripts, cut at any byte.
    wire_format = replace(TERSE, end_reason="antigravity-import")
    programs = ("agy",)
    no_new_session = ("-c", "--continue", "--conversation", "models", "changelog", "plugin", "mcp", "update")
    session_variable = "ANTIGRAVITY_CONVERSATION_ID"

    def resume_command(self, name: str, location: str) -> list[str] | None:
        """The CLI can carry on only the conversations under its own root."""
        return ["agy", "--conversation", name] if "/antigravity-cli/" in location else None

    def enters(self, folder: str) -> bool:
        return _FOLDERS.fullmatch(folder) is not None

    def claim(self, path: str) -> Claimed | None:
        if found := _TRANSCRIPT.fullmatch(path):
            return Claimed("transcript", f"{found[1]}/{found[2]}")
        return Claimed("journal", path, form="document") if path == _HISTORY else None

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        if not (found := _TRANSCRIPT.fullmatch(path)) or not word(record.get("type")):
            return None
        return Header(Ref(found[1]), "not_subagent" if task_sender(record) in (None, found[1]) else "subagent")

    def record_type(self, record: Record) -> str | None:
        """Each tool has a type of step for its results, and all are read alike."""
        return "GENERIC" if is_result(record) else word(record.get("type"))

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)

    def parse_document(self, path: str, content: bytes) -> Record:
        """The folder in which each conversation began. The history's prompts may be of sessions that are left out."""
        folders: Record = {}
        for entry in (entry for line in content.splitlines() for entry in parse(line).records):
            if (name := word(entry.get("conversationId"))) and (folder := word(entry.get("workspace"))):
                folders.setdefault(name, folder)
        return folders

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        return path, (Item("workspace", name, {"path": folder}) for name, folder in document.items())

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        facts.name_folder(folder_key(record["key"]), record["row"]["path"])

    def locate(self, stream: WireStream) -> Located:
        return Located(f"brain/{stream.agent or stream.root}/.system_generated/logs/transcript_full.jsonl")
