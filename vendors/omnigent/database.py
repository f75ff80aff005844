"""Make items of a conversation's rows: its own with all that describes it, its new items, and its usage."""

from collections.abc import Callable, Iterator
from hashlib import blake2b

from ..fields import embedded, seconds, table, word
from ..records import Record
from ..stores import DamagedError, Item, Store, require
from . import mirrors, schema
from .schema import AGENTS, CONVERSATIONS, ITEMS, LABELS, METADATA, plain_id

_DEEPEST = 64  # Ancestors that are consulted. It ends the walk through a loop.
_MOST_QUEUED = 128  # omnigent refuses more than 100.


class Database:
    def __init__(self, store: Store) -> None:
        require(store, schema.REQUIRED)
        self._store = store

    def versions(self) -> dict[str, str]:
        """`updated_at` misses most writes, so a version is a digest of all that is read, and of where the items end."""
        items = f"FROM {ITEMS} i WHERE i.conversation_id = c.id AND {self._beside(ITEMS, 'i')}"
        last = f"(SELECT position || ' ' || hex(id) {items} ORDER BY position DESC LIMIT 1) AS last_item"
        queued = f"(SELECT count(*) {items} AND response_id = '{schema.QUEUED}') AS queued"
        try:
            found = self._conversations("1 ORDER BY c.created_at", extra=(last, queued))
        except DamagedError:  # An index answers this alone, and reading the conversation reports the damage.
            found = self._conversations("1 ORDER BY c.created_at", extra=(f"(SELECT max(position) {items}) AS last",))
        rows = {name: row for row in found if (name := _source_name(row, "id"))}
        return {
            name: blake2b(repr((row, _hosting(row, rows.get))).encode(), digest_size=12).hexdigest()
            for name, row in rows.items()
        }

    def rows(self, name: str, memory: Record) -> Iterator[Item]:
        """Keeps in `memory`:

        - `created`: when the conversation was made. Importing a session again makes another with the same id
        - `next`: the first position that has not been read
        - `queued`, `asked`: the positions of the inputs that are queued, and of the latest, which may be replaced
        """
        if not (row := self._conversation(name)):
            return
        if memory.get("created") != (created := seconds(row["created_at"])) or "next" not in memory:
            memory.update(created=created, next=0, queued=[], asked=[])
        usage, updated_at = row.pop("session_usage", None), row.pop("updated_at", None)
        overrides = table(embedded(row.pop("session_overrides", None)))
        row["model"] = word(overrides.get("reported_model")) or word(overrides.get("model_override"))
        row |= _hosting(row, self._conversation)
        yield Item(CONVERSATIONS, name, row, seconds(updated_at))
        yield from self._items(row, memory)
        if usage:
            spent = {"session_usage": schema.unpacked(usage)}
            yield Item(METADATA, name, spent | {"updated_at": updated_at}, seconds(updated_at), compare_by=spent)

    def _items(self, conversation: Record, memory: Record) -> Iterator[Item]:
        where, values = "conversation_id = ?", [conversation["id"]]
        if "workspace_id" in self._store.columns(ITEMS):
            where, values = f"{where} AND workspace_id = ?", [*values, conversation.get("workspace_id", 0)]
        again = ", ".join(map(str, {*memory["queued"], *memory["asked"]}))
        queued: list[int] = []
        for positions in [f"IN ({again})"] * bool(again) + [f">= {memory['next']}"]:
            for row in self._store.select(ITEMS, f"{where} AND position {positions}", *values, order="position"):
                position, row["data"], final = row["position"], embedded(row["data"]), True
                if type(position) is int:
                    memory["next"] = max(memory["next"], position + 1)
                    if row["response_id"] == schema.QUEUED:
                        queued.append(position)
                        final = False
                    elif table(row["data"]).get("role") == "user":
                        memory["asked"] = [position]
                compared = schema.item_type(row), row["data"], final  # A migration spells ids and types anew.
                yield Item(ITEMS, str(position), row, seconds(row["created_at"]), final, compared)
        memory["queued"] = queued[-_MOST_QUEUED:]

    def _conversation(self, name: str) -> Record | None:
        plain, _, workspace = name.partition("@")
        where, values = "c.id IN (?, ?, ?)", schema.stored_ids(plain)
        if "workspace_id" in self._store.columns(CONVERSATIONS):
            where, values = f"{where} AND c.workspace_id = ?", (*values, workspace or 0)
        return next(iter(self._conversations(where, *values)), None)

    def _conversations(self, where: str, *values: object, extra: tuple[str, ...] = ()) -> list[Record]:
        """Any table but that of the conversations may be in another database, and any row in it yet to be written."""
        columns = self._store.columns
        chosen = {column: f"c.{column}" for column in columns(CONVERSATIONS) if column != "agent_id"}
        joined = ""
        if "id" in columns(METADATA):
            chosen = {column: f"m.{column}" for column in columns(METADATA)} | chosen
            joined = f"LEFT JOIN {METADATA} m ON m.id = c.id AND {self._beside(METADATA, 'm')}"
        if {"id", "name"} <= {*columns(AGENTS)} and "agent_id" in columns(CONVERSATIONS):
            chosen["agent"] = f"(SELECT name FROM {AGENTS} a WHERE a.id = c.agent_id AND {self._beside(AGENTS, 'a')})"
        if {"conversation_id", "key", "value"} <= {*columns(LABELS)}:
            keys = ", ".join(f"'{key}'" for key in schema.LABEL_KEYS)
            chosen["labels"] = f"""(SELECT json_group_object(key, CAST(value AS TEXT)) FROM {LABELS} l
                WHERE l.conversation_id = c.id AND {self._beside(LABELS, "l")} AND +key IN ({keys}))"""
        listed = ", ".join([*(f"{value} AS {name}" for name, value in sorted(chosen.items())), *extra])
        rows = self._store.query(f"SELECT {listed} FROM {CONVERSATIONS} c {joined} WHERE {where}", *values)
        for row in rows:
            row["labels"] = table(embedded(row.get("labels")))
        return rows

    def _beside(self, other: str, alias: str) -> str:
        """The condition that a row of the other table is in the conversation's workspace."""
        divided = all("workspace_id" in self._store.columns(name) for name in (other, CONVERSATIONS))
        return f"{alias}.workspace_id = c.workspace_id" if divided else "1"


def _source_name(row: Record, column: str) -> str | None:
    name, workspace = plain_id(row[column]), row.get("workspace_id")
    return f"{name}@{workspace}" if name and workspace else name


def _hosting(row: Record, find: Callable[[str], Record | None]) -> Record:
    """What the ancestors' rows say of the conversation. They may say it only after its own was written."""
    ancestors: list[Record] = []
    while len(ancestors) < _DEEPEST and (name := _source_name(row, "parent_conversation_id")) and (above := find(name)):
        ancestors.append(row := above)
    host = next((above for above in ancestors if not mirrors.subagent_program(above)), None)
    return {
        "host_session_id": word(host.get("external_session_id")) if host else None,
        "under_mirror": any(map(mirrors.program, ancestors)),
    }
