"""Turn one line into JSON records, saving what can be saved of a damaged one."""

import json
import re
from typing import Any, NamedTuple

import orjson

from ..model.json_size import greatest_size, structure_size

Record = dict[str, Any]

LONGEST_LINE = 128 << 20

# A line whose objects and arrays would take more memory than this, and than a few times its length, counts as damaged.
_LARGEST_STRUCTURE, _MOST_EXPANSION = 96 << 20, 3
_SURELY_SMALL = 512 << 10
_SALVAGE_PASSES = 16  # Failed attempts may read a line this many times over, which keeps salvage linear.
_MOST_SALVAGED = 10_000
_RECORD_START = re.compile(r'\{\s*"[^"\\]{1,64}"\s*:')
# An object inside a torn record is followed by a comma or a bracket, and so is not mistaken for a record.
_RECORD_END = re.compile(r"\s*(?:[{\x00\ufeff]|\Z)")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


class Parsed(NamedTuple):
    records: list[Record]
    damaged: bool
    repaired: bool = False
    """It is one whole record, but with a byte order mark, invalid UTF-8, a lone surrogate or a NaN."""


def parse(line: bytes | None) -> Parsed:
    """The records on a line. None stands for a line that was too long to hold."""
    if line is None or (len(line) > _SURELY_SMALL and _is_too_dense(line, structure_size(line))):
        return Parsed([], True)
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        return _salvage(line)
    return Parsed([value], False) if type(value) is dict else Parsed([], True)


def whole(content: bytes) -> Record:
    """The record in a file that is one JSON object. Raises `ValueError` for any other file."""
    parsed = parse(content)
    if parsed.damaged or not parsed.records:
        raise ValueError("not one JSON object")
    return parsed.records[0]


def decode(line: bytes) -> str:
    return line.decode("utf-8-sig", "replace")


def _is_too_dense(line: bytes, size: int) -> bool:
    return size > max(_LARGEST_STRUCTURE, _MOST_EXPANSION * len(line))


def _salvage(content: bytes) -> Parsed:
    if _is_too_dense(content, greatest_size(content)):
        return Parsed([], True)
    line = decode(content).strip()
    records: list[Record] = []
    budget = _SALVAGE_PASSES * (len(line) + 4096)
    position = 0
    while budget > 0 and len(records) < _MOST_SALVAGED and (start := _RECORD_START.search(line, position)):
        try:
            value, position = _DECODER.raw_decode(line, start.start())
            if _RECORD_END.match(line, position):
                records.append(_well_formed(value))
                if start.start() == 0 and position == len(line):
                    return Parsed(records, False, repaired=True)
        except (ValueError, RecursionError) as error:
            position = max(position, start.end())
            # Building the error counts the lines before it, so even an early failure costs its offset.
            reached = error.pos if isinstance(error, json.JSONDecodeError) and "Unterm" not in error.msg else len(line)
            budget -= reached + 64
    return Parsed(records, bool(line))


def _well_formed(value: Any) -> Record:
    """Replace lone surrogates, which no encoder or database takes."""
    return orjson.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
