"""`surface-session-index.json`, which keeps an agent's session id after its record is removed."""

from ...model.facts import Facts
from ...model.session import Ref
from ..fields import moment, table, word
from ..records import Record
from ..stores import Item
from . import names

_ENTRIES = "by_agent_id"


def items_in(document: Record) -> list[Item]:
    if type(document.get(_ENTRIES)) is not dict:
        raise ValueError("an index without entries")
    return [
        Item(_ENTRIES, name, entry, moment(entry.get("updated_at")), compare_by=session_id)
        for name, entry in table(document[_ENTRIES]).items()
        if word(name) and (session_id := word(table(entry).get("cli_session_id")))
    ]


def read_entry(name: str, entry: Record, facts: Facts) -> None:
    session_id = entry["cli_session_id"]
    for session in names.sessions_of(name, session_id):
        if names.looks_spawned(name):
            facts.same(names.spawned(name, facts), session)
        else:
            facts.same(Ref(name, session_id), session)
            facts.bears(session, Ref(name))
