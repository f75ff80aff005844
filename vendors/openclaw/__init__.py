"""OpenClaw: Pi's entries, in a SQLite file per agent, or up to 2026.7 in an appended file per session."""

import re
from collections.abc import Iterable, Mapping

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..fields import word
from ..pi.parser import IGNORED, READ
from ..plugin import Claimed, Plugin, Record
from ..stores import Item, Store
from . import database, listing
from .messages import entry_in, messages_in
from .parser import OpenClawParser

_FOLDER = re.compile(r"agents/[^/]+(?:/agent|/sessions(?:/cold)?)?")
_DATABASE = re.compile(r"agents/[^/]+/agent/openclaw-agent\.sqlite")
_INDEX = re.compile(r"agents/[^/]+/sessions/sessions\.json")
_TRANSCRIPT = re.compile(r"agents/[^/]+/sessions/(?:cold/)?([^/]+?)\.jsonl(?:\.(?:deleted|reset)\.[^/]+|\.zst)?")
_NO_TRANSCRIPT = re.compile(r"\.(?:trajectory|acp-stream|checkpoint\.[^.]+)\Z")


class OpenClaw(Plugin):
    name = "openclaw"
    version = 1
    roots = roots.openclaw
    folders = ("agents",)
    tables = database.TABLES
    parser = OpenClawParser
    reads = READ | {"leaf"}
    ignores = IGNORED | {"reset"}
    ignored_files = ("*.trajectory.jsonl", "*.acp-stream.jsonl", "*.checkpoint.*", "agents/*/agent/*")
    restates = True
    programs = ("openclaw",)
    no_new_session = ("--session-id", "--session-key")

    def enters(self, folder: str) -> bool:
        return _FOLDER.fullmatch(folder) is not None

    def claim(self, path: str) -> Claimed | None:
        if _DATABASE.fullmatch(path):
            return Claimed("transcript", path, form="database")
        if _INDEX.fullmatch(path):
            return Claimed("journal", path, form="document")
        if (named := _TRANSCRIPT.fullmatch(path)) and not _NO_TRANSCRIPT.search(named[1]):
            return Claimed("transcript", f"{named[1]}.jsonl", compressed=path.endswith(".zst"))
        return None

    def versions(self, store: Store) -> Mapping[str, str]:
        return database.versions(store)

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        return database.rows(store, name, memory)

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        return path, listing.items_in_index(document)

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        listing.describe(Ref(record["key"]), record["row"], facts)

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        if record.get("table") == listing.LISTING:
            return Header(Ref(record["key"]), "subagent" if record["row"]["spawned"] else "not_subagent")
        entry = entry_in(record)
        if entry.get("type") == "session" and (name := word(entry.get("id"))):
            return Header(Ref(name), "not_subagent")  # No header marks a child. The parser goes by its first prompt.
        if intact and entry:
            raise ValueError("the first record is no header")
        return None

    def messages(self, record: Record) -> list[Message]:
        return messages_in(entry_in(record))

    def record_type(self, record: Record) -> str | None:
        return word(entry_in(record).get("type"))
