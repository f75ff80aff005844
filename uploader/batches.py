"""Gather a stream's next lines from the archive, and make one request's worth of them ready to send."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import NamedTuple

import orjson

from ..archive import Archive
from ..archive.chunks import ChunkReader
from ..importer import lines
from ..vendors import PLUGINS, records
from .outgoing import Outgoing, prepare_all
from .redaction import Redactor

_MOST_LINES = 1000
_LARGEST_HELD = 2 << 20  # A larger segment ends in a giant line, and is read a line at a time.


class Part(NamedTuple):
    number: int
    """Of its first line."""
    content: bytes | lines.Line
    """A whole segment, or one line of it."""
    itemizer: str | None
    """The vendor whose wire form its lines take, if they were made from items."""


class Excerpt(NamedTuple):
    """Holds the lines numbered above `after` and up to `last`: as many as fit the size, and at least one."""

    parts: list[Part]
    after: int
    last: int
    size: int

    @property
    def held(self) -> int:
        return sum(len(content) if isinstance(content, bytes) else content.length for _, content, _ in self.parts)

    def numbered(self) -> list[tuple[int, lines.Line]]:
        chosen, room = list[tuple[int, lines.Line]](), self.size
        for first, content, itemizer in self.parts:
            for number, line in enumerate(
                lines.split([content], 0) if isinstance(content, bytes) else [content], first
            ):
                if number > self.after and line.length:
                    room -= line.length
                    if number > self.last or (chosen and room < 0) or len(chosen) == _MOST_LINES:
                        return chosen
                    chosen.append((number, _in_wire_form(itemizer, line) if itemizer else line))
        return chosen


@dataclass(frozen=True, slots=True)
class Batch:
    numbers: list[int]
    encoded: bytes
    """The lines, as a JSON array of strings."""
    size: int
    archived_size: int
    """What `gather` measures. A placeholder can be far longer than its line."""
    last_hash: str
    altered: list[tuple[int, str, str]]


def gather(archive: Archive, session: int, after: int, last: int, size: int) -> Excerpt:
    parts, room, first = list[Part](), size, None
    for part, length, last_number in _parts(archive, session, after):
        parts.append(part)
        first = max(part.number, after + 1) if first is None else first
        room -= length if part.number > after else 0  # Most of the first may have been sent.
        if last_number >= last or room < 0 or last_number - first >= _MOST_LINES:
            break
    return Excerpt(parts, after, last, size)


def redacted(excerpt: Excerpt, redactor: Redactor, line_limit: int) -> Batch:
    numbered = excerpt.numbered()
    outgoing = prepare_all([line for _, line in numbered], redactor, line_limit)
    numbers = [number for number, _ in numbered]
    return Batch(
        numbers,
        orjson.dumps([line.text.decode() for line in outgoing]),
        sum(len(line.text) for line in outgoing),
        sum(line.length for _, line in numbered),
        _hash(outgoing[-1]) if outgoing else "",
        [(n, line.form, _hash(line)) for n, line in zip(numbers, outgoing, strict=True) if line.form != "whole"],
    )


def _parts(archive: Archive, session: int, after: int) -> Iterator[tuple[Part, int, int]]:
    """Each with its length and the number of its last line."""
    reader = ChunkReader(archive.chunks)
    while segment := archive.streams.segment_after(session, after):
        pieces = reader.read(segment.source, segment.start, segment.stop)
        source = archive.sources.get(segment.source)
        itemizer = source.vendor if source.itemized else None
        if (length := segment.stop - segment.start) <= _LARGEST_HELD:
            yield Part(segment.first_number, b"".join(pieces), itemizer), length, segment.last_number
        else:
            for number, line in enumerate(lines.split(pieces, segment.start), segment.first_number):
                if number > after and line.length:
                    yield Part(number, line, itemizer), line.length, number
        after = segment.last_number


def _in_wire_form(vendor: str, line: lines.Line) -> lines.Line:
    try:
        return replace(line, content=orjson.dumps(PLUGINS[vendor].wire_form(records.whole(line.content or b"")) or {}))
    except Exception:  # It has its number, and goes as it is archived.
        return line


def _hash(line: Outgoing) -> str:
    return sha256(line.text).hexdigest()
