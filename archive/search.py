"""The full-text index over messages."""

import re
from collections.abc import Iterable, Sequence

from ..model.filter import Filter
from ..model.message import Kind
from .database import NO_LIMIT, owner_of
from .filters import FilteredTable
from .messages import MESSAGE_COLUMNS, StoredMessage, stored_message

LONGEST_INDEXED = 8 << 20  # Characters of one message.

# Scripts written without spaces. Each character is indexed as a word, so that any run of them is a phrase.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]+")
_UNINDEXED = "NOT EXISTS (SELECT 1 FROM search WHERE search.rowid = m.id)"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ESCAPE = re.compile(r'\\(?:u[0-9a-cA-Ce-fE-F][0-9a-fA-F]{3}|[nrt"\\])')


def searchable(kind: Kind, text: str) -> str:
    """A call's arguments are JSON, where a word after a newline would be glued to an "n"; so it is after a colour."""
    text = text[:LONGEST_INDEXED]
    if kind == "tool_call" and "\\" in text:
        text = _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text)
    return without_colours(text)


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


class Search(FilteredTable):
    def add(self, texts: Iterable[tuple[int, str]]) -> None:
        """The texts come from `searchable`. Fastest in rising order of id, and as the last write of a transaction."""
        self._db.insert("search (rowid, text)", [(message, self._db.indexed(_spaced(text))) for message, text in texts])

    def remove(self, messages: Iterable[int]) -> None:
        self._db.each("DELETE FROM search WHERE rowid = ?", ((message,) for message in messages))

    def count_unindexed(self) -> int:
        """How many messages of any owner the index lacks. Only damage leaves any."""
        return self._db.value(f"SELECT count(*) FROM messages m WHERE {_UNINDEXED}")

    def unindexed(self, limit: int) -> list[StoredMessage]:
        """The first of the owner's messages that the index lacks."""
        where = f"{_UNINDEXED} AND {owner_of('m.session')} = ?"
        query = f"SELECT {MESSAGE_COLUMNS} FROM messages m WHERE {where} ORDER BY m.id LIMIT ?"
        return list(map(stored_message, self._db.rows(query, self._db.owner, limit)))

    def find(self, words: Sequence[str], among: Filter, limit: int | None) -> list[StoredMessage]:
        """The messages that hold every word, best first. A copy is a hit only if what it copies is not archived."""
        match, rank = self._db.matching([_spaced(word) for word in words])
        where, values = self._conditions(among)
        query = f"""SELECT {MESSAGE_COLUMNS} FROM search CROSS JOIN messages m CROSS JOIN sessions s
            WHERE {match.sql} AND m.id = search.rowid AND s.id = m.session AND {where}
            AND m.outranked = 0 AND (m.marked = 0 OR NOT EXISTS (
                SELECT 1 FROM sessions o WHERE o.listed = 1
                AND (o.id = s.parent OR o.id IN (SELECT origin FROM origins WHERE session = s.id))))
            ORDER BY m.role = 'system', {rank.sql}, m.id LIMIT ?"""
        rows = self._db.rows(query, *match.values, *values, *rank.values, NO_LIMIT if limit is None else limit)
        return list(map(stored_message, rows))

    def within(self, session: int, words: Sequence[str]) -> list[int]:
        """The ids of one session's messages that hold every word. The caller checks that it may be seen."""
        match, _ = self._db.matching([_spaced(word) for word in words])
        query = f"""SELECT m.id FROM search CROSS JOIN messages m
            WHERE {match.sql} AND m.id = search.rowid AND m.session = ? ORDER BY m.id"""
        return self._db.column(query, *match.values, session)


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
