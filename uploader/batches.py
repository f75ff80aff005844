"""Gather a stream's next lines into one request."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

import orjson

from ..archive import Archive
from ..archive.chunks import ChunkReader
from ..importer import lines
from ..vendors import PLUGINS, records
from ..vendors.plugin import Plugin
from .outgoing import Outgoing, prepare_all
from .screening import Screening

_MOST_LINES = 1000

Numbered = list[tuple[int, lines.Line]]


@dataclass(frozen=True, slots=True)
class Batch:
    numbers: list[int]
    lines: list[Outgoing]
    archived_size: int
    """What `gather` measures. A placeholder can be far longer than its line."""

    @property
    def size(self) -> int:
        return sum(len(line.text) for line in self.lines)

    @property
    def last_hash(self) -> str:
        return _hash(self.lines[-1])

    @property
    def altered(self) -> list[tuple[int, str, str]]:
        numbered = zip(self.numbers, self.lines, strict=True)
        return [(number, line.form, _hash(line)) for number, line in numbered if line.form != "whole"]


def gather(archive: Archive, session: int, after: int, last: int, size: int) -> Numbered:
    """The lines numbered above `after` and up to `last`: as many as fit the size, and at least one."""
    gathered: Numbered = []
    for number, line in _numbered(archive, session, after):
        size -= line.length
        if number > last or (gathered and size < 0):
            break
        gathered.append((number, line))
        if number == last or len(gathered) == _MOST_LINES:
            break
    return gathered


def redacted(gathered: Numbered, screening: Screening, line_limit: int) -> Batch:
    outgoing = prepare_all([line for _, line in gathered], screening, line_limit)
    return Batch([number for number, _ in gathered], outgoing, sum(line.length for _, line in gathered))


def _numbered(archive: Archive, session: int, after: int) -> Iterator[tuple[int, lines.Line]]:
    reader = ChunkReader(archive.chunks)
    while segment := archive.streams.segment_after(session, after):
        pieces = reader.read(segment.source, segment.start, segment.stop)
        source = archive.sources.get(segment.source)
        for number, line in enumerate(lines.split(pieces, segment.start), segment.first_number):
            if number > after and line.length:
                yield number, _in_wire_form(PLUGINS[source.vendor], line) if source.itemized else line
        after = segment.last_number


def _in_wire_form(plugin: Plugin, line: lines.Line) -> lines.Line:
    try:
        return replace(line, content=orjson.dumps(plugin.wire_form(records.whole(line.content or b"")) or {}))
    except Exception:  # It has its number, and goes as it is archived.
        return line


def _hash(line: Outgoing) -> str:
    return sha256(line.text).hexdigest()
