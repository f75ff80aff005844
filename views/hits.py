"""Search hits, each with the piece of its message that matched."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

from ..archive import Archive
from ..archive.facts.messages import StoredMessage
from ..archive.viewing.search import UNSPACED, Named, searchable
from ..importer.message_text import Texts
from ..model import clock
from ..model.filter import Filter
from ..model.query import Query
from ..model.session import Session, queued_input
from .documents import Document
from .evidence import ancestry
from .sanitizer import Sanitizer

_BEFORE, _AFTER = 60, 140  # Characters of a snippet around the match.

_ACCENT = "[\u0300-\u036f]"
_REST_OF_WORD = rf"(?:[^\W_{UNSPACED}]|{_ACCENT}){{0,100}}"
_ACCENTED_LATIN = (range(0xC0, 0x250), range(0x1E00, 0x1F00))


class Hit(NamedTuple):
    session: Session
    matched: Literal["message", "title", "id", "queued"]
    snippet: str
    at: int | None
    message: StoredMessage | None = None
    tool: str | None = None

    @property
    def what(self) -> str:
        """A few words on where the match stands."""
        if not self.message:
            return self.matched
        kind = self.message.role if self.message.kind == "text" else self.message.kind.replace("_", " ")
        return kind + (f" ({self.tool})" if self.tool else "") + ", undone" * self.message.undone

    def document(self) -> Document:
        """The hit's JSON. Programs expect a role and a kind, so a title or an id counts as the system's text."""
        message = self.message
        return {
            "session": self.session.label,
            "user": self.session.owner or None,
            "snippet": self.snippet,
            "role": message.role if message else "user" if self.matched == "queued" else "system",
            "kind": message.kind if message else "text",
            "at": clock.rfc3339(self.at),
            "inherited": bool(message and message.inherited),
            "undone": bool(message and message.undone),
            "matched": self.matched,
            "tool": self.tool,
        }


def pattern(words: Sequence[str], *, prefix: bool = False) -> re.Pattern[str]:
    """Finds the words much as the index does, which ignores accents and what stands between their parts."""
    parts = (re.findall(r"[^\W_]+", re.sub(_ACCENT, "", word)) for word in words)
    phrases = (r"[\W_]+".join("".join(map(_with_any_accent, part)) for part in word) for word in parts)
    end = _REST_OF_WORD if prefix else "(?![a-z0-9])"
    return re.compile("|".join(rf"(?<![a-z0-9]){phrase}{end}" for phrase in phrases if phrase), re.IGNORECASE)


def _with_any_accent(letter: str) -> str:
    base = unicodedata.normalize("NFD", letter)[0].lower()
    return f"[{base}{_accented()[base]}]{_ACCENT}*" if base in _accented() else f"{re.escape(letter)}{_ACCENT}*"


@cache
def _accented() -> dict[str, str]:
    """The accented forms of each plain letter."""
    forms: defaultdict[str, str] = defaultdict(str)
    for letter in (chr(code) for codes in _ACCENTED_LATIN for code in codes):
        if (base := unicodedata.normalize("NFD", letter)[0]).isascii():
            forms[base.lower()] += letter
    return dict(forms)


def find(
    archive: Archive, query: Query, among: Filter, start: int, stop: int | None, sanitizer: Sanitizer | None = None
) -> list[Hit]:
    """A slice of the hits. Sessions come before messages, unless the query asks for the newest first."""
    found = [*archive.search.named(query, among), *archive.search.find(query, among, stop)]
    if query.newest:
        found.sort(key=lambda each: -(each.at or 0))
    found, wanted = found[start:stop], pattern(query.words, prefix=query.prefix)
    session, texts = cache(archive.listing.get), Texts(archive)

    def of_message(stored: StoredMessage) -> Hit:
        message = texts.of(stored)
        text = sanitizer.searchable(message) if sanitizer else searchable(message.kind, message.text)
        tool = message.tool and sanitizer.text(message.tool) if sanitizer else message.tool
        return Hit(session(stored.session), "message", _snippet(text, wanted), stored.at, stored, tool)

    def of_session(named: Named) -> Hit:
        own = session(named.session)
        if named.by == "queued":
            typed = queued_input(own.details) or ""
            return Hit(own, "queued", _snippet(sanitizer.text(typed) if sanitizer else typed, wanted), named.at)
        title = sanitizer.session(archive, own)["title"] if sanitizer else own.heading
        return Hit(own, named.by, own.label if named.by == "id" else _snippet(title or "", wanted), named.at)

    # Messages are read in the order in which they are stored, since neighbours share a chunk.
    messages = sorted((each for each in found if isinstance(each, StoredMessage)), key=lambda each: each.position)
    read = {stored.id: of_message(stored) for stored in messages}
    return [of_session(each) if isinstance(each, Named) else read[each.id] for each in found]


def count(archive: Archive, query: Query, among: Filter) -> int:
    return len(archive.search.named(query, among)) + archive.search.count(query, among)


def _snippet(text: str, wanted: re.Pattern[str]) -> str:
    match = wanted.search(text)
    start, end = (max(match.start() - _BEFORE, 0), match.end() + _AFTER) if match else (0, _AFTER)
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def family_head(archive: Archive, session: Session) -> Session | None:
    """The session's highest ancestor that is archived and may be seen."""
    return next((above for above in reversed(ancestry(archive, session)[1:]) if above.listed), None)
