"""The base of the plugins whose program keeps a table `sessions` and a table `messages` in SQLite.

Each session becomes a source. Its items are its own row, its messages' rows, a note of each rewind, and its usage.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby, takewhile
from typing import NamedTuple

from ..model.facts import Header, Message
from .fields import fingerprint, word
from .parser import Parser
from .plugin import Claimed, Plugin, Record
from .stores import Item, Store, require

SESSION, MESSAGE, REWIND, USAGE = "session", "message", "rewind", "usage"

_RECENT_ROWS = 16
_REMEMBERED = 256  # Messages. It is how far back a rewind that deletes rows is noticed.
_PAGE_ROWS = 64


class Entry(NamedTuple):
    """One message in the outline of a session."""

    rowid: int
    mark: str
    """Stays the same if the program deletes the row and inserts it again. Repeats in a session are numbered."""
    undone: bool = False
    inherited: bool = False


class SessionTables(Plugin):
    required: Mapping[str, Collection[str]]
    """The columns without which the schema is unknown."""
    bulky: tuple[str, ...] = ()
    """Large columns of `sessions` that are read with the rest, but not to tell whether a session has changed."""
    reads = frozenset((SESSION, MESSAGE, REWIND, USAGE))

    @abstractmethod
    def signs_of_change(self, store: Store) -> list[str]:
        """SQL expressions on a session `s`. With its own columns, they change whenever any of its items does."""

    @abstractmethod
    def session_items(self, store: Store, session: Record) -> Iterable[Item]:
        """The item for its row, and any others that must come before its messages."""

    @abstractmethod
    def outline(self, store: Store, session: Record) -> list[Entry]:
        """All its messages in order. It is asked at each change, so it should read little of each."""

    @abstractmethod
    def message_item(self, store: Store, session: Record, key: str, row: Record) -> Item: ...

    @abstractmethod
    def usage_items(self, store: Store, session: Record, memory: Record) -> Iterable[Item]: ...

    @abstractmethod
    def header_of(self, row: Record) -> Header: ...

    def may_change(self, row: Record) -> bool:
        """Whether the item with this row may yet change, so that its message must be read again."""
        return False

    def source_name(self, session: Record) -> str:
        """The name of a session's source: its id, perhaps followed by a line break and more."""
        return session["id"]

    def claim(self, path: str) -> Claimed | None:
        return Claimed("transcript", path, form="database")

    def versions(self, store: Store) -> Mapping[str, str]:
        return self._versions(store, "")

    def recent_versions(self, store: Store) -> Mapping[str, str]:
        newest = f"SELECT * FROM (SELECT {{}} FROM {{}} ORDER BY rowid DESC LIMIT {_RECENT_ROWS})"
        recent = f"{newest.format('id', 'sessions')} UNION ALL {newest.format('session_id', 'messages')}"
        return self._versions(store, f"WHERE s.id IN ({recent})")

    def rows(self, store: Store, name: str, memory: Record) -> Iterator[Item]:
        session = next(store.select("sessions", "id = ?", name.partition("\n")[0]), None)
        # A program may add the row when it starts, and nobody may ever speak in it.
        if session and self.source_name(session) == name and (outline := self.outline(store, session)):
            yield from self.session_items(store, session)
            yield from self._message_items(store, session, outline, memory)
            yield from self.usage_items(store, session, memory)

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        return self.header_of(record["row"]) if record.get("table") == SESSION else None

    def record_type(self, record: Record) -> str | None:
        return word(record.get("table"))

    def messages(self, record: Record) -> list[Message]:
        assert issubclass(self.parser, RowParser)
        return self.parser.messages(record)

    def wire_form(self, record: Record) -> Record | None:
        return None if record["stage"] == "draft" else record

    def _versions(self, store: Store, where: str) -> dict[str, str]:
        require(store, self.required)
        own = [f's."{column}"' for column in store.columns("sessions") if column not in self.bulky]
        signs = [f"({sign}) AS sign_{index}" for index, sign in enumerate(self.signs_of_change(store))]
        sessions = store.query(f"SELECT {', '.join(own + signs)} FROM sessions s {where} ORDER BY s.rowid")
        return {self.source_name(row): fingerprint(repr(row)) for row in sessions if word(row["id"])}

    def _message_items(self, store: Store, session: Record, outline: list[Entry], memory: Record) -> Iterator[Item]:
        """Keeps in `memory`:

        - `recent`: the keys of the newest messages that were read, and `earlier`: how many came before those
        - `open`: the keys of those that may change
        - `deleted`: the keys of those that a rewind deleted, which must not pass to the same words said again
        """
        recent, earlier, deleted = memory.get("recent", []), memory.get("earlier", 0), memory.get("deleted", [])
        entries = dict(zip(_keys(outline, set(deleted)), outline, strict=True))
        keys = list(entries)
        gone = list(takewhile(lambda key: key not in entries, reversed(recent)))
        if 0 < len(gone) < len(recent):  # If none is left, the conversation was cleared or summarised.
            yield _rewind(gone[-1], gone[0])
            deleted = [*deleted, *gone][-_REMEMBERED:]
        known = {*recent, *(keys[:earlier] if keys[earlier : earlier + 1] == recent[:1] else ())}
        known.difference_update(memory.get("open", ()))
        changing: list[str] = []
        for undone, group in groupby(keys, lambda key: entries[key].undone):
            run = list(group)
            for key, row in _rows(store, session, {key: entries[key] for key in run if key not in known}):
                if row is None:  # It has just been rewritten. All is read again at the change that this causes.
                    memory.update(recent=[], open=[])
                    return
                item = self.message_item(store, session, key, row)
                changing += [key] * self.may_change(item.row)
                yield item._replace(final=item.final or key != keys[-1])
            if undone:
                yield _rewind(run[0], run[-1])
        recent = keys[-_REMEMBERED:]
        memory.update(recent=recent, earlier=len(keys) - len(recent), open=changing[-_REMEMBERED:], deleted=deleted)


class RowParser(Parser):
    """Reads the items of `SessionTables`."""

    @staticmethod
    @abstractmethod
    def messages_in(row: Record) -> Iterable[Message]:
        """The messages in a row. They need no keys."""

    @abstractmethod
    def read_session(self, row: Record) -> None: ...

    @abstractmethod
    def read_message(self, row: Record, messages: list[Message]) -> None: ...

    @abstractmethod
    def read_usage(self, key: str, row: Record) -> None: ...

    @classmethod
    def messages(cls, record: Record) -> list[Message]:
        found = cls.messages_in(record["row"]) if record["table"] == MESSAGE else ()
        return [message._replace(key=f"{record['key']} {index}") for index, message in enumerate(found)]

    def read(self, record: Record) -> None:
        kind, row = record["table"], record["row"]
        if kind == SESSION:
            self.read_session(row)
        elif kind == MESSAGE:
            self.read_message(row, self.messages(record))
        elif kind == USAGE:
            self.read_usage(record["key"], row)
        elif kind == REWIND:
            self.facts.undo(self.session, f"{row['first']} 0")


def _keys(outline: list[Entry], deleted: set[str]) -> Iterator[str]:
    repeats = Counter[str]()
    for entry in outline:
        while (key := f"{entry.mark} {repeats[entry.mark]}") in deleted:
            repeats[entry.mark] += 1
        repeats[entry.mark] += 1
        yield key


def _rows(store: Store, session: Record, entries: dict[str, Entry]) -> Iterator[tuple[str, Record | None]]:
    """Each entry's row, with its `rowid` and whether it is `inherited`. None for a row that has gone."""
    columns, wanted = ", ".join(f'"{column}"' for column in store.columns("messages")), list(entries.items())
    for start in range(0, len(wanted), _PAGE_ROWS):
        page = wanted[start : start + _PAGE_ROWS]
        chosen = ", ".join(str(entry.rowid) for _, entry in page)
        query = f"SELECT rowid AS rowid, {columns} FROM messages WHERE rowid IN ({chosen}) AND +session_id = ?"
        rows = {row["rowid"]: row for row in store.query(query, session["id"])}
        for key, entry in page:
            row = rows.get(entry.rowid)
            yield key, row and row | {"inherited": entry.inherited}


def _rewind(first: str, last: str) -> Item:
    """The item that takes back the message with the first key, and all that were read after it."""
    return Item(REWIND, f"{first} to {last}", {"first": first})
