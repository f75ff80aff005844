"""omnigent: one SQLite database, whose rows may mirror the sessions of other programs."""

import re
from collections.abc import Iterable, Mapping

from ...model.facts import Header, Message
from .. import roots
from ..codex import Codex
from ..fields import table
from ..plugin import Claimed, Plugin, Record
from ..stores import Item, Store
from . import schema
from .conversation import Conversation, header_of
from .database import Database
from .messages import messages_in

_HOMES = "codex-native"
_IN_HOME = re.compile(rf"{_HOMES}/[^/]+/codex-home/(.+)")
_TOWARDS_ROLLOUTS = re.compile(rf"{_HOMES}/[^/]+(?:/codex-home(?:/(?:{'|'.join(Codex.folders)})(?:/.+)?)?)?")


class Omnigent(Plugin):
    name = "omnigent"
    version = 2
    roots = roots.omnigent
    folders = (_HOMES,)
    files = ("chat.db",)
    tables = schema.TABLES
    parser = Conversation
    ignores = frozenset(("resource_event", "routing_decision"))
    reads = frozenset(schema.ITEM_TYPES.values()) - ignores
    programs = ("omnigent", "omni")
    resumes_with = ("omnigent", "resume")
    no_new_session = ("resume", "--resume", "-r", "--continue", "-c", "--fork", "--no-session")

    def enters(self, folder: str) -> bool:
        return _TOWARDS_ROLLOUTS.fullmatch(folder) is not None

    def claim(self, path: str) -> Claimed | None:
        if "/" not in path and path != _HOMES:  # Only `files`, and the file that the URI names, are offered.
            return Claimed("transcript", path, form="database")
        claimed = Codex().claim(within[1]) if (within := _IN_HOME.fullmatch(path)) else None
        return claimed._replace(vendor=Codex.name) if claimed and claimed.kind == "transcript" else None

    def versions(self, store: Store) -> Mapping[str, str]:
        return Database(store).versions()

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        return Database(store).rows(name, memory)

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        return header_of(table(record.get("row"))) if record.get("table") == schema.CONVERSATIONS else None

    def record_type(self, record: Record) -> str | None:
        return schema.item_type(table(record.get("row"))) if record.get("table") == schema.ITEMS else None

    def messages(self, record: Record) -> list[Message]:
        return messages_in(table(record.get("row"))) if record.get("table") == schema.ITEMS else []

    def wire_form(self, record: Record) -> Record | None:
        return None if record.get("stage") == "draft" else record
