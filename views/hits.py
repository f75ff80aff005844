"""Search hits, each with the piece of its message that matched."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

from ..archive import Archive
from ..archive.messages import StoredMessage
from ..archive.search import searchable
from ..importer.message_text import Texts
from ..model import clock
from ..model.facts import Message
from ..model.session import Session
from .documents import Document

_BEFORE, _AFTER = 60, 140  # Characters of a snippet around the match.

_ACCENT = "[\u0300-\u036f]"
_ACCENTED_LATIN = (range(0xC0, 0x250), range(0x1E00, 0x1F00))

NOTHING_TO_FIND = "only letters and digits are indexed; give a word that has some"


def can_be_found(words: Sequence[str]) -> bool:
    return any(letter.isalnum() for word in words for letter in word)


def pattern(words: Sequence[str]) -> re.Pattern[str]:
    """Finds the words much as the index does, which ignores accents and what stands between their parts."""
    parts = (re.findall(r"[^\W_]+", re.sub(_ACCENT, "", word)) for word in words)
    phrases = (r"[\W_]+".join("".join(map(_with_any_accent, part)) for part in word) for word in parts)
    return re.compile("|".join(rf"(?<![a-z0-9]){phrase}(?![a-z0-9])" for phrase in phrases if phrase), re.IGNORECASE)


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


def _as_indexed(message: Message) -> str:
    return searchable(message.kind, message.text)


def with_snippets(
    archive: Archive,
    hits: list[StoredMessage],
    wanted: re.Pattern[str],
    text_of: Callable[[Message], str] = _as_indexed,
) -> list[tuple[StoredMessage, str]]:
    texts, snippets = Texts(archive), dict[int, str]()
    for hit in sorted(hits, key=lambda hit: hit.position):  # Neighbours share a chunk.
        text = text_of(texts.of(hit))
        match = wanted.search(text)
        start, end = (max(match.start() - _BEFORE, 0), match.end() + _AFTER) if match else (0, _AFTER)
        snippets[hit.id] = "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
    return [(hit, snippets[hit.id]) for hit in hits]


def hit_document(session: Session, hit: StoredMessage, snippet: str) -> Document:
    return {
        "session": session.label,
        "user": session.owner or None,
        "snippet": snippet,
        "role": hit.role,
        "kind": hit.kind,
        "at": clock.rfc3339(hit.at),
        "inherited": hit.inherited,
        "undone": hit.undone,
    }
