"""Make an archived line fit to send: redacted, a JSON object, and no larger than the server takes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import orjson

from ..importer.derive.received import PLACEHOLDER
from ..importer.lines import Line
from ..model.wire import cut_short
from ..redaction.redactor import Redactor
from ..vendors import records

_SHALLOW = 500  # Bytes. No shorter line is nested more deeply than orjson writes.
LARGEST_LINE = 15 << 20  # Escaping can double it, and servers are advised to take bodies of 32 MiB.

_SHORTEST_CUT = 64  # Characters. Ids and times are shorter, and must survive.


@dataclass(slots=True)
class Outgoing:
    text: bytes
    form: Literal["whole", "cut", "placeholder"] = "whole"


def prepare_all(lines: Sequence[Line], redactor: Redactor, limit: int) -> list[Outgoing]:
    return [prepare(line, redactor, limit) for line in lines]


def prepare(line: Line, redactor: Redactor, limit: int = LARGEST_LINE) -> Outgoing:
    """The line redacted, and cut or replaced if it cannot go as it is."""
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
        return unscanned(line)


def unscanned(line: Line) -> Outgoing:
    """The placeholder for a line on which the redactor failed."""
    return _placeholder("could not be scanned for secrets", line)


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
    if isinstance(value, str):
        return cut_short(value, longest)
    if isinstance(value, dict):
        return {key: _shortened(item, longest) for key, item in cast(dict[str, Any], value).items()}
    if isinstance(value, list):
        return [_shortened(item, longest) for item in cast(list[Any], value)]
    return value


def _check_depth(content: bytes, record: object) -> None:
    """Raise if the record is nested too deeply for the server."""
    if len(content) > _SHALLOW:
        orjson.dumps(record)
