"""Gather a stream's next lines from the archive, and make one request's worth of them ready to send."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from hashlib import sha256
from typing import NamedTuple

import anyio.to_thread
import orjson

from ...archive import Archive
from ...archive.raw.chunks import ChunkReader
from ...importer import lines
from ...importer.crashes import trials
from ...importer.crashes.notes import Suspects, noting
from ...importer.derive.fullness import fullness_by_source
from ...importer.derive.received import PLACEHOLDER
from ...model.delivery import Segment
from ...model.system.workers import Workers
from ...redaction.redactor import Redactor
from ...vendors import PLUGINS, records
from ..outgoing import Outgoing, prepare_all, unscanned

_WORTH_A_THREAD = 32 << 10  # Bytes. Fewer are quicker to do than to hand to a thread.
_WORTH_WORKERS = 4 << 20  # Bytes redacted here before any worker is started.
_LARGEST_FOR_WORKER = 4 << 20  # A giant line would be copied twice, and hold up every other stream.
_MOST_LINES = 1000
_TAIL = 4 << 10
_LARGEST_HELD = 2 << 20  # A larger segment ends in a giant line, and is read a line at a time.
_REPEATED = orjson.dumps({"type": PLACEHOLDER, "reason": "it repeats another store of the session"})

_Prepare = Callable[[Sequence[lines.Line], Redactor, int], list[Outgoing]]


class Part(NamedTuple):
    """A run of archived lines with consecutive numbers."""

    number: int
    """The number of its first line."""
    content: bytes | lines.Line
    """The rest of a segment, or one line of it."""
    itemizer: str | None
    """The vendor whose wire form its lines take, if they were made from items."""
    repeated: bool = False
    """Its lines say again what the server gets from another store, and so go as placeholders."""


class Excerpt(NamedTuple):
    """Holds lines numbered up to `last`: as many as fit the size, and at least one."""

    parts: list[Part]
    held: int
    """The bytes of the parts, which may be more than are sent."""
    last: int
    size: int

    def numbered(self) -> list[tuple[int, lines.Line]]:
        chosen, room = list[tuple[int, lines.Line]](), self.size
        for first, content, itemizer, repeated in self.parts:
            for number, line in enumerate(
                lines.split([content], 0) if isinstance(content, bytes) else [content], first
            ):
                if line.length:
                    room -= line.length
                    if number > self.last or (chosen and room < 0) or len(chosen) == _MOST_LINES:
                        return chosen
                    if repeated:
                        chosen.append((number, replace(line, content=_REPEATED)))
                    else:
                        chosen.append((number, _in_wire_form(itemizer, line) if itemizer else line))
        return chosen


@dataclass(frozen=True, slots=True)
class Batch:
    """The redacted lines of one request."""

    numbers: list[int]
    encoded: bytes
    """The lines, as a JSON array of strings."""
    size: int
    archived_size: int
    """The lines' size in the archive, which `gather` goes by. A placeholder can be far longer than its line."""
    last_hash: str
    altered: list[tuple[int, str, str]]


def gather(archive: Archive, session: int, after: int, last: int, size: int, *, one_store: bool = False) -> Excerpt:
    """The stream's lines numbered above `after` and up to `last`, read until they come to `size` bytes.

    `one_store` is for a server that would show a conversation twice if it got it from two of the vendor's stores.
    """
    parts, held = list[Part](), 0
    repeating = _of_later_stores(archive, session) if one_store else set[int]()
    for part, length, last_number in _parts(archive, session, after, repeating):
        parts.append(part)
        held += length
        if last_number >= last or held > size or last_number - parts[0].number >= _MOST_LINES:
            break
    return Excerpt(parts, held, last, size)


def redacted(excerpt: Excerpt, redactor: Redactor, line_limit: int, prepare: _Prepare | None = None) -> Batch:
    """The excerpt as a batch, with no line longer than `line_limit`."""
    numbered = excerpt.numbered()
    outgoing = (prepare or prepare_all)([line for _, line in numbered], redactor, line_limit)
    numbers = [number for number, _ in numbered]
    return Batch(
        numbers,
        orjson.dumps([line.text.decode() for line in outgoing]),
        sum(len(line.text) for line in outgoing),
        sum(line.length for _, line in numbered),
        _hash(outgoing[-1]) if outgoing else "",
        [(n, line.form, _hash(line)) for n, line in zip(numbers, outgoing, strict=True) if line.form != "whole"],
    )


def _of_later_stores(archive: Archive, session: int) -> set[int]:
    """The session's sources that are from another store than its stream began with."""
    ranked = fullness_by_source(archive, session)
    first = archive.streams.segment_after(session, -1) if ranked else None
    return {source for source in ranked if first and ranked[source] != ranked.get(first.source, ranked[source])}


def _parts(archive: Archive, session: int, after: int, repeating: set[int]) -> Iterator[tuple[Part, int, int]]:
    """The stream's parts above `after`, each with its length and the number of its last line."""
    reader = ChunkReader(archive.chunks)
    while segment := archive.streams.segment_after(session, after):
        source = archive.sources.get(segment.source)
        itemizer = source.vendor if source.itemized else None
        if segment.stop - segment.start <= _LARGEST_HELD:
            first = max(segment.first_number, after + 1)
            rest = _from_line(reader, segment, first)
            yield Part(first, rest, itemizer, source.id in repeating), len(rest), segment.last_number
        else:
            pieces = reader.read(segment.source, segment.start, segment.stop)
            for number, line in enumerate(lines.split(pieces, segment.start), segment.first_number):
                if number > after and line.length:
                    yield Part(number, line, itemizer, source.id in repeating), line.length, number
        after = segment.last_number


def _from_line(reader: ChunkReader, segment: Segment, number: int) -> bytes:
    """The segment's bytes from the numbered line on. Live lines are found from the end, which is quicker."""
    if number > segment.first_number:
        wanted = segment.last_number - number + 1
        end = b"".join(reader.read(segment.source, max(segment.start, segment.stop - _TAIL), segment.stop))
        if (newlines := end.count(b"\n")) >= wanted:
            return end.split(b"\n", newlines - wanted + 1)[-1]
    whole = b"".join(reader.read(segment.source, segment.start, segment.stop))
    return whole.split(b"\n", number - segment.first_number)[-1]


def _in_wire_form(vendor: str, line: lines.Line) -> lines.Line:
    try:
        return replace(line, content=orjson.dumps(PLUGINS[vendor].wire_form(records.whole(line.content or b"")) or {}))
    except Exception:  # It has its number, and goes as it is archived.
        return line


def _hash(line: Outgoing) -> str:
    return sha256(line.text).hexdigest()


class BatchBuilder:
    """Redacts batches where that is quickest. Redaction is half the work of a large upload."""

    def __init__(self, redactor: Redactor, workers: Workers | None = None) -> None:
        self.redactor = redactor
        self._workers = workers
        self._bytes_built = 0
        self._suspects = Suspects()
        self._suspects.refresh()

    async def build(self, session: int, excerpt: Excerpt, line_limit: int) -> Batch:
        """Redact the excerpt. One that was in hand when a process died goes to child processes: it may be the cause."""
        work = f"redacting {session} from {excerpt.parts[0].number if excerpt.parts else 0}"
        if work not in self._suspects:
            with noting() as note:
                note(work)
                return await self._build(excerpt, line_limit)
        in_trials = partial(redacted, excerpt, self.redactor, line_limit, _prepare_in_trials)
        batch = await anyio.to_thread.run_sync(in_trials, abandon_on_cancel=True)
        if not batch.altered:  # Otherwise the note stays, in case the batch has to be sent again.
            self._suspects.clear([work])
        return batch

    async def _build(self, excerpt: Excerpt, line_limit: int) -> Batch:
        self._bytes_built += excerpt.held
        if excerpt.held < _WORTH_A_THREAD:
            return redacted(excerpt, self.redactor, line_limit)
        if self._workers and self._bytes_built > _WORTH_WORKERS and excerpt.held <= _LARGEST_FOR_WORKER:
            patterns = tuple(self.redactor.own_patterns)
            if future := self._workers.submit(_redacted_in_worker, excerpt, patterns, line_limit):
                with suppress(BrokenExecutor):
                    return await asyncio.wrap_future(future)
        # A giant line takes seconds, and must not hold up a stop.
        return await anyio.to_thread.run_sync(redacted, excerpt, self.redactor, line_limit, abandon_on_cancel=True)


_redactor_for = cache(Redactor)


def _redacted_in_worker(excerpt: Excerpt, own_patterns: tuple[str, ...], line_limit: int) -> Batch:
    return redacted(excerpt, _redactor_for(own_patterns), line_limit)


def _prepare_in_trials(some: Sequence[lines.Line], redactor: Redactor, limit: int) -> list[Outgoing]:
    """Like `prepare_all`, with a placeholder for each line that kills the process which tries it."""
    try:
        return trials.attempt(partial(_prepare_in_trial, some, tuple(redactor.own_patterns), limit))
    except trials.FatalWorkError:
        if not (half := len(some) // 2):
            return list(map(unscanned, some))
    return _prepare_in_trials(some[:half], redactor, limit) + _prepare_in_trials(some[half:], redactor, limit)


def _prepare_in_trial(some: Sequence[lines.Line], own_patterns: tuple[str, ...], limit: int) -> list[Outgoing]:
    return prepare_all(some, Redactor(own_patterns), limit)
