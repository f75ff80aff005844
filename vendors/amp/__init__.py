"""Amp: one JSON document per thread, rewritten whole."""

import re
from collections.abc import Iterable
from pathlib import Path

from ...model.facts import Header, Message
from ...model.session import Ref
from .. import roots
from ..fields import table, word
from ..plugin import Claimed, Plugin, Record
from ..stores import Item
from .messages import messages_in
from .parser import AmpParser
from .threads import THREAD, items_in

_THREAD_FILE = re.compile(r"threads3?/(T-[^/]+)\.json")


class Amp(Plugin):
    name = "amp"
    version = 1
    roots = roots.amp
    folders = ("threads", "threads3")
    parser = AmpParser
    reads = frozenset(("user", "assistant", "info"))
    programs = ("amp", "@sourcegraph/amp")
    resumes_with = ("amp", "threads", "continue")
    no_new_session = ("threads", "login", "logout", "mcp", "tools", "permissions", "update")
    session_variable = "AMP_CURRENT_THREAD_ID"

    def enters(self, folder: str) -> bool:
        return False

    def claim(self, path: str) -> Claimed | None:
        found = _THREAD_FILE.fullmatch(path)
        return Claimed("transcript", found[1], form="document") if found else None

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        name = word(document.get("id")) or Path(path).stem
        return name, items_in(name, document)

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        return Header(Ref(record["key"]), "not_subagent") if record.get("table") == THREAD else None

    def record_type(self, record: Record) -> str | None:
        return word(table(record.get("row")).get("role"))

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record["key"], record["row"])
