"""The one redactor. All that leaves the machine passes through it."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson

from ..model.patterns import Pattern, PatternSet
from .colours import Reading, readings
from .rules import RULES

MASK = b"[REDACTED]"

_STRING = re.compile(rb'"([^"\\]*+(?:\\.[^"\\]*+)*+)"(\s*:)?')
_JSON_ONLY_ESCAPE = re.compile(rb"\\[u/]")  # Python's own decoders, which are quicker, read the others alike.
_ANCHOR = re.compile(r"(?<!\[)\^|\$|\\[Az]")


class _Span(NamedTuple):
    start: int
    end: int
    whole_value: bool = False


class Redactor:
    """Raises if a text cannot be scanned. The caller must then not let it out."""

    def __init__(self, own_patterns: Sequence[str] = ()) -> None:
        self.own_patterns = own_patterns
        self._rules = [Pattern(rule.pattern) for rule in RULES]
        self._own = [Pattern(pattern) for pattern in own_patterns]
        self._any = PatternSet([*(rule.hint or rule.pattern for rule in RULES), *own_patterns])
        # An anchor means the edge of one string, which a scan of the whole line cannot see.
        self._anchored = any(map(_ANCHOR.search, own_patterns))

    def text(self, text: str) -> str:
        return orjson.loads(self.json(orjson.dumps(text)))

    def json(self, document: bytes) -> bytes:
        """Redact a valid JSON document. Only the strings that hold a secret are written anew."""
        found = [(index, view) for view in readings(_view(document)) for index in self._any.matching(view.text)]
        spans = sorted(span for index, view in found if index < len(RULES) for span in self._spans(index, view))
        own = self._own if self._anchored or any(index >= len(RULES) for index, _ in found) else []
        return b"".join(_rewrite(document, spans, own)) if spans or own else document

    def suspects(self, documents: Sequence[bytes]) -> bool:
        """False only if `json` would change none of them. One scan of many is far cheaper than a scan of each."""
        views = readings(b",".join(map(_view, documents)))
        return self._anchored or any(self._any.matching(view.text) for view in views)

    def _spans(self, index: int, view: Reading) -> Iterator[_Span]:
        rule, text = RULES[index], view.text
        for begin, start, end in self._rules[index].last_groups(text):
            if rule.confirm is None or rule.confirm(text[begin:start], text[start:end], text[end : end + 1]):
                yield _Span(*view.in_whole(start, end), rule.whole_value)


def _view(document: bytes) -> bytes:
    """The document with its strings unescaped in place, so that each value still stands beside its key."""
    if b"\\" not in document:
        return document
    if not _JSON_ONLY_ESCAPE.search(document):
        return codecs.escape_decode(document)[0]  # pyright: ignore[reportReturnType]
    if document.isascii() and b"\\/" not in document:
        with suppress(UnicodeEncodeError):  # It does not pair surrogates.
            return document.decode("unicode_escape").encode()
    quoted = document.replace(b"\\\\", b"\0").replace(b'\\"', b'"').replace(b'"', b'\\"').replace(b"\0", b"\\\\")
    return _unescape(quoted)


def _unescape(content: bytes) -> bytes:
    if b"\\" not in content:
        return content
    string = b'"%b"' % content
    try:
        return orjson.loads(string).encode()
    except orjson.JSONDecodeError:  # A lone surrogate, or a tab between tokens.
        return json.loads(string, strict=False).encode(errors="replace")


def _rewrite(document: bytes, spans: list[_Span], own: list[Pattern]) -> Iterator[bytes]:
    """Carry spans of the view back to the strings they fall in."""
    copied = shrunk = 0
    waiting = spans[::-1]
    current: list[_Span] = []
    for string in _STRING.finditer(document):
        content = _unescape(string[1])
        start = string.start(1) - shrunk
        end = start + len(content)
        shrunk += len(string[1]) - len(content)
        while waiting and waiting[-1].start < end:
            current.append(waiting.pop())
        current = [span for span in current if span.end > start]
        views = readings(content) if own else []
        hidden = [view.in_whole(*span) for view in views for pattern in own for span in pattern.spans(view.text)]
        for span in current:
            if string[2] and not (start <= span.start and span.end <= end):
                continue  # A key that a secret merely runs past.
            whole = span.whole_value and span.start == start
            hidden.append((max(span.start - start, 0), len(content) if whole else span.end - start))
        if hidden:
            yield document[copied : string.start()]
            yield orjson.dumps(b"".join(_masked(content, hidden)).decode(errors="replace"))
            copied = string.end(1) + 1
    yield document[copied:]


def _masked(content: bytes, spans: Iterable[tuple[int, int]]) -> Iterator[bytes]:
    position = -1
    for start, end in sorted(spans):
        if start > position:
            yield content[max(position, 0) : start]
            yield MASK
        position = max(position, end)
    yield content[position:]
