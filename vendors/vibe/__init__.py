"""Mistral Vibe: a folder per session, which is put together from several files and archived item by item."""

import re
from collections.abc import Iterable

from ...model.facts import Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import ReadBeside
from ..fields import table, word
from ..plugin import Claimed, Plugin, Record
from ..stores import Item, UnknownSchemaError
from . import legacy, store
from .messages import messages_in
from .parser import VibeParser

_LEGACY = r"[^/]+_\d{8}_\d{6}_[^/]+"
_FOLDER = re.compile(rf"unified(?:/[^/]+)?|{_LEGACY}(?:/agents/[^/]+)*(?:/agents)?")
_CURRENT = re.compile(r"unified/[^/]+/CURRENT")
_LEGACY_META = re.compile(rf"{_LEGACY}(?P<child>/agents/[^/]+)*/meta\.json")


class Vibe(Plugin):
    name = "vibe"
    version = 1
    roots = roots.vibe
    folders = ("",)
    parser = VibeParser
    reads = frozenset(("message", "reasoning", "effect", "checkpoint", "callback"))
    ignores = frozenset(("notice",))
    ignored_files = ("unified/*", "plugins/*", f"*/{legacy.MESSAGES}")
    unmarked_copies = True  # A headless resume in 2.x.
    programs = ("vibe", "mistral-vibe")
    resumes_with = ("vibe", "--resume")
    no_new_session = ("-c", "--continue", "--resume", "--setup")
    lock_file = "active/{session}.lock"

    def enters(self, folder: str) -> bool:
        return _FOLDER.fullmatch(folder) is not None

    def claim(self, path: str) -> Claimed | None:
        if _CURRENT.fullmatch(path):
            return Claimed("transcript", path, form="document", companions=store.COMPANIONS)
        if meta := _LEGACY_META.fullmatch(path):
            companions = (legacy.MESSAGES, legacy.PARENT) if meta["child"] else (legacy.MESSAGES,)
            return Claimed("transcript", path, form="document", companions=companions)
        return None

    def gather(self, path: str, document: Record, read: ReadBeside) -> Record:
        if meta := _LEGACY_META.fullmatch(path):
            return legacy.gather(document, read, is_child=bool(meta["child"]))
        return store.gather(document, read)

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        """Either layout gives the session's fields, then its conversation, then how far it has come."""
        session, progress = document["session"], document["progress"]
        if not (name := word(session["id"])):
            raise UnknownSchemaError("no session id")
        at = progress["updated_at"]
        if _CURRENT.fullmatch(path):
            conversation = store.entry_items(name, document["entries"], at)
        else:
            conversation = legacy.message_items(name, document["messages"], at)
        last = Item("progress", "progress", progress, at)
        return f"{name} {session['layout']}", [Item("session", "session", session, at), *conversation, last]

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        if record.get("table") != "session":
            return None
        session = record["row"]
        return Header(Ref(session["id"]), "subagent" if session.get("is_child") else "not_subagent")

    def record_type(self, record: Record) -> str | None:
        return word(table(record.get("row")).get("type")) if record.get("table") == "entries" else None

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)
