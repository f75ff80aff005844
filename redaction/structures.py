"""Values that stand apart from their name: in a block below it, or in a `value` field beside it."""

import re
from collections.abc import Iterator

from ..model.patterns import Pattern
from . import values
from .extents import JUDGED, opens_string, quoted_at, secret_at
from .names import Kind, Name
from .rule import Passage, Rule, Span, line_before
from .values import Style

_NEAR = 700  # Bytes. How far a value may be from its name.

_LINE = re.compile(rb"\n([ \t]*+)([^\n]*)")
_BLOCK_SCALAR = re.compile(rb"""["']?: +(?:[!&]\S{1,30} +)?[|>][-+0-9]{0,2}[ \t]{0,60}(?:#[^\n]{0,200})?(?=\n)""")
_HEREDOC = re.compile(rb"""["']? ?= ?(?:\$\(cat )?<<[-~<]? ?["']?(\w{1,30})["']?(?=\n)""")
_OPENS_BLOCK = re.compile(rb"""["']?(?::| ?=)[ \t]{0,60}(?:#[^\n]{0,200})?(?=\n)""")
_OPENS_BRACKET = re.compile(rb"""["']?(?: "[\w-]{1,60}")? {0,40}(?:[:=]|=>)? ?([{\[])""")
_STARTS_LINE = re.compile(rb"""\s*(?:- +)?["']?""")
_KEY = re.compile(rb"""["']?([\w./-]{1,80})["']?(?::(?: +|$)| *= +)""")
_STRING_OR_BRACKET = re.compile(rb'"[^"\n]*"|[{}\[\]]')
_ITEM = re.compile(rb"""(?<![\w\\])["'][^"'\n]*["'](?! ?[:=])|(?<=[\[, ])[\w+/=-]{12,}(?=[,\]])""")

_NAME_WORD = rb"(?i:(?:parameter|option|variable|header|env)?_?(?:name|key)|secret[-_]?id|label)"
_NAME_FIELD = re.compile(
    rb"""(?:\b%b["']?(?: *[:=] *| +)["']?|<(?:name|key|td|th)>)(?:[\w/:.-]*[/:]|[\w ]{1,20} )?$""" % _NAME_WORD
)
_VALUE_FIELD = re.compile(
    rb"""(?<![\w.])(?:--)?(?i:(?:parameter|secret|string|default|current|plaintext)?[_-]?value|default|secret[_-]?(?:string|data)"""
    rb"""|plaintext|result)(?:["']? *[:=] *|(?<=[eg]) +(?=\S))|<(?:value|string|td)>([^<]*)<"""
)
_ANOTHER_NAME = rb"""(?<![\w.])%b["']? *[:=]|<(?:name|key)>""" % _NAME_WORD
_ENDS_OBJECT = re.compile(rb"%b|\n[ \t]*(?:- [\w\"']|\n)|(?<![\w}])\}|[\"']\s*\}|/>|</(?:tr|property)>" % _ANOTHER_NAME)
_STARTS_OBJECT = re.compile(rb"(?s).*(?:(?<![${])\{(?!\{)|<(?=\w+ )|(?:^|\n)[ \t]*- )")

_SECRET_OBJECT = Pattern(r"""kind"?: *["']?Secret\b""")
_SECRET_DATA = re.compile(rb"""(?m)^ *+"?(?:data|stringData)"?: *\{?$""")
_ANY_KIND = re.compile(rb"""\bkind"?: *["']?(\w+)""")


def values_apart(text: bytes, name: Name) -> Iterator[Span]:
    """The secrets that belong to a name that has no value right after it."""
    if scalar := _BLOCK_SCALAR.match(text, name.end):
        yield from _block_scalar(text, scalar.end(), _indent(name.before), name.kind)
    elif heredoc := _HEREDOC.match(text, name.end):
        yield from filter(None, [here_document(text, heredoc.end(), heredoc[1], name.kind)])
    elif name.before.strip() == b"[" and text.startswith(b"]\n", name.end):  # A section of TOML.
        section = text[name.end : name.end + _NEAR].partition(b"\n[")[0]
        yield from _value_fields(text, name.end, name.end + len(section), name.kind)
    elif (block := _OPENS_BLOCK.match(text, name.end)) and _STARTS_LINE.fullmatch(name.before):
        yield from _nested(text, block.end(), name)
    elif block and name.kind is not Kind.VAGUE:
        yield from _next_line(text, block.end())
    elif bracket := _OPENS_BRACKET.match(text, name.end):
        yield from _in_brackets(text, bracket.end(), bracket[1], name.kind)
    elif field := _NAME_FIELD.search(name.before[-120:]):
        yield from _beside(text, name.start - len(field[0]), name)


def here_document(text: bytes, position: int, delimiter: bytes, kind: Kind) -> Span | None:
    """The lines from the position to the delimiter, if the first of them is a secret."""
    first = last = _LINE.match(text, position)
    if not (first and last and first[2] != delimiter and values.is_quoted_secret(first[2][:JUDGED], kind)):
        return None
    while (line := _LINE.match(text, last.end())) and not line[2].startswith(delimiter):
        last = line
    return first.start(2), last.end()


def _indent(before: bytes) -> int:
    return len(before) - len(before.lstrip(b" \t-"))


def _deeper_lines(text: bytes, position: int, indent: int, limit: int) -> Iterator[re.Match[bytes]]:
    """The lines after the position that are indented further than `indent`, leaving out empty ones."""
    while (line := _LINE.match(text, position, limit)) and (len(line[1]) > indent or not line[2]):
        if line[2]:
            yield line
        position = line.end()


def _block_scalar(text: bytes, position: int, indent: int, kind: Kind) -> Iterator[Span]:
    first = next(_deeper_lines(text, position, indent, position + _NEAR), None)
    if first and (values.is_quoted_secret(first[2], kind) or first[2].startswith(b"-----BEGIN")):
        yield first.start(2), max(line.end() for line in _deeper_lines(text, position, indent, len(text)))


def _nested(text: bytes, position: int, name: Name) -> Iterator[Span]:
    """The secrets in the lines indented under a name: its value, its list, or its fields."""
    indent = _indent(name.before)
    is_list = text.startswith(b"\n" + b" " * indent + b"- ", position)
    for line in _deeper_lines(text, position, indent - is_list, position + _NEAR):
        content = line[2].removeprefix(b"- ")
        start = line.end() - len(content)
        if key := _KEY.match(content):
            if len(line[1]) <= indent and content == line[2]:
                return
            if _VALUE_FIELD.match(content):
                yield from _field_value(text, start + key.end(), name.kind)
            elif _lists_secrets(name, key[1]) and values.looks_like_password(content[key.end() :].strip(b"\"',")):
                yield from _field_value(text, start + key.end(), Kind.PASSWORD)
        elif values.looks_like_password(content.strip(b"\"',")) or values.has_random_run(content):
            yield from filter(None, [secret_at(text, start, name.kind, Style.LITERAL)])


def _lists_secrets(name: Name, key: bytes) -> bool:
    """Whether a field is one of several secrets, as under `passwords:`, and not a setting of one."""
    is_setting = re.search(rb"(?i)(?:name|id|user|file|ref|key|type|host|region|path|url|source|target)$", key)
    return name.spelling.lower().endswith((b"passwords", b"secrets", b"tokens", b"keys")) and not is_setting


def _next_line(text: bytes, position: int) -> Iterator[Span]:
    """A secret that is alone on the line after "Your password:"."""
    lines = _deeper_lines(text, position, -1, position + _NEAR)
    line = next((line for line in lines if not line[2].startswith(b"```")), None)
    if line and values.is_generated(line[2]) and values.has_random_run(line[2]) and not values.is_code(line[2]):
        yield line.span(2)


def _in_brackets(text: bytes, position: int, bracket: bytes, kind: Kind) -> Iterator[Span]:
    """The items of a list that a name opens, or the `value` field of its object."""
    depth, end = 1, min(position + _NEAR, len(text))
    for mark in _STRING_OR_BRACKET.finditer(text, position, end):
        depth += (mark[0] in b"{[") - (mark[0] in b"}]")
        if not depth:
            end = mark.end()
            break
    if bracket == b"{":
        yield from _value_fields(text, position, end, kind)
    elif not text[position:end].lstrip().startswith(b"{"):
        for item in _ITEM.finditer(text, position, end):
            value = item[0].strip(b"\"'")
            if values.is_plainly_secret(value, kind):
                yield quoted_at(text, item.start()) or item.span()


def _beside(text: bytes, field_start: int, name: Name) -> Iterator[Span]:
    """The `value` field of the object whose `name` field is this name. It may come first."""
    boundary = _ENDS_OBJECT.search(text, name.end, name.end + _NEAR)
    after = list(_value_fields(text, name.end, boundary.end() if boundary else name.end + _NEAR, name.kind))
    yield from after
    opening = None if after else _STARTS_OBJECT.match(text, max(field_start - _NEAR, 0), field_start)
    if opening and not re.search(_ANOTHER_NAME, text[opening.end() : field_start]):
        yield from _value_fields(text, opening.end(), field_start, name.kind)


def _value_fields(text: bytes, start: int, end: int, kind: Kind) -> Iterator[Span]:
    """The secrets in all `value` fields of a range. A diff has two: the old and the new."""
    while field := _VALUE_FIELD.search(text, start, end):
        start = field.end()
        if field[1] is not None:
            if values.is_quoted_secret(field[1], kind):
                yield field.span(1)
        elif field[0].startswith(b"--") or field[0].rstrip().endswith((b":", b"=")):
            for span in _field_value(text, field.end(), kind):
                yield span
                start = span[1]


def _field_value(text: bytes, position: int, kind: Kind) -> Iterator[Span]:
    line = line_before(text, position)
    before = re.sub(rb"""["']?[\w./-]+["']? *[:=]? *$""", b"", line[-120:])
    if scalar := _BLOCK_SCALAR.match(text, max(position - 2, 0)):
        yield from _block_scalar(text, scalar.end(), _indent(line), kind)
        return
    style = Style.SPACED if line.endswith(b"= ") else Style.COLON if line.endswith(b": ") else Style.LITERAL
    if span := secret_at(text, position, kind, style, b"" if opens_string(text, position) else before):
        yield span


def _kubernetes_secrets(passage: Passage) -> Iterator[Span]:
    """Every value in the data of a Kubernetes Secret, whatever its name."""
    text, done = passage.text, 0
    if not passage.search(_SECRET_OBJECT, 0):
        return
    for data in _SECRET_DATA.finditer(text):
        if data.start() < done:
            continue
        lines = list(_deeper_lines(text, data.end(), _indent(data[0]), len(text)))
        done = lines[-1].end() if lines else data.end()
        # kubectl sorts the fields, which puts the kind right after the data.
        following = _ANY_KIND.search(text[done : done + 80].partition(b"---")[0].partition(b"apiVersion")[0])
        kinds = [following[1]] if following else _ANY_KIND.findall(text, max(data.start() - 4 * _NEAR, 0), data.start())
        if kinds[-1:] == [b"Secret"]:
            for line in lines:
                if len(line[1]) == len(lines[0][1]) and (key := _KEY.match(line[2])):
                    yield from _field_value(text, line.start(2) + key.end(), Kind.PASSWORD)


RULES = (Rule(r"Secret\b", _kubernetes_secrets),)
