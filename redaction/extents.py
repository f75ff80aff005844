"""Read the value that starts at a position: find where it really ends, and say whether it is a secret."""

import re
from functools import cache

from . import values
from .names import Kind
from .rule import Span
from .values import Style

JUDGED = 300  # Bytes. A value is judged by its start, and read to its end only if it is a secret.

_QUOTED = re.compile(
    rb"(?:[bBrRuUfNEL]{1,2}|[@$])?(?:"
    rb'"""\s*((?:[^"]|"(?!""))*+)|\'\'\'\s*((?:[^\']|\'(?!\'\'))*+)'
    rb"""|"((?:[^"\\\n]++|\\[\s\S]|""(?=\w))*+)|'((?:[^'\\\n]++|\\[\s\S]|'\\''|'"'"'|'')*+)|`([^`\n]*+))"""
)
# What follows a quote that closes a string, and so opens no value: `input("Password: ")`, `"password='" + x`.
_AFTER_STRING = re.compile(rb"""["'`]?(?:\s*[+,%)]\s|\s*\. ?\$|[),;:}\]](?:$|[\s)])|\.\w+\(|\s)""")
_GLUED_STRINGS = re.compile(rb"""(?<==)((?:"[^"\s]*"|'[^'\s]*'){2,})(?!\S)""")  # As a shell joins them.
_REST_OF_STRING = re.compile(rb"""\n[^"'=:]*+(?=["'](?:\n|\Z))""")
_FOLDED_LINE = re.compile(rb"\n( ++)(?![#-])(?:[^\n:=]|[:=](?=\S))++(?=\n|\Z)")
_DEFAULT = re.compile(rb"""\$\{(?!env:|file:)[\w.-]+(?::[-=]?|[-=])(?![?+])["']?([^\n]*?)["']?\}(?![^\s"'${@:/]*\})""")
_OPEN_QUOTE = re.compile(rb"""(?:[^"'`]|"[^"]*"|`[^`]*`|(?<=\w)'|'[^']*')*+(["'`])""")

# Signs of the kind of place that a value is in.
_STARTS_LINE = re.compile(
    rb"(?:^|[\"'`])[\s#;/*-]*(?:(?i:export|set|env|arg|readonly|local|declare -x|environment=) *)?(?:\$env:)?$"
)
_IN_CONNECTION_STRING = re.compile(rb"=[^;=]*; ?$")
_CONNECTION_FIELD = re.compile(rb"(?i);\s?(?:server|host|data ?source|database|user ?(?:id|name)?|uid|port|initial)\b")
_BRACED = re.compile(rb"\{(?![a-z_.]*\})((?:[^}\n]|\}\})++)\}")  # As ODBC quotes a value.
_IN_BRACKETS = re.compile(rb"[({\[][^)}\]]*$")

# What ends a value in each kind of place.
_END_OF_LINE = r"(?<!\S\\)\n|[ \t](?:\\\n|#\s| #|//\s)"
_PROGRAMS = (
    "npm|npx|node|yarn|pnpm|python3?|pytest|uv|docker|make|psql|pg_[a-z]+|mysql|go|cargo|java|mvn|bundle|rails|php|sh|"
    "bash|sudo|exec|curl|git|gh|aws|terraform|kubectl|helm|sshpass|restic|createdb|dropdb"
)
_STARTS_COMMAND = rf"\w{{1,60}}=|[&|>]|\.{{0,2}}/|(?:{_PROGRAMS})\b|(?:\S{{1,40}} ){{0,3}}--?[a-z]"
# `NAME=a b` is one value in a .env file, and a value and a command in a shell.
_BEFORE_COMMAND = rf"{_END_OF_LINE}|;(?= *\n| (?:export|then|do|cd|echo) )|;?(?<!\\)[ \t](?={_STARTS_COMMAND})"
_END_OF_WORD = r"(?<!\\)\s|\\\n|;(?=\s|$)"
_END_OF_ITEM = r"""\n|,(?=[\s"']|\w{1,40}[:=]|$)|[ \t](?=[\w-]{1,40}[:=]|[}\]])|[})\]]{1,4}(?=[,;]?(?:\s|$|"))"""
_END_OF_FIELD = r"\n|;(?=\s?\w[\w ]{0,30}=|[\s\"']|$)"
_END_OF_PARAMETER = r"[\s&<>]|\)(?=\s|$)"


def secret_at(text: bytes, position: int, kind: Kind, style: Style, before: bytes = b"") -> Span | None:
    """The value at the position, if it is a secret. `before` is what stands before its name on the line."""
    open_quote = _OPEN_QUOTE.match(before)
    enclosing = open_quote[1] if open_quote else b""
    if quoted := quoted_at(text, position, position + JUDGED):
        value = text[slice(*quoted)]
        if default := default_at(text, quoted[0], kind):
            return default
        closes = _AFTER_STRING.match(value) or text[position : position + 1] == enclosing
        is_secret = values.is_generated(value.strip()) if closes else values.is_quoted_secret(value, kind)
        is_secret = is_secret or values.is_scrambled(value)
        if glued := _GLUED_STRINGS.match(text, position, position + JUDGED):
            return glued.span(1) if is_secret or values.has_random_run(glued[1]) else None
        return _with_later_lines(text, position) if is_secret else None
    if default := default_at(text, position, kind):
        return default
    if before.endswith(b";") and (braced := _BRACED.match(text, position, position + JUDGED)):
        return braced.span(1)
    line = text[position : position + JUDGED].partition(b"\n")[0]
    ending, style = _place(before, line, style)
    end = _ending(ending, enclosing)
    value = text[position : _end(end, text, position, position + JUDGED)].rstrip()
    line = (line.partition(enclosing)[0] if enclosing else line).rstrip()
    may_fold = style is Style.COLON and ending is _END_OF_LINE
    if not values.is_bare_secret(value, line, kind, style):
        stop = position + len(value)
        folded = _folded(text, stop, before) if may_fold and value.isalpha() else stop
        return (position, folded) if values.is_plainly_secret(text[stop:folded][:JUDGED].strip(), kind) else None
    stop = position + len(text[position : _end(end, text, position, len(text))].rstrip())
    return position, _folded(text, stop, before) if may_fold else stop


def quoted_at(text: bytes, position: int, limit: int | None = None) -> Span | None:
    """The content of the string that opens at the position, if one does. An unclosed one runs to its line's end."""
    match = _QUOTED.match(text, position, len(text) if limit is None else limit)
    return match.span(match.lastindex or 0) if match else None


def opens_string(text: bytes, position: int) -> bool:
    """Whether a quote stands at the position, perhaps after a prefix such as `r` or `$`."""
    return quoted_at(text, position, position + 4) is not None


def default_at(text: bytes, position: int, kind: Kind) -> Span | None:
    """The default in a `${NAME:-default}` at the position, if it is a secret."""
    match = _DEFAULT.match(text, position, position + JUDGED)
    return match.span(1) if match and values.is_quoted_secret(match[1], kind) else None


def _with_later_lines(text: bytes, position: int) -> Span | None:
    """The content of the string at the position, to its closing quote even if that is some lines further."""
    span = quoted_at(text, position)
    rest = span and _REST_OF_STRING.match(text, span[1], span[1] + 10 * JUDGED)
    return (span[0], rest.end()) if span and rest and text[span[0] - 1] == text[rest.end()] else span


def _folded(text: bytes, position: int, before: bytes) -> int:
    """Where a YAML value ends that goes on over the following, further indented lines."""
    while not before.strip(b" -") and (line := _FOLDED_LINE.match(text, position)) and len(line[1]) > len(before) + 1:
        position = line.end()
    return position


def _place(before: bytes, line: bytes, style: Style) -> tuple[str, Style]:
    """What ends an unquoted value here, and how literally to take it."""
    if style in (Style.LITERAL, Style.EQUALS):
        if before.endswith((b"?", b"&", b"&amp;")):
            return _END_OF_PARAMETER, Style.LITERAL
        if _IN_CONNECTION_STRING.search(before[-60:]) or _CONNECTION_FIELD.search(line):
            return _END_OF_FIELD, style if before.endswith(b"; ") else Style.LITERAL
    if _STARTS_LINE.search(before[-60:] if before.strip() else b""):
        return _BEFORE_COMMAND if style in (Style.LITERAL, Style.EQUALS) else _END_OF_LINE, style
    if _IN_BRACKETS.search(before[-120:]):
        return _END_OF_ITEM, style
    return _END_OF_WORD, style


@cache
def _ending(ending: str, enclosing_quote: bytes) -> re.Pattern[bytes]:
    return re.compile(b"|".join(filter(None, (ending.encode(), enclosing_quote))))


def _end(ending: re.Pattern[bytes], text: bytes, position: int, limit: int) -> int:
    found = ending.search(text, position, limit)
    return found.start() if found else min(limit, len(text))
