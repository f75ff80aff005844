"""Read what has changed in one session: an item for its row, and one for each message with its parts."""

import heapq
from collections.abc import Iterator
from itertools import takewhile
from operator import itemgetter
from typing import Any

from ...model import clock
from ..fields import embedded, milliseconds, table, word
from ..records import Record, decode
from ..stores import Item, Store
from .finality import is_final, is_half_copied, without_heartbeats
from .schema import FIRST, MESSAGE, REMOVAL, SECOND, SESSION, Generation, has

_MOST_DRAFTS = 256  # Each is a variable in a query. Any beyond are read again when they change, or after an hour.
_MOST_PROMPTS = 128  # How far back a revert is noticed.

# A migration drops a command's spawning call and a compaction's tokens, so the rows that it leaves behind are read
# in place of its copies. It splits injected text off a prompt, under an id that begins like the prompt's.
_NOT_MIGRATED = """NOT EXISTS (SELECT 1 FROM message old WHERE old.id = session_message.id)
    AND NOT (type = 'synthetic' AND EXISTS (SELECT 1 FROM message old WHERE old.session_id = session_message.session_id
        AND old.time_created = session_message.time_created
        AND substr(old.id, 1, 16) = substr(session_message.id, 1, 16)))"""
_UNLIKE_IN_A_COPY = ("parentID", "summary")
# The cross join makes it one look-up in the index for each older session.
_ORIGINALS = """SELECT s.id, m.data FROM session s CROSS JOIN message m
    WHERE m.session_id = s.id AND m.time_created = ? AND s.time_created <= m.time_created"""


def changed_items(store: Store, name: str, memory: Record) -> Iterator[Item]:
    """Keeps in `memory`:

    - `since`: the time of the latest change that was read
    - `tops`: each message table's highest rowid at the time, which finds new rows whatever times they bear
    - `drafts`: the messages that were not final
    - `prompts`: the newest prompts, with their times
    """
    old, new = (next(store.select(generation.sessions, "id = ?", name), None) for generation in (FIRST, SECOND))
    if session := new or old:
        # A revert also holds a diff of the files, which the messages have already.
        if reverted := word(table(embedded(session.pop("revert", None))).get("messageID")):
            session["revert"] = {"messageID": reverted}
        yield Item(SESSION, name, session, _updated(session), compare_by=session | {"time_updated": None})
        generations = [generation for generation, row in ((FIRST, old), (SECOND, new)) if row]
        yield from _Changes(store, session, generations, memory).items()


class _Changes:
    def __init__(self, store: Store, session: Record, generations: list[Generation], memory: Record) -> None:
        self._store = store
        self._session = session
        self._generations = generations
        self._memory = memory

    def items(self) -> Iterator[Item]:
        began, since = clock.now(), self._memory.get("since", 0)
        # Rows that arrive from here on wait for the next pass, or a reply could be final before its prompt.
        tops = {generation.messages: self._top(generation) for generation in self._generations}
        replied = max(map(self._last_reply, self._generations))
        born, origins = _created(self._session), _Origins(self._store)
        drafts: list[str] = []
        migrated = self._memory.get("tops", {}).keys() != tops.keys()  # That can drop prompts too, and is no revert.
        prompts: dict[str, int] = {} if migrated else dict(self._memory.get("prompts", {}))
        yield from self._removals(prompts)
        changed = (self._rows(generation, tops[generation.messages]) for generation in self._generations)
        for row in heapq.merge(*changed, key=_created):
            copied = 0 < _created(row) < born
            if copied and "type" not in row:
                row["origin"] = origins.author_of(row)
            at = max(map(_updated, (row, *row["parts"])))
            final = is_final(row, replied, copied)
            item = Item(MESSAGE, str(row["id"]), row, at or None, final, without_heartbeats(row))
            if row.get("type", table(row["data"]).get("role")) == "user":
                prompts[item.key] = _created(row)
            since = max(since, at)
            if not item.final:
                drafts.append(item.key)
            if item.final or not (copied and is_half_copied(row)):
                yield item
        self._memory.update(since=min(since, began), tops=tops, drafts=drafts[-_MOST_DRAFTS:])
        self._memory["prompts"] = dict(sorted(prompts.items(), key=itemgetter(1))[-_MOST_PROMPTS:])

    def _removals(self, prompts: dict[str, int]) -> Iterator[Item]:
        """A revert deletes the newest messages and leaves no trace. The deleted ones are taken out of `prompts`."""
        if gone := list(takewhile(self._is_deleted, reversed(prompts))):
            until = max(map(prompts.pop, gone))
            yield Item(REMOVAL, gone[0], {"prompts": gone[::-1], "until": until})

    def _is_deleted(self, message: str) -> bool:
        tables = (generation.messages for generation in self._generations)
        return not any(self._store.query(f"SELECT id FROM {name} WHERE id = ?", message) for name in tables)

    def _top(self, generation: Generation) -> int:
        return self._store.query(f"SELECT max(rowid) AS top FROM {generation.messages}")[0]["top"] or 0

    def _last_reply(self, generation: Generation) -> int:
        query = f"""SELECT time_created FROM {generation.messages} WHERE session_id = ? AND {generation.is_reply}
            ORDER BY time_created DESC LIMIT 1"""
        return max(map(_created, self._store.query(query, self._session["id"])), default=0)

    def _rows(self, generation: Generation, top: int) -> Iterator[Record]:
        # The plus signs keep SQLite to the session's index, and off a range of the whole table.
        where, values = "session_id = ? AND +rowid <= ?", [self._session["id"], top]
        if self._memory:
            changed, more = self._changed(generation)
            where, values = f"{where} AND ({changed})", values + more
        if generation is SECOND and FIRST in self._generations:
            where += f" AND {_NOT_MIGRATED}"
        columns = ", ".join(self._store.columns(generation.parts))
        of_message = f"SELECT {columns} FROM {generation.parts} WHERE message_id = ? ORDER BY {generation.part_order}"
        has_parts = has(self._store, generation.parts)
        for row in self._store.select(generation.messages, where, *values, order=generation.order):
            parts = self._store.query(of_message, row["id"]) if has_parts else []
            yield _parsed(row) | {"parts": list(map(_parsed, parts))}

    def _changed(self, generation: Generation) -> tuple[str, list[Any]]:
        messages, since, drafts = generation.messages, self._memory["since"], self._memory["drafts"]
        where = f"+rowid > ? OR time_updated >= ? OR +id IN ({', '.join('?' * len(drafts))})"
        values = [self._memory["tops"].get(messages, 0), since, *drafts]
        if not has(self._store, generation.parts):
            return where, values
        in_parts = f"SELECT 1 FROM {generation.parts} p WHERE p.message_id = {messages}.id AND p.time_updated >= ?"
        return f"{where} OR EXISTS ({in_parts})", [*values, since]


class _Origins:
    """Finds the session that wrote each message that a 1.x fork copied. Only its time and content point to it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._author: str | None = None
        self._lost = False

    def author_of(self, copy: Record) -> str | None:
        """None unless exactly one session fits."""
        if self._lost:  # One unknown author keeps the fork at home, so the others no longer matter.
            return None
        if not (self._author and self._holders(copy, " AND s.id = ?", self._author)):
            holders = self._holders(copy)
            self._author = word(holders.pop()) if len(holders) == 1 else None
            self._lost = self._author is None
        return self._author

    def _holders(self, copy: Record, narrowing: str = "", *values: str) -> set[object]:
        rows = self._store.query(_ORIGINALS + narrowing, copy["time_created"], *values)
        return {row["id"] for row in rows if _copied(table(embedded(row["data"]))) == _copied(table(copy["data"]))}


def _copied(data: Record) -> Record:
    return {key: value for key, value in data.items() if key not in _UNLIKE_IN_A_COPY}


def _parsed(row: Record) -> Record:
    """Damaged `data` stays a string."""
    data = row["data"]
    return row | {"data": embedded(decode(data) if isinstance(data, bytes) else data)}


def _created(row: Record) -> int:
    return milliseconds(row["time_created"]) or 0


def _updated(row: Record) -> int:
    return milliseconds(row["time_updated"]) or 0
