"""Interpret a source's archived bytes with its plugin. New lines and a rebuild take this same way."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import orjson

from ...archive import Archive
from ...archive.chunks import DamagedChunkError
from ...archive.search import LONGEST_INDEXED
from ...model.errors import KintailError
from ...model.facts import Header
from ...model.session import Ref
from ...model.source import Source
from ...vendors import PLUGINS, records
from ...vendors.plugin import Reader, Record
from .. import lines
from ..foresight import Foresight
from ..rehearsal import Rehearsal
from . import received
from .apply import settle
from .batch import Batch
from .ledger import Ledger
from .merge import holds_records, knows_its_root
from .metadata import read_statement
from .numbering import Numbering

STEP = 1 << 20
"""The work done for one file before others get their turn, in bytes."""

_FATAL = (KintailError, MemoryError)

T = TypeVar("T")


class Deriver:
    def __init__(self, archive: Archive) -> None:
        self.batch = Batch()
        self.work = 0
        """Rises with all that is done, in bytes."""
        self.lines = 0
        self.foresight = Foresight()
        self._archive = archive

    def advance(self, source: Source) -> None:
        """Interpret about one step's worth of what is outstanding. The caller saves the source."""
        assert source.owner == self._archive.owner
        if source.derived >= source.whole:
            return
        if source.kind == "attachment":
            if source.derived < LONGEST_INDEXED:
                self.batch.spills.add((source.vendor, source.name))
            source.derived = source.whole
        elif source.kind == "statement":
            for line in self._lines(source):
                for record in _parse(source, line):
                    _guarded(source, read_statement, self._archive, self.batch, source, record)
        elif source.kind != "transcript":
            self._annotate(source)
        elif header := self._header(source):
            self._read(source, header)

    def settle(self) -> None:
        """Write the batch. Must be called before each commit."""
        batch, self.batch = self.batch, Batch()
        settle(self._archive, batch)

    def _annotate(self, source: Source) -> None:
        plugin, ledger = PLUGINS[source.vendor], Ledger(self._archive, self.batch, source, {})
        if source.kind == "sidecar":
            content = self._document(source)
            _guarded(source, lambda: plugin.annotate(source.path, plugin.parse_sidecar(source.path, content), ledger))
        for line in self._lines(source) if source.kind == "journal" else ():
            _feed(source, line, ledger, lambda record: plugin.annotate(source.path, record, ledger))
        ledger.save()

    def _read(self, source: Source, header: Header) -> None:
        assert source.session is not None
        plugin, memory = PLUGINS[source.vendor], orjson.loads(source.memory)
        ledger = self._ledger(source, header, memory.setdefault("overheard", {}))
        traits = ledger.traits(header.session)
        traits.verdict = traits.verdict or header.verdict
        numbering = Numbering(self._archive, source, source.session)
        rehearsal = self._rehearsal(source, header)
        if rehearsal and ledger.take_traits(rehearsal.traits):
            memory["plugin"] = rehearsal.memory
            self._replay(source, rehearsal, ledger, numbering)
        else:
            reader = _guarded(source, plugin.reader, source.path, header, memory.setdefault("plugin", {}), ledger)
            for line in self._lines(source):
                read = _feed(source, line, ledger, reader or _unread)
                if not source.itemized or any(_guarded(source, plugin.wire_form, record) for record in read):
                    numbering.add(source.line, line)
                else:
                    numbering.skip(line)
                self.lines += 1
        source.memory = orjson.dumps(memory).decode()
        numbering.save()
        ledger.save()

    def _rehearsal(self, source: Source, header: Header) -> Rehearsal | None:
        """One of exactly the lines that are outstanding, if there is one."""
        rehearsal = None if source.derived or source.owner else self.foresight.take(source)
        if rehearsal is None or (len(rehearsal.data), rehearsal.header) != (source.whole, header):
            return None
        return rehearsal if b"".join(self._stored(source, 0)) == rehearsal.data else None

    def _replay(self, source: Source, rehearsal: Rehearsal, ledger: Ledger, numbering: Numbering) -> None:
        for number, line, said in rehearsal.said:
            ledger.position = source.id, number, line.start, line.length, 0
            for method, arguments in said:
                getattr(ledger, method)(*arguments)
            numbering.add(number, line)
        source.derived = source.line_start = source.whole
        source.line = rehearsal.newlines
        self.work += rehearsal.cost
        self.lines += len(rehearsal.said)

    def _ledger(self, source: Source, header: Header, overheard: Record) -> Ledger:
        given = received.given_of(source)
        if given and given.stated:
            return received.StatedLedger(self._archive, self.batch, source, overheard, header.session)
        ledger = Ledger(self._archive, self.batch, source, overheard)
        if given and given.under and not source.derived:
            ledger.link(header.session, given.under.ref, "family", None, None)
        return ledger

    def _header(self, source: Source) -> Header | None:
        if given := received.given_of(source):
            source.session = source.session or self._archive.sessions.find_or_create(source.vendor, given.session.ref)
            return given.header
        if source.header:
            name, scope, verdict, continues = orjson.loads(source.header)
            return Header(Ref(name, scope), verdict, continues)
        judge = PLUGINS[source.vendor].judge
        for line in self._lines(source):
            for record in _parse(source, line):
                if header := _guarded(source, judge, source.path, record, not source.damaged):
                    self._identify(source, header)
                    return header
        return None

    def _identify(self, source: Source, header: Header) -> None:
        """Give the source its session, and start it again from the top, to be read and not just judged."""
        sessions, ref = self._archive.sessions, header.session
        session = sessions.find(source.vendor, ref)
        if source.session is None and (other_part := self._other_part(source.vendor, header, session)):
            session = self.batch.ids[source.vendor, ref] = other_part
            self.batch.aliases.add((session, ref))
        session = session or sessions.find_or_create(source.vendor, ref)
        if session != source.session:
            source.session, source.numbered = session, 0
        source.header = orjson.dumps([*ref[:2], header.verdict, header.continues]).decode()
        source.derived = source.line = source.line_start = source.damaged = 0
        source.first_damaged = source.last_damaged = None

    def _other_part(self, vendor: str, header: Header, named: int | None) -> int | None:
        """Scoped names get reused, so two scopes share a child only if one file says it carries another on."""
        sessions = self._archive.sessions
        if header.verdict != "subagent" or not header.session.scope:
            return None
        if named and holds_records(sessions.accounts(named)):
            return None
        for namesake in sorted(sessions.namesakes(header.session.name), key=lambda session: -session.id):
            if namesake.vendor == vendor and (header.continues or not namesake.top_level):
                accounts = sessions.accounts(namesake.id)  # Its row lags behind until the batch is settled.
                if holds_records(accounts) and (header.continues or not knows_its_root(accounts)):
                    return namesake.id
        return None

    def _lines(self, source: Source) -> Iterator[lines.Line]:
        """The outstanding lines that are not blank. `source.line` is the number of the one being yielded."""
        enough = self.work + 2 * STEP
        for line in lines.split(self._stored(source, source.line_start), source.line_start):
            # A last line that had no newline is read again only if it has grown.
            if line.length and line.start + line.length > source.derived:
                yield line
            source.derived = line.stop
            if line.terminated:
                source.line, source.line_start = source.line + 1, line.stop
            self.work += line.stop - line.start + lines.COST
            if self.work > enough:
                return

    def _stored(self, source: Source, start: int) -> Iterator[bytes]:
        """Bytes that the archive has lost read as zeros, which count as damage. `verify` reports the loss."""
        try:
            for piece in self._archive.chunks.read(source.id, start, source.whole):
                start += len(piece)
                yield piece
        except DamagedChunkError:
            yield from (bytes(min(STEP, source.whole - offset)) for offset in range(start, source.whole, STEP))

    def _document(self, source: Source) -> bytes:
        """Empty if it is too long to interpret."""
        source.derived, source.damaged, source.first_damaged, source.last_damaged = source.whole, 0, None, None
        self.work += source.whole
        return b"".join(self._stored(source, 0)) if source.whole <= records.LONGEST_LINE else b""


def _feed(source: Source, line: lines.Line, ledger: Ledger, reader: Reader) -> list[Record]:
    read = _parse(source, line)
    for index, record in enumerate(read):
        ledger.position = source.id, source.line, line.start, line.length, index
        _guarded(source, reader, record)
    return read


def _unread(record: Record) -> None:
    raise ValueError("the plugin gave no reader")


def _parse(source: Source, line: lines.Line) -> list[Record]:
    if source.last_damaged == source.line:  # It was torn, and has grown since.
        source.damaged -= 1
        source.last_damaged = None
        source.first_damaged = source.first_damaged if source.damaged else None
    parsed = received.parse(source, line.content)
    if parsed.damaged:
        _count_damage(source)
    return parsed.records


def _guarded(source: Source, call: Callable[..., T], *arguments: object) -> T | None:
    """A record of a shape that the plugin does not expect costs only its own line."""
    try:
        return call(*arguments)
    except _FATAL:
        raise
    except Exception:
        _count_damage(source)
        return None


def _count_damage(source: Source) -> None:
    if source.last_damaged != source.line:
        source.first_damaged = source.first_damaged if source.damaged else source.line
        source.damaged += 1
        source.last_damaged = source.line
