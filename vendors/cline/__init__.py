"""Cline CLI: a rewritten file of messages per agent, a manifest per root, and a row for each in one database.

All that these say of one agent goes into one source, in whatever order it arrives.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from ...model.facts import Header, Message
from ...model.session import Ref
from .. import records, roots
from ..capabilities import PidFile, ReadBeside
from ..fields import moment, table, tables, text, word
from ..plugin import Claimed, Plugin, Record
from ..stores import Item, Store, UnknownSchemaError
from . import registry
from .messages import messages_in
from .parser import ClineParser

_MESSAGES = re.compile(r"(?P<root>[^/]+)/(?P<agent>[^/]+)\.messages\.json")


class Cline(Plugin):
    name = "cline"
    version = 1
    roots = roots.cline
    folders = ("",)
    parser = ClineParser
    tables = registry.TABLES
    ignored_files = ("*.jsonl",)
    unmarked_copies = True
    programs = ("cline",)
    writes_calls_late = True  # A child's, which are all written when it ends.
    resumes_with = ("cline", "--id")
    no_new_session = ("--id",)
    pid_file = PidFile("../sessions/{session}/{session}.json")  # The manifest, as seen from either root.
    service_arguments = ("--cline-hub-daemon", "--acp")

    def enters(self, folder: str) -> bool:
        return "/" not in folder

    def claim(self, path: str) -> Claimed | None:
        if path == roots.CLINE_DATABASE:
            return Claimed("transcript", path, form="database")
        if not (file := _MESSAGES.fullmatch(path)):
            return None
        manifest = (f"{file['root']}.json",) if file["agent"] == file["root"] else ()
        return Claimed("transcript", path, form="document", companions=manifest)

    def versions(self, store: Store) -> Mapping[str, str]:
        return registry.versions(store)

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        return registry.from_database(store, name)

    def gather(self, path: str, document: Record, read: ReadBeside) -> Record:
        """A root's manifest must come with its messages, since it names the folder that may be excluded.

        A child has no manifest. Its row is in the database or, where the program has no SQLite, in an index.
        """
        is_child = table(document.get("origin")).get("parentThreadId")
        field, name = ("index", "../sessions.index.json") if is_child else ("manifest", f"{path.split('/')[0]}.json")
        with suppress(FileNotFoundError):
            return document | {field: records.whole(read(name, records.LONGEST_LINE))}
        return document

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        if not (name := word(document.get("sessionId"))) or type(document.get("messages")) is not list:
            raise UnknownSchemaError("no session id or no messages")
        at = moment(document.get("updated_at"))
        header = {key: document.get(key) for key in ("sessionId", "agent", "origin", "system_prompt")}
        messages = enumerate(tables(document["messages"]))
        return name, [
            Item("header", "header", header, at),
            *registry.from_manifest(table(document.get("manifest"))),
            *registry.from_index(table(document.get("index")), name),
            *(Item("messages", word(message.get("id")) or str(index), message, at) for index, message in messages),
        ]

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        row = table(record.get("row"))
        if not (name := word(row.get("sessionId")) or word(row.get("session_id"))):
            return None
        is_child = row.get("parent_session_id") or text(row.get("agent")) in ("subagent", "teammate")
        return Header(Ref(name), "subagent" if is_child else "not_subagent")

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)
