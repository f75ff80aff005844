"""Secrets in tables: in a row that starts with a secret's name, or in a column that one heads. SQL's too."""

import re
from collections.abc import Iterator

from ..model.patterns import Pattern
from . import values
from .extents import JUDGED, secret_at
from .names import KEY_NAME, Kind, kind_of
from .rule import Passage, Rule, Span, line_before
from .values import Style

_WIDEST = 2000  # Bytes in a header.

_HEADING = rf"(?:(?i:pass(?:word|wd|phrase)?|pwd|secret|token)|{KEY_NAME})"
_BEFORE_A_CELL = rf"""{_HEADING}(?:\\*["'`*])*(?: *(?:[,;|│┃║\t]|\\+t)|  )"""
_IN_THE_LAST_CELL = (
    rf"""(?:[,;|│┃║] *|\t|\\t|\w[A-Za-z]  +)["\\]*(?:[\w-]+ )*[\w-]*{_HEADING} *(?:["\r\n]|\\+[nr"]|$)"""
)
_BY_A_COLON = rf"{_HEADING}:[A-Za-z_]|[A-Za-z]:[A-Za-z_]*{_HEADING}"
_NAME_IN_ROW = Pattern(rf"""{_HEADING}["'`*]*(?: *[,;|│┃║\t]|  |:[A-Za-z_]| *(?m:$))""")

_BOX_SIDES = tuple(side.encode() for side in "│┃║")
_QUOTED_CELL = rb'"(?:[^"\n]|"")*+"'
# The cells of a row, for each way of parting them. The first that occurs in the header applies.
_CELLS = {
    **dict.fromkeys(_BOX_SIDES, re.compile(rb"(.*?)(?:%b|$)" % b"|".join(_BOX_SIDES))),
    b"|": re.compile(rb"((?:\\\||[^|\n])*+)(?:\||$)"),
    b",": re.compile(rb"( *+%b|[^,\n]*+)(?:,|$)" % _QUOTED_CELL),
    b";": re.compile(rb"( *+%b|[^;\n]*+)(?:;|$)" % _QUOTED_CELL),
    b"\t": re.compile(rb"([^\t\n]*+)(?:\t|$)"),
    b"  ": re.compile(rb"(\S++(?: \S++)*+)"),
    b":": re.compile(rb"([^:\n]*+)(?::|$)"),
}
_PADDING = b" \t\"'`*"
_LABEL = re.compile(rb"#?|[+-]?[A-Za-z_/][\w/.-]{0,80}+(?: [\w/.#-]{1,20}+){0,3} ?(?:\([^()]{0,30}\))?[?:]?")
_COLON_HEADER = re.compile(rb"[A-Za-z_]++(?::[A-Za-z_]++)++")  # Colons part much else, so only bare headings count.
_RULER = re.compile(rb"(?:[-+=|: \t]|\xe2[\x94\x95].)++")

_INSERT = Pattern(r"(?i)\binto\s+[^\s(]+\s*\(([^()]*)\)\s*values\s*")
_COPY = Pattern(r"(?m)^ *COPY [^\s(]+ \(([^()\t\n]*)\) FROM stdin;$")
_SQL_TOKEN = re.compile(rb"'(?:[^'\\]|''|\\.)*+'|\"[^\"\n]*+\"|[(),;]|\n\n|(?i:\binsert\b)")
_SQL_PASSWORD = Pattern(
    r"(?i)\b(?:identified\s+(?:with\s+\S+\s+)?(?:by|as)(?:\s+password)?\s+"
    r"|(?:with|login|encrypted|superuser|createdb|createrole|replication|(?:user|role)\s+\S+)\s+password\s+"
    r"|password\s+for\s+\S+\s*=\s*(?:password\s*\()?|(?:=\s*password|crypt|password\s*=\s*(?:md5|sha[12]?))\s*\()"
)
_SQL_WORD = re.compile(rb"[\w$#!]++(?=;|\s+(?i:default|account|quota)\b|[ \t]*(?:\n|\Z))")


def _in_tables(passage: Passage) -> Iterator[Span]:
    text, position = passage.text, 0
    while match := passage.search(_NAME_IN_ROW, position):
        start = text.rfind(b"\n", max(match.start() - _WIDEST, 0), match.start()) + 1
        position = end = _line_end(text, match.start())
        line = text[start:end].strip() if end - start <= _WIDEST else b""
        separator = next((separator for separator in _CELLS if separator in line), None)
        if not separator or (separator == b":" and not _COLON_HEADER.fullmatch(line)):
            continue
        cells = _cells(text, start, end, separator)
        if not (kinds := _secret_names(text, cells)):
            continue
        # In code, commas part names too, but a space follows them or one ends the line.
        like_code = separator in b",;" and (separator + b" " in line or line.endswith(separator))
        sure = not (like_code or separator in (b"  ", b":") or text.startswith(b"\t", start))
        in_row = [] if like_code else list(_in_row(text, cells, kinds))
        yield from in_row
        if not in_row and _is_header(text, cells):
            for row in _rows(text, end, separator, len(cells)):
                yield from (row[index] for index, kind in kinds.items() if _is_secret(text, row[index], kind, sure))
                yield from () if like_code else _in_row(text, row, _secret_names(text, row))
                position = _line_end(text, row[-1][1])


def _line_end(text: bytes, position: int) -> int:
    end = text.find(b"\n", position)
    return len(text) if end < 0 else end


def _cells(text: bytes, start: int, end: int, separator: bytes) -> list[Span]:
    """The cells of a line, without the spaces and quotes around them."""
    cells: list[Span] = []
    for cell in _CELLS[separator].finditer(text, start, end):
        left = cell.end(1) - len(cell[1].lstrip(_PADDING))
        cells.append((left, left + len(cell[1].strip(_PADDING))))
        if cell.end(1) == end:
            break
    return cells


def _rows(text: bytes, position: int, separator: bytes, width: int) -> Iterator[list[Span]]:
    """The rows below a header, until a line does not fit it."""
    while position < len(text):
        start, position = position + 1, _line_end(text, position + 1)
        if not _RULER.fullmatch(text, start, position):
            row = _cells(text, start, position, separator)
            if len(row) < 2 or not width - 1 <= len(row) <= width:
                return
            yield row + [(position, position)] * (width - len(row))  # Exports often leave out an empty last cell.


def _is_header(text: bytes, cells: list[Span]) -> bool:
    """Whether the cells are all headings. A line number is none, so a numbered listing is no table."""
    return sum(end > start for start, end in cells) > 1 and all(_LABEL.fullmatch(text, *cell) for cell in cells)


def _secret_names(text: bytes, cells: list[Span]) -> dict[int, Kind]:
    """By their index, the cells that hold a name that suggests a secret."""
    labels = ((index, text[slice(*cell)]) for index, cell in enumerate(cells) if _LABEL.fullmatch(text, *cell))
    return {index: kind for index, label in labels if (kind := kind_of(label.partition(b"(")[0]))}


def _in_row(text: bytes, cells: list[Span], kinds: dict[int, Kind]) -> Iterator[Span]:
    """The secrets after the row's first secret name. Its other cells may be descriptions, or a header's names."""
    if kinds:
        first = min(kinds)
        yield from (cell for cell in cells[first + 1 : first + 4] if _is_secret(text, cell, kinds[first], sure=False))


def _is_secret(text: bytes, cell: Span, kind: Kind, sure: bool) -> bool:
    value = text[cell[0] : min(cell[1], cell[0] + JUDGED)]
    if sure:
        return values.is_quoted_secret(value, kind) and (
            values.has_random_run(value) or not values.is_code(value, Style.LITERAL)
        )
    if b'"' in value or re.match(rb"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):  # A field of JSON, or a date.
        return False
    return values.is_plainly_secret(value, kind)


def _in_inserts(passage: Passage) -> Iterator[Span]:
    """The strings that an INSERT gives to columns with secrets' names."""
    text, position = passage.text, 0
    while insert := passage.search(_INSERT, position):
        kinds = _column_kinds(text[slice(*insert.span(1))])
        position, depth, column = insert.end(), 0, 0
        for token in _SQL_TOKEN.finditer(text, position):
            mark = token[0]
            if mark in (b";", b"\n\n") or mark.isalpha():
                break
            position = token.end()
            depth += (mark == b"(") - (mark == b")")
            column = 0 if depth < 1 else column + (mark == b"," and depth == 1)
            kind = kinds[column] if depth > 0 and column < len(kinds) else None
            if kind and len(mark) > 2 and values.is_quoted_secret(mark[1:-1][:JUDGED], kind):
                yield token.start() + 1, token.end() - 1


def _in_dumps(passage: Passage) -> Iterator[Span]:
    """The columns with secrets' names in the rows that follow PostgreSQL's COPY."""
    text = passage.text
    for copy in passage.matches(_COPY):
        kinds = _column_kinds(text[slice(*copy.span(1))])
        for row in _rows(text, copy.end(), b"\t", len(kinds)) if any(kinds) else ():
            yield from (
                cell for cell, kind in zip(row, kinds, strict=True) if kind and _is_secret(text, cell, kind, sure=True)
            )


def _column_kinds(columns: bytes) -> list[Kind | None]:
    return [kind_of(column.strip()[:80]) for column in columns.split(b",")]


def _in_accounts(passage: Passage) -> Iterator[Span]:
    """The passwords in SQL that creates or changes an account."""
    text, position = passage.text, 0
    while match := passage.search(_SQL_PASSWORD, position):
        position = match.end()
        if re.match(rb"""[EN]?["']""", text[position : position + 2]):
            span = secret_at(text, position, Kind.PASSWORD, Style.LITERAL)
        else:  # Oracle needs no quotes, and neither does English.
            word = _SQL_WORD.match(text, position, position + JUDGED)
            is_sql = re.search(rb"(?i)\b(?:create|alter|grant) ", line_before(text, position))
            is_secret = word and (is_sql or values.has_random_run(word[0])) and values.could_be_secret(word[0])
            span = word.span() if word and is_secret else None
        if span:
            yield span
            position = span[1]


RULES = (
    Rule(f"{_BEFORE_A_CELL}|{_IN_THE_LAST_CELL}|{_BY_A_COLON}", _in_tables),
    Rule(r"(?i)insert +(?:\w+ +)*into\b", _in_inserts),
    Rule("FROM stdin;", _in_dumps),
    Rule(r"(?i)identified(?: +(?:by|with|as)\b|[\r\n\\])|password(?:[\s(]|\\+[nr]|=\w+\()|crypt\(", _in_accounts),
)
