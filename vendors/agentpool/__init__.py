"""agentpool and its forks, the later of which is called wolfharness: one SQLite database for all sessions."""

from collections.abc import Iterable, Mapping

from ...model.facts import Header, Message
from ...model.session import Ref
from .. import roots
from ..fields import table, word
from ..plugin import Claimed, Plugin, Record
from ..roots import AGENTPOOL_APPLICATIONS
from ..stores import Item, Store
from . import allowed, changes, items
from .conversation import Conversation
from .messages import messages_in

_DATABASE = "history.db"


class Agentpool(Plugin):
    name = "agentpool"
    version = 2
    roots = roots.agentpool
    files = (_DATABASE,)
    tables = allowed.TABLES
    parser = Conversation
    programs = AGENTPOOL_APPLICATIONS

    def claim(self, path: str) -> Claimed | None:
        return Claimed("transcript", path, form="database") if path == _DATABASE else None

    def versions(self, store: Store) -> Mapping[str, str]:
        return changes.versions(store)

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        return items.of_session(store, name, memory)

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        """The reader sets the verdict, which changes as rows arrive."""
        name = word(table(record.get("row")).get("id" if record.get("table") == "conversation" else "session_id"))
        return Header(Ref(name), "indeterminate") if name else None

    def messages(self, record: Record) -> list[Message]:
        return messages_in(table(record.get("row"))) if record.get("table") == "message" else []
