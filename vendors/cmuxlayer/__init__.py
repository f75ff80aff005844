"""cmuxlayer: a registry of the agents in a terminal's panes. Their conversations are in their own programs' files."""

import re
from collections.abc import Iterable

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..fields import table
from ..plugin import Claimed, Plugin, Record
from ..stores import Item
from . import agents, contracts, events, index, names, receipts

_RECORD = re.compile(r"[^/]+/state\.json")
_EVENTS = re.compile(r"events\.jsonl(?:\.\d+)?")
_INDEX = "surface-session-index.json"


class Cmuxlayer(Plugin):
    name = names.VENDOR
    version = 2
    roots = roots.cmuxlayer
    folders = ("",)
    parser = agents.AgentRecords

    def enters(self, folder: str) -> bool:
        return "/" not in folder

    def claim(self, path: str) -> Claimed | None:
        if path == _INDEX:
            return Claimed("journal", path, form="document")
        if _EVENTS.fullmatch(path):
            return Claimed("journal", "events.jsonl")
        return Claimed("transcript", path, form="document") if _RECORD.fullmatch(path) else None

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        if path == _INDEX:
            return path, index.items_in(document)
        item = agents.item_of(document)
        return item.key, [item]

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        """No record can say that its agent is top level: a sweep erases parents."""
        return Header(agents.ref_of(table(record.get("row"))), "indeterminate")

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        if path == _INDEX:
            index.read_entry(record["key"], table(record.get("row")), facts)
        else:
            events.read_event(record, facts)

    def messages(self, record: Record) -> list[Message]:
        return agents.messages_in(table(record.get("row")))

    def awaits(self, call: Message) -> bool:
        return receipts.may_spawn(call)

    def overhear(self, session: Ref, message: Message, at: int | None, facts: Facts) -> None:
        if message.kind == "tool_result":
            for name in receipts.spawned_by(message):
                facts.link(names.spawned(name, facts), session, "spawn", message.call, at)
        elif name := contracts.worker_in(message.text):
            facts.same(names.spawned(name, facts), session)
