"""Crush: one SQLite file per project, which a registry lists."""

from collections.abc import Iterator

from ...model.facts import Header
from ...model.session import Ref
from .. import crush_projects, roots
from ..fields import dollars, listed, only, seconds, table, text
from ..plugin import Record
from ..session_tables import MESSAGE, SESSION, USAGE, Entry, SessionTables
from ..stores import Item, Store
from .parser import PARTS, CrushParser, finish_of

_REQUIRED = {
    "sessions": ("id", "parent_session_id", "title", "message_count", "cost", "created_at", "updated_at"),
    "messages": ("id", "session_id", "role", "parts", "model", "created_at", "updated_at"),
}
_LAST_REPLY = "FROM messages WHERE session_id = s.id AND role = 'assistant' ORDER BY rowid DESC LIMIT 1"
_NOT_CHARGED_TO_PARENT = ("", "tool_use", "error", "canceled")


class Crush(SessionTables):
    name = "crush"
    version = 1
    roots = roots.crush
    files = (crush_projects.DATABASE,)
    required = _REQUIRED
    tables = _REQUIRED | {"messages": (*_REQUIRED["messages"], "provider", "is_summary_message")}
    parser = CrushParser
    programs = ("crush", "@charmland/crush")
    resumes_with = ("crush", "--session")
    no_new_session = ("--continue", "-C", "--session", "-s")
    found_by_folder = True
    service_arguments = ("server",)

    def signs_of_change(self, store: Store) -> list[str]:
        # Times are whole seconds, so only its length shows that a reply has grown.
        return [f"SELECT printf('%s %s %s', id, updated_at, length(parts)) {_LAST_REPLY}"]

    def session_items(self, store: Store, session: Record) -> Iterator[Item]:
        row = only(session, ("id", "parent_session_id", "title", "created_at"))
        yield Item(
            SESSION, session["id"], row | {"folders": crush_projects.using(store.path)}, seconds(session["updated_at"])
        )

    def outline(self, store: Store, session: Record) -> list[Entry]:
        query = "SELECT rowid AS rowid, id FROM messages WHERE session_id = ? ORDER BY rowid"
        return [Entry(row["rowid"], str(row["id"])) for row in store.query(query, session["id"])]

    def message_item(self, store: Store, session: Record, key: str, row: Record) -> Item:
        parts = row["parts"] = listed(row["parts"])
        final = not self.may_change(row)
        # A reply is updated as it streams, which is worth a line only when a part begins or a call is whole.
        steady = parts if final else [table(table(part).get("data")).get("finished") for part in parts]
        return Item(MESSAGE, key, row, seconds(row["updated_at"]), final, steady)

    def may_change(self, row: Record) -> bool:
        return row["role"] == "assistant" and type(row["parts"]) is list and not finish_of(row["parts"])

    def usage_items(self, store: Store, session: Record, memory: Record) -> Iterator[Item]:
        """A child's cost is added to its parent's when it has answered, and is taken out again here."""
        query = f"SELECT s.cost, (SELECT parts {_LAST_REPLY}) AS parts FROM sessions s WHERE s.parent_session_id = ?"
        own = dollars(session["cost"]) or 0.0
        for child in store.query(query, session["id"]):
            if text(finish_of(listed(child["parts"])).get("reason")) not in _NOT_CHARGED_TO_PARENT:
                own -= dollars(child["cost"]) or 0.0
        for reply in store.query(
            f"SELECT (SELECT model {_LAST_REPLY}) AS model FROM sessions s WHERE id = ?", session["id"]
        ):
            if reply["model"] is not None:
                yield Item(USAGE, "cost", reply | {"own_cost": round(own, 9)}, seconds(session["updated_at"]))

    def header_of(self, row: Record) -> Header:
        return Header(Ref(row["id"]), "subagent" if row["parent_session_id"] else "not_subagent")

    def record_type(self, record: Record) -> str | None:
        parts = record["row"]["parts"] if record["table"] == MESSAGE else ()
        kinds = (text(table(part).get("type")) for part in parts)
        return next((f"part/{kind}" for kind in kinds if kind and kind not in PARTS), record["table"])
