"""Quoted strings that hold a text of their own, as JSON's do, and that text without its escapes."""

import re
from collections.abc import Iterator
from contextlib import suppress

import orjson

from .readings import Reading
from .rule import Span

# A string that was cut short runs to the end of its line. One in single quotes counts only if it has escapes.
_STRING = re.compile(
    rb'"(?P<double>[^"\\\n]*+(?:\\.[^"\\\n]*+)*+)(?:"(?P<ends>(?=\s{0,80}[,\]}]|[ \t]{0,80}(?:\n|\Z)))?)?'
    rb"|'(?<![ac-zA-Z0-9\\]')(?=[^'\n\\]*+\\)(?P<single>[^'\\\n]*+(?:\\.[^'\\\n]*+)*+)'"
)
_NAME = re.compile(rb"[\w./-]*+|(?:[A-Za-z]++[: ]){1,3}(?i:password|secret|token|(?:api ?)?key)")
_BETWEEN_ITEMS = re.compile(rb'"\s*+,\s*+"')
_AFTER_KEY = re.compile(rb'"\s*+:')
_ESCAPE = re.compile(
    rb"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|x1b|[\"'\\/bfnrt])"
)
_ESCAPE_OR_NEXT_ITEM = re.compile(rb"(?:\\n)?%b|%b" % (_BETWEEN_ITEMS.pattern, _ESCAPE.pattern))
_ESCAPED_FIRST = re.compile(rb"""(?![{\[(]+')[^"\n\\]*+\\[n"tu\\][^\n]*+\n?""")
_NOT_JSON = {b"\\'": b"'", b"\\x1b": b"\x1b"}


def inner_texts(text: bytes) -> tuple[list[Span], list[Span]]:
    """The contents of the strings that hold a text, and the same with the items of each list joined.

    A list is read as one text, since tools store a file or a patch as a list of its lines. A string that is only a name
    holds no text: it is read with what stands around it.
    """
    strings: list[Span] = []
    lists: list[Span] = []
    first = last = -1
    for string in _STRING.finditer(text):
        start, end = string.span("single" if string["double"] is None else "double")
        if last < 0 or not _BETWEEN_ITEMS.fullmatch(text, last, start) or is_key(text, end):
            first = start
        last = end
        is_item = string["ends"] is not None and not text[max(start - 2, 0) : start - 1].isalnum()
        if text.find(b"\\", start, end) >= 0 or (is_item and not _NAME.fullmatch(text, start, end)):
            strings.append((start, end))
        if strings and strings[-1][0] >= first:
            if lists and lists[-1][0] == first:
                lists.pop()
            lists.append((first, end))
    return strings, lists


def is_key(text: bytes, end: int) -> bool:
    """Whether the string whose content ends here is an object's key."""
    return bool(_AFTER_KEY.match(text, end))


def is_escaped(text: bytes) -> bool:
    """Whether the text is itself the inside of a string, as when the start of some JSON was cut off."""
    return bool(_ESCAPED_FIRST.fullmatch(text))


def unescaped(content: bytes, quote: bytes = b'"') -> Reading:
    """The text that a string's content stands for. The items of a list in double quotes become lines."""
    source = Reading(content)
    with suppress(orjson.JSONDecodeError):  # Much quicker, where it is one whole string of JSON.
        return Reading(orjson.loads(b'"%b"' % content).encode(), (source, _ESCAPE, _character))
    return source.replacing(_ESCAPE_OR_NEXT_ITEM if quote == b'"' else _ESCAPE, _character)


def in_json(document: bytes) -> Iterator[Span]:
    """The contents of all strings of a valid JSON document."""
    return (string.span("double") for string in _STRING.finditer(document))


def _character(escape: re.Match[bytes]) -> bytes:
    if escape[0].endswith(b'"') and escape[0] != b'\\"':
        return b"\n"
    try:
        return _NOT_JSON.get(escape[0]) or orjson.loads(b'"%b"' % escape[0]).encode()
    except orjson.JSONDecodeError:  # Half of a surrogate pair.
        return b"?"
