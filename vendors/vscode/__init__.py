"""Copilot Chat in VS Code: a file per chat, which also holds unsent drafts and so is archived item by item."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..fields import folder_in_uri, text
from ..plugin import Claimed, Plugin, Record
from ..records import whole
from ..stores import Item
from . import items, log
from .chat import Chat, folder_key
from .messages import messages_in

_CHAT = re.compile(r"(workspaceStorage/[^/]+/chatSessions|globalStorage/emptyWindowChatSessions)/[^/]+\.jsonl?")
_WORKSPACE = re.compile(r"workspaceStorage/[^/]+/workspace\.json")
_FOLDERS = re.compile(r"workspaceStorage/[^/]+(/chatSessions)?")


class VSCode(Plugin):
    name = "vscode"
    version = 1
    roots = roots.vscode
    folders = ("workspaceStorage", "globalStorage/emptyWindowChatSessions")
    parser = Chat
    reads = items.TABLES
    ignored_files = ("workspaceStorage/*",)  # Extensions keep logs there, among them a second one of each chat.

    def enters(self, folder: str) -> bool:
        return _FOLDERS.fullmatch(folder) is not None

    def claim(self, path: str) -> Claimed | None:
        if _CHAT.fullmatch(path):
            return Claimed("transcript", path, form="document")
        return Claimed("sidecar", path) if _WORKSPACE.fullmatch(path) else None

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        if (key := folder_key(path)) and (folder := folder_in_uri(text(record.get("folder")))):
            facts.name_folder(key, folder)

    def parse_document(self, path: str, content: bytes) -> Record:
        return log.replay(content) if path.endswith(".jsonl") else whole(content)

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        file = PurePosixPath(path)
        return file.name, items.items_in(file.stem, document)

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        return Header(Ref(record["key"]), "not_subagent") if record.get("table") == items.SESSION else None

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record["table"], record["key"], record["row"])

    def record_type(self, record: Record) -> str | None:
        return f"part {record['key']}" if record.get("table") == items.UNKNOWN else record.get("table")
