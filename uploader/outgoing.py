"""Make an archived line fit to send: redacted, a JSON object, and no larger than the server takes."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple, cast

import orjson

from ..importer.lines import Line
from ..importer.received import PLACEHOLDER
from ..vendors import records
from .redaction import Redactor

LARGEST_LINE = 15 << 20  # Escaping can double it, and servers are advised to take bodies of 32 MiB.

_RUN = 64 << 10  # Bytes. In longer runs, too many hold something that looks like a secret.
_SHORTEST_CUT = 64  # Characters. Ids and times are shorter, and must survive.


class Outgoing(NamedTuple):
    text: bytes
    form: Literal["whole", "cut", "placeholder"] = "whole"


def prepare_all(lines: Sequence[Line], redactor: Redactor, limit: int) -> Iterator[Outgoing]:
    """Gives what `prepare` would. Nearly all lines go as they are, which is found out for a run of them at once."""
    for _, grouped in groupby(lines, lambda line: line.start // _RUN):
        run = list(grouped)
        contents = [line.content or b"" for line in run]
        if _go_unchanged(contents, redactor, limit):
            yield from map(Outgoing, contents)
        else:
            yield from (prepare(line, redactor, limit) for line in run)


def prepare(line: Line, redactor: Redactor, limit: int = LARGEST_LINE) -> Outgoing:
    if line.content is None:
        return _placeholder("longer than 128 MiB", line)
    try:
        outgoing = _redacted(line, line.content, redactor)
        if len(outgoing.text) <= limit:
            return outgoing
        # Cut only after redaction, which would not know half of a secret.
        if short := _cut(records.parse(outgoing.text).records[0], limit):
            return Outgoing(short, "cut" if outgoing.form == "whole" else outgoing.form)
        return _placeholder("too large for the server", line)
    except Exception:  # Whatever went wrong, a line that was not scanned does not leave.
        return _placeholder("could not be scanned for secrets", line)


def _go_unchanged(contents: list[bytes], redactor: Redactor, limit: int) -> bool:
    if max(map(len, contents)) > min(limit, 16 * _RUN):
        return False
    try:
        return all(map(_is_plain_object, contents)) and not redactor.suspects(contents)
    except Exception:
        return False


def _is_plain_object(content: bytes) -> bool:
    record = orjson.loads(content)
    _check_depth(content, record)
    return type(record) is dict


def _check_depth(content: bytes, record: object) -> None:
    """Raises if it is nested too deeply, as it would be for the server."""
    if len(content) > 500:
        orjson.dumps(record)


def _redacted(line: Line, content: bytes, redactor: Redactor) -> Outgoing:
    parsed = records.parse(content)
    if parsed.damaged or not parsed.records:
        return Outgoing(redactor.json(_placeholder("not a JSON object", line, parsed.records).text), "placeholder")
    _check_depth(content, parsed.records[0])
    if parsed.repaired:
        content = records.decode(content).strip().encode()
        try:
            json.loads(content, parse_constant=_refuse)
        except ValueError:
            content = orjson.dumps(parsed.records[0])
    return Outgoing(redactor.json(content))


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _placeholder(reason: str, line: Line, salvaged: list[Any] | None = None) -> Outgoing:
    record = {"type": PLACEHOLDER, "reason": reason, "bytes": line.length, "salvaged": salvaged or []}
    return Outgoing(orjson.dumps(record), "placeholder")


def _cut(record: dict[str, Any], limit: int) -> bytes | None:
    longest = limit
    while (longest := longest * 3 // 4) >= _SHORTEST_CUT:
        if len(text := orjson.dumps(_shortened(record, longest))) <= limit:
            return text
    return None


def _shortened(value: Any, longest: int) -> Any:
    if isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}[kintail cut {len(value) - longest} characters]"
    if isinstance(value, dict):
        return {key: _shortened(item, longest) for key, item in cast(dict[str, Any], value).items()}
    if isinstance(value, list):
        return [_shortened(item, longest) for item in cast(list[Any], value)]
    return value
