"""Make an archived line fit to send: redacted, a JSON object, and no larger than the server takes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any, Literal, cast

import orjson

from ..importer.derive.received import PLACEHOLDER
from ..importer.lines import Line
from ..model.wire import cut_short
from ..redaction.redactor import Redactor
from ..vendors import records

_RUN = 32 << 10  # Bytes. In longer runs, too many hold something that looks like a secret.
_LONGEST = 1 << 20  # A longer line is not screened, since it may have to be parsed twice.
_SHALLOW = 500  # Bytes. No shorter line is nested more deeply than orjson writes.
LARGEST_LINE = 15 << 20  # Escaping can double it, and servers are advised to take bodies of 32 MiB.

_SHORTEST_CUT = 64  # Characters. Ids and times are shorter, and must survive.


@dataclass(slots=True)
class Outgoing:
    text: bytes
    form: Literal["whole", "cut", "placeholder"] = "whole"


def prepare_all(lines: Sequence[Line], redactor: Redactor, limit: int) -> list[Outgoing]:
    """What `prepare` gives for each line. Most lines need no work, which is quicker to see for many at once."""
    contents = [line.content or b"" for line in lines]
    suspect = _needing_work(contents, redactor)
    return [
        prepare(lines[index], redactor, limit) if index in suspect or len(content) > limit else Outgoing(content)
        for index, content in enumerate(contents)
    ]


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


def _needing_work(contents: Sequence[bytes], redactor: Redactor) -> set[int]:
    """The indexes of the lines that may hold a secret, or may not be plain JSON objects."""
    found = {index for index, content in enumerate(contents) if not _is_object(content)}
    ends = list(accumulate(map(len, contents)))
    objects = (index for index in range(len(contents)) if index not in found)
    for run in [list(run) for _, run in groupby(objects, lambda index: ends[index] // _RUN)]:
        if _may_hold_secret([contents[index] for index in run], redactor):
            found.update(index for index in run if _may_hold_secret([contents[index]], redactor))
    return found


def _may_hold_secret(contents: list[bytes], redactor: Redactor) -> bool:
    try:
        return redactor.suspects(contents)
    except Exception:
        return True


def _is_object(content: bytes) -> bool:
    try:
        record = orjson.loads(content) if len(content) <= _LONGEST else None
        _check_depth(content, record)
    except Exception:
        return False
    return type(record) is dict
