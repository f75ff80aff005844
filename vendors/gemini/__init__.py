"""Gemini CLI: a file per session, with its children's files in a folder named after it."""

from collections.abc import Iterable
from dataclasses import replace

from ...model.facts import Facts, Header, Message
from .. import roots
from ..capabilities import TERSE, Located, WireStream
from ..fields import word
from ..plugin import Claimed, Plugin, Record
from ..records import decode
from ..stores import Item
from . import documents, layout
from .messages import messages_in
from .parser import GeminiParser


class Gemini(Plugin):
    name = "gemini"
    version = 2
    roots = roots.gemini
    folders = ("tmp",)
    parser = GeminiParser
    reads = frozenset(("user", "gemini", "info", "warning", "error", "$set", "$patch", "$rewindTo"))
    wire_format = replace(TERSE, start_event="SessionStart", end_event="SessionEnd", end_reason="gemini-import")
    programs = ("gemini", "@google/gemini-cli")
    writes_calls_late = speaks_before_calls = True  # Up to 0.47.
    resumes_with = ("gemini", "--resume")
    no_new_session = ("--resume", "-r", "--session-file", "--list-sessions", "--delete-session")
    found_by_folder = True

    def enters(self, folder: str) -> bool:
        return layout.leads_to_chats(folder)

    def claim(self, path: str) -> Claimed | None:
        return layout.claim(path)

    def locate(self, stream: WireStream) -> Located:
        name = f"{stream.root}/{stream.agent}" if stream.agent else f"session-{stream.root}"
        return Located(f"tmp/-/chats/{name}.jsonl")

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        return layout.identify(path, documents.as_appended(record), intact)

    def record_type(self, record: Record) -> str | None:
        """A change is named by its one key, and the header has no type."""
        record = documents.as_appended(record)
        return word(record.get("type")) or next((key for key in record if key.startswith("$")), None)

    def messages(self, record: Record) -> list[Message]:
        return messages_in(documents.as_appended(record))

    def parse_sidecar(self, path: str, content: bytes) -> Record:
        folder = decode(content).strip()
        if not folder.startswith("/"):
            raise ValueError("not a folder's path")
        return {"folder": folder}

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        facts.name_folder(layout.project_hash(record["folder"]), record["folder"])

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        return layout.source_name(path), documents.items_in(document)

    def wire_form(self, record: Record) -> Record:
        return documents.as_appended(record)
