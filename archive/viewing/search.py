"""Find messages through the full-text index, and sessions by their title or id."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ...model.filter import Filter
from ...model.message import Kind
from ...model.query import HitKind, Query
from ...model.session import queued_input
from ..database import AFTER_ANY_TEXT, NO_LIMIT, Fragment, marks_for, owner_of
from ..facts.messages import MESSAGE_COLUMNS, StoredMessage, stored_message
from .filters import LATEST_FIRST, FilteredTable
from .viewers import seen_by

LONGEST_INDEXED = 8 << 20  # Characters of one message.
_SHORTEST_ID = 6  # Characters. Shorter words begin ids by chance.

# Scripts written without spaces. Each character is indexed as a word, so that any run of them is a phrase.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
# Unlike with `+`, `re` skips quickly to a first one. It is slow to compile, so that is left to its first use.
# A run takes in those scripts' punctuation, so that a whole paragraph is one match.
_UNSPACED_RUN = f"([{UNSPACED}][{UNSPACED}\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f]*)"
_NEVER_LEAD_UNSPACED = bytes([*range(0xE0), 0xE1, 0xE2, *range(0xF0, 0x100)])  # As the first byte of a character.
_UNINDEXED = "NOT EXISTS (SELECT 1 FROM search WHERE search.rowid = m.id)"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_CODE_POINT = re.compile(r"\\u([0-9a-cA-Ce-fE-F][0-9a-fA-F]{3})")
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")


class Named(NamedTuple):
    """A session that a search finds by its own name, or by input that still waits in its queue."""

    session: int
    by: Literal["id", "title", "queued"]
    at: int | None
    """When it was last active."""


def searchable(kind: Kind, text: str) -> str:
    """The text without a call's JSON escapes or any colour codes, which would stick to the next word."""
    text = text[:LONGEST_INDEXED]
    if kind == "tool_call" and "\\" in text:
        text = "\\".join(map(_unescaped, text.split("\\\\")))
    return without_colours(text)


def index_text(kind: Kind, text: str) -> bytes:
    """What the index is given for a message, in UTF-8."""
    text = searchable(kind, text)
    encoded = text.encode(errors="replace")
    may_be_unspaced = not text.isascii() and encoded.translate(None, _NEVER_LEAD_UNSPACED)
    return _spaced(text).encode(errors="replace") if may_be_unspaced else encoded


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


class Search(FilteredTable):
    def add(self, texts: Iterable[tuple[int, bytes]]) -> None:
        """The texts come from `index_text`. Fastest in rising order of id, and as the last write of a transaction."""
        self._db.insert("search (rowid, text)", [(message, self._db.indexed(text)) for message, text in texts])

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

    def find(self, query: Query, among: Filter, limit: int | None) -> list[StoredMessage]:
        """The messages that the query finds, in its order."""
        found, rank = self._found(query, among)
        by_rank = Fragment(f"m.role = 'system', {rank.sql}, m.id", rank.values)
        order = Fragment("m.at DESC NULLS LAST, m.id DESC") if query.newest else by_rank
        select = f"SELECT {MESSAGE_COLUMNS} {found.sql} ORDER BY {order.sql} LIMIT ?"
        rows = self._db.rows(select, *found.values, *order.values, NO_LIMIT if limit is None else limit)
        return list(map(stored_message, rows))

    def count(self, query: Query, among: Filter) -> int:
        """How many messages the query finds."""
        found, _ = self._found(query, among)
        return self._db.value(f"SELECT count(*) {found.sql}", *found.values)

    def named(self, query: Query, among: Filter) -> list[Named]:
        """The sessions that the query finds outside their messages: by id first, and the most recently active first."""
        by_name, by_input = (not query.kinds or kind in query.kinds for kind in ("session", "user"))
        if query.tools or not (by_name or by_input):
            return []
        where, values = self._conditions(among)
        order = f"ORDER BY {LATEST_FIRST}"
        identified, phrases = self._identified(query.words), [_plain(word) for word in query.words]
        phrases = [phrase.rstrip() if query.prefix else phrase for phrase in phrases]
        # A title that only repeats the first request is found as that message, unless no message is asked for.
        with_requests = set(query.kinds) == {"session"}
        select = f"SELECT s.id, s.active_at, s.title, s.prompt, s.details FROM sessions s WHERE {where} {order}"

        def matches(text: str) -> bool:
            words = _plain(text)
            return all(phrase in words for phrase in phrases)

        found: list[Named] = []
        for session, at, title, prompt, details in self._db.rows(select, *values):
            has_own_title = title and not (prompt or "").startswith(title.rstrip(".…"))
            if by_name and session in identified:
                found.append(Named(session, "id", at))
            elif by_name and (with_requests or has_own_title) and matches(title or prompt or ""):
                found.append(Named(session, "title", at))
            if by_input and (queued := queued_input(details)) and matches(queued):
                found.append(Named(session, "queued", at))
        return sorted(found, key=lambda each: each.by != "id")

    def within(self, session: int, words: Sequence[str]) -> list[int]:
        """The ids of one session's messages that hold every word. The caller checks that it may be seen."""
        match, _ = self._db.matching([_spaced(word) for word in words], prefix=False)
        query = f"""SELECT m.id FROM search CROSS JOIN messages m
            WHERE {match.sql} AND m.id = search.rowid AND m.session = ? ORDER BY m.id"""
        return self._db.column(query, *match.values, session)

    def _found(self, query: Query, among: Filter) -> tuple[Fragment, Fragment]:
        """The FROM and WHERE of the hits, and their rank."""
        match, rank = self._db.matching([_spaced(word) for word in query.words], prefix=query.prefix)
        clauses = [match, self._conditions(among), _of_kind(query.kinds), _of_tool(query.tools), self._is_first_copy()]
        sql = f"""FROM search CROSS JOIN messages m CROSS JOIN sessions s
            WHERE {" AND ".join(sql for sql, _ in clauses)} AND m.id = search.rowid AND s.id = m.session"""
        return Fragment(sql, [value for _, values in clauses for value in values]), rank

    def _is_first_copy(self) -> Fragment:
        """The condition that the message `m` is its session's own, or copies one that the viewer cannot find."""
        seen, viewer = seen_by(self._viewer)
        holders = f"""SELECT 1 FROM messages h CROSS JOIN sessions s WHERE h.key = m.key AND h.marked + h.outranked = 0
            AND s.id = h.session AND s.owner = {owner_of("m.session")} AND {seen}"""
        origins = f"""SELECT 1 FROM sessions s WHERE s.listed = 1 AND {seen}
            AND s.id IN (SELECT parent FROM sessions WHERE id = m.session
                UNION SELECT origin FROM origins WHERE session = m.session)"""
        sql = f"(m.outranked = 0 OR NOT EXISTS ({holders})) AND (m.marked = 0 OR NOT EXISTS ({origins}))"
        return Fragment(sql, [*viewer, *viewer])

    def _identified(self, words: Sequence[str]) -> set[int]:
        """The sessions that have the only word as their id or alias, or as its beginning if the word is long enough."""
        if len(words) > 1:
            return set()
        start = self._db.key(words[0])
        end = start + AFTER_ANY_TEXT if len(start) >= _SHORTEST_ID else start
        select = "SELECT coalesce(merged_into, id) FROM sessions WHERE label BETWEEN ? AND ?"
        return set(self._db.column(select, start, end))


def _of_kind(kinds: Sequence[HitKind]) -> Fragment:
    if not kinds:
        return Fragment("TRUE")
    marks = marks_for(kinds)
    return Fragment(f"(m.kind IN ({marks}) OR (m.kind = 'text' AND m.role IN ({marks})))", [*kinds, *kinds])


def _of_tool(tools: Sequence[str]) -> Fragment:
    if not tools:
        return Fragment("TRUE")
    names = [tool.encode().lower().decode() for tool in tools]  # Both engines lower only ASCII, as bytes do.
    calls = f"FROM calls WHERE lower(tool) IN ({marks_for(names)})"
    # With the sum, SQLite does not start from the calls and ask the index about each.
    return Fragment(f"m.id + 0 IN (SELECT message {calls} UNION ALL SELECT result {calls})", [*names, *names])


def _unescaped(text: str) -> str:
    """For JSON that holds no escaped backslash."""
    text = text.replace("\\n", "\n").replace('\\"', '"')
    if "\\" not in text:  # As is usual by now.
        return text
    text = text.replace("\\t", "\t").replace("\\r", "\r")
    return _CODE_POINT.sub(lambda escape: chr(int(escape[1], 16)), text) if "\\u" in text else text


def _spaced(text: str) -> str:
    if text.isascii():
        return text
    parts = re.split(_UNSPACED_RUN, text)
    parts[1::2] = map(" ".join, parts[1::2])
    return " ".join(parts)


def _plain(text: str) -> str:
    """The text's words without case or accents, with a space on each side of each."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFD", _spaced(text)))
    return f" {' '.join(_WORD.findall(text.lower()))} "
