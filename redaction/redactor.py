"""The one redactor. All that leaves the machine passes through it."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import orjson

from ..model.patterns import Pattern, PatternSet
from . import assignments, commands, readings, shapes, strings, structures, tables
from .readings import Reading
from .rule import Passage, Rule, Span

MASK = b"[REDACTED]"

RULES = (*shapes.RULES, *assignments.RULES, *structures.RULES, *tables.RULES, *commands.RULES)

_DEEPEST = 6  # Strings within strings.
_LONGEST_REMEMBERED = 64 << 10  # Bytes.
_KEY_END = re.compile(rb'"(?<!\\")\s*+:')
_ANCHOR = re.compile(r"(?<!\[)\^|\$|\\[Az]")


class Redactor:
    """Hides the secrets that the rules find, and whatever matches the user's own patterns.

    Its methods raise if a text cannot be scanned. The caller must then not let that text out.
    """

    def __init__(self, own_patterns: Sequence[str] = ()) -> None:
        self.own_patterns = own_patterns
        self._own = [Pattern(pattern) for pattern in own_patterns]
        # An anchor means the edge of one string, which a scan of a whole document cannot see.
        self._anchored = any(map(_ANCHOR.search, own_patterns))
        self._any_own = PatternSet(own_patterns)

    def text(self, text: str) -> str:
        """The text with its secrets masked."""
        return orjson.loads(self.json(orjson.dumps(text)))

    def json(self, document: bytes) -> bytes:
        """The valid JSON document with its secrets masked, and every other byte as it was."""
        spans = list(_in_document(document)) if _has_hint(document) else []
        if self._may_match_own(document):
            spans += (span for content in strings.in_json(document) for span in self._own_matches(document, content))
        return b"".join(_masked(document, readings.merged(spans))) if spans else document

    def _may_match_own(self, document: bytes) -> bool:
        """Whether one of the user's patterns may match in a string of the document. It is a quick first look."""
        if not self._own:
            return False
        if self._anchored:
            return True
        # With its own quotes escaped, a document is the content of one string, and can be decoded in one go.
        content = document.replace(b"\\\\", b"\0").replace(b'\\"', b'"').replace(b'"', b'\\"').replace(b"\0", b"\\\\")
        text = strings.unescaped(content).text
        forms = {text, plain := readings.without_rare_escapes(text), readings.rendered(Reading(plain)).text}
        return any(map(self._any_own.matching, forms))

    def _own_matches(self, text: bytes, content: Span, depth: int = 1) -> Iterator[Span]:
        """Where the user's patterns match in any reading of one of the text's strings."""
        start, end = content
        string = strings.unescaped(text[start:end], text[start - 1 : start])
        plain = readings.without_colours(string)
        for reading in {string, readings.rendered(plain), *readings.layers(plain)}:
            found = [span for pattern in self._own for span in pattern.spans(reading.text)]
            if reading is plain and depth < _DEEPEST and b"\\" in plain.text:
                for inner in strings.inner_texts(plain.text)[0]:
                    found += self._own_matches(plain.text, inner, depth + 1)
            yield from _moved(reading.in_original(found), start)


@cache
def _hints() -> PatternSet:
    """The rules' hints, by the rules' indexes, and then the signs of what can split a hint."""
    return PatternSet([*(rule.hint for rule in RULES), readings.ESCAPES_HINT, readings.MARKUP_HINT])


def _has_hint(text: bytes) -> bool:
    """Whether any reading of the text may hold a secret."""
    found = _hints().matching(text)
    for sign, remove in enumerate((readings.without_rare_escapes, readings.without_markup), len(RULES)):
        if sign in found and min(found) >= len(RULES):
            found = _hints().matching(text := remove(text))
    return bool(found) and min(found) < len(RULES)


def _in_document(document: bytes) -> Iterator[Span]:
    """Where the rules find secrets: among the document's keys and values, and in the text of each string."""
    skipped, texts = strings.inner_texts(document)
    for start, end in _found(Passage(document, skipped)):
        # A secret in a key must not run on over the rest of the record, whose ids the server needs.
        key_end = _KEY_END.search(document, start, end + 1)
        yield start, key_end.start() if key_end else end
    for content in texts:
        yield from _in_string(document, content, 1)


def _in_string(text: bytes, content: Span, depth: int) -> Iterator[Span]:
    """Where the rules find secrets in one of the text's strings."""
    start, end = content
    find = _in_recent_string if end - start <= _LONGEST_REMEMBERED else _in_quoted
    return _moved(find(text[start - 1 : start], text[start:end], text[end : end + 1], depth), start)


def _in_quoted(quote: bytes, content: bytes, after: bytes, depth: int) -> list[Span]:
    if not _has_hint(content + after):
        return []
    string = strings.unescaped(content, quote)
    return string.in_original(_in_text(string.text, depth))


# Programs record most outputs twice, and open every session with the same instructions.
_in_recent_string = lru_cache(64)(_in_quoted)


def _in_text(text: bytes, depth: int) -> Iterator[Span]:
    """Where the rules find secrets in any reading of a text, and in the strings that it quotes in turn."""
    plain = readings.without_colours(Reading(text))
    if plain.text != text:  # A colour may be all that parts a token from the word before it.
        yield from _found(Passage(text), among=shapes.TOKEN_RULES)
    layers = list(readings.layers(plain))
    is_escaped = strings.is_escaped(plain.text)
    quoting = plain if is_escaped else layers[-1]  # The one reading whose strings are opened.
    for reading in {*layers, readings.rendered(layers[-1])}:
        skipped, texts = strings.inner_texts(reading.text) if depth < _DEEPEST else ([], [])
        found = list(_found(Passage(reading.text, skipped)))
        if reading is quoting and depth < _DEEPEST:
            for content in [(0, len(reading.text))] if is_escaped else texts:
                found += _in_string(reading.text, content, depth + 1)
        yield from reading.in_original(found)


def _found(passage: Passage, among: Sequence[Rule] | None = None) -> Iterator[Span]:
    """What the rules find in a passage. Only those run whose hint it has."""
    for index in _hints().matching(passage.text):
        if index < len(RULES) and (among is None or RULES[index] in among):
            yield from RULES[index].find(passage)


def _moved(spans: list[Span], offset: int) -> Iterator[Span]:
    return ((start + offset, end + offset) for start, end in spans)


def _masked(document: bytes, spans: list[Span]) -> Iterator[bytes]:
    """The document in pieces, with a mask for each part of a span that lies in a string. It stays valid JSON."""
    copied = first = 0
    for start, end in strings.in_json(document):
        while first < len(spans) and spans[first][1] <= start:
            first += 1
        if first == len(spans):
            break
        is_key = strings.is_key(document, end)
        kept, position, index = list[bytes](), start, first
        while index < len(spans) and spans[index][0] < end:
            left, right = spans[index]
            if not is_key or (start <= left and right <= end):  # A key stays if a secret merely runs past it.
                kept.append(document[position : max(left, start)])
                position = min(right, end)
            index += 1
        if kept:
            content = MASK.join([*kept, document[position:end]])
            yield document[copied:start]
            yield content if _is_valid(content) else MASK
            copied = end
    yield document[copied:]


def _is_valid(content: bytes) -> bool:
    """Whether a string's content is still JSON, which it is not if a mask has split an escape or a character."""
    try:
        json.loads(b'"%b"' % content)
    except ValueError:
        return False
    return True
