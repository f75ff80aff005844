"""Bring what is derived from a source up to date with its archived bytes. New lines and a rebuild take this one way."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from operator import attrgetter

from ...archive import Archive
from ...archive.viewing.search import LONGEST_INDEXED
from ...model.facts import Header, Known
from ...model.session import Ref
from ...model.source import Source
from ...model.system.workers import Workers
from ...vendors import PLUGINS
from ...vendors.records import LONGEST_LINE
from .. import lines
from ..lines import STEP, Line
from ..queue import Steps
from . import received
from .apply import apply
from .batch import Batch
from .conversation_rows import ConversationRows, rows_of
from .fullness import drop_lesser_copies
from .merge import holds_records
from .numbering import number_lines
from .parse import Step, guarded, header_of, parse, parse_bytes, records_in

_WORTH_A_WORKER = 16 << 10  # Bytes. Less is parsed sooner than it is handed over.
_MOST_WITH_WORKERS = 12 << 20  # Bytes: enough to keep them busy while a batch is written.
_MOST_STEPS_WITH_WORKERS = 48  # Fewer than the queue lets be underway, so that this process can take one more.
_PARSER_STATE = ("derived", "line", "line_start", "header", "memory", "damaged", "first_damaged", "last_damaged")
_state_of = attrgetter(*_PARSER_STATE)

_Promise = Future[tuple[Step, ConversationRows]]


class Deriver:
    """Use it inside write transactions, and call `apply` before each commit."""

    def __init__(self, archive: Archive) -> None:
        self.batch = Batch(archive)
        self.work = 0
        """Rises with all that is done, in bytes."""
        self.lines = 0
        self.workers: Workers | None = None
        """While it is set, they do the parsing."""
        self._archive = archive
        self._handed: dict[_Promise, int] = {}
        """The steps that workers have been given and that are not taken yet, oldest first, with their sizes."""
        self._in_several_stores: set[int] = set()
        """The batch's sessions whose vendor may hold them twice."""

    @property
    def wants_new_work(self) -> bool:
        """The workers have room for more, or this process would only wait for them, and can parse some itself."""
        oldest = next(iter(self._handed), None)
        return oldest is not None and (self._workers_have_room or not oldest.done())

    @property
    def _workers_have_room(self) -> bool:
        return len(self._handed) < _MOST_STEPS_WITH_WORKERS and sum(self._handed.values()) < _MOST_WITH_WORKERS

    def catch_up(self, source_id: int, *, use_workers: bool = True) -> Steps:
        """Parse all that is archived of a source, yielding between steps. It needs no file."""
        while source := self._outstanding(source_id):
            if earlier := next(filter(self._outstanding, self._rewound_by(source)), None):
                yield from self.catch_up(earlier, use_workers=False)  # The newest form must have the last word.
            elif use_workers and self._workers_have_room and (handed := self._hand_over(source)):
                yield from self._await(source, *handed)
            else:
                self._advance(source)
                self._archive.sources.save(source)
                if source.derived >= source.whole:
                    return
                yield

    def apply(self) -> None:
        batch, self.batch = self.batch, Batch(self._archive)
        apply(self._archive, batch)
        while self._in_several_stores:
            drop_lesser_copies(self._archive, self._in_several_stores.pop())

    def discard(self) -> None:
        """The transaction has failed."""
        self.batch = Batch(self._archive)
        self._in_several_stores.clear()

    def _outstanding(self, source_id: int) -> Source | None:
        source = self._archive.sources.find(source_id)
        return source if source and source.derived < source.whole else None

    def _rewound_by(self, source: Source) -> list[int]:
        rewinds = source.kind == "transcript" and PLUGINS[source.vendor].rewinds_in_place
        return self._archive.sources.earlier_forms(source) if rewinds else []

    def _advance(self, source: Source) -> None:
        if source.kind == "attachment":
            if source.derived < LONGEST_INDEXED:
                self.batch.overflow_files.add((source.vendor, source.name))
            source.derived = source.whole
        elif source.kind == "statement":
            from .metadata import read_metadata  # It loads the wire's models, which only a server needs.

            for _, records in records_in(source, self._lines(source)):
                for record in records:
                    guarded(source, read_metadata, self._archive, self.batch, source, record)
        else:
            step = parse(source, self._lines(source), self._known(source))
            self._take(source, step, rows_of(step.facts))

    def _hand_over(self, source: Source) -> tuple[_Promise, int] | None:
        """Give a worker the source's next lines. Returns its promise, and how many bytes they are."""
        if not self.workers or source.kind != "transcript" or source.whole - source.derived < _WORTH_A_WORKER:
            return None
        stop = min(source.whole, source.line_start + 2 * STEP)
        data = b"".join(self._stored(source, source.line_start, stop))
        data = data if stop == source.whole else data[: data.rfind(b"\n") + 1]
        known = self._archive.sessions.traits_in(source.id, source.vendor) if source.derived else {}
        if source.session and (header := header_of(source)):  # It may call itself by an alias.
            known[header.session] = self._archive.sessions.traits(source.session, source.id)
        future = self.workers.submit(parse_bytes, source, data, known.get) if data else None
        return future and (future, len(data))

    def _await(self, before: Source, future: _Promise, size: int) -> Steps:
        """If the worker has died, or another process was quicker, nothing is taken."""
        self._handed[future] = size
        try:
            yield
        finally:
            del self._handed[future]
        with suppress(BrokenExecutor):
            step, rows = future.result()
            if (source := self._outstanding(before.id)) and _state_of(source) == _state_of(before):
                self._take(source, step, rows)
                self._archive.sources.save(source)

    def _take(self, source: Source, step: Step, rows: ConversationRows) -> None:
        """Move the source past the step, and put its facts into the batch."""
        self.work += max(step.source.derived - source.derived, 0) + len(step.lines) * lines.COST
        self.lines += len(step.lines)
        was_judged = source.header is not None
        for name in _PARSER_STATE:
            setattr(source, name, getattr(step.source, name))
        if given := received.given_of(source):
            source.session = source.session or self._archive.sessions.find_or_create(source.vendor, given.session.ref)
        elif not was_judged and (header := header_of(source)):
            self._identify(source, header)
        self.batch.add(source, step.facts, rows)
        ranked = (ref for ref, traits in step.facts.sessions.items() if traits.fullness)
        self._in_several_stores.update(filter(None, (self.batch.find(source, ref) for ref in ranked)))
        self.batch.rewound |= dict.fromkeys(self._rewound_by(source), source.id)
        if source.session and step.lines:
            number_lines(self._archive, source, source.session, step.lines)

    def _identify(self, source: Source, header: Header) -> None:
        """Give a source that has just been judged its session."""
        sessions, ref = self._archive.sessions, header.session
        session = sessions.find(source.vendor, ref)
        if source.session is None and (namesake := self._same_agent(source.vendor, header, session)):
            session = self.batch.also_known_as(namesake, source.vendor, ref)
        session = session or sessions.find_or_create(source.vendor, ref)
        if session != source.session:
            source.session, source.numbered = session, 0

    def _same_agent(self, vendor: str, header: Header, named: int | None) -> int | None:
        """The session of this name in another scope, if the plugin says that it is the same agent."""
        sessions = self._archive.sessions
        if not header.session.scope or (named and holds_records(sessions.fields_by_source(named))):
            return None
        for namesake in reversed(sessions.namesakes(header.session.name)):
            others = [found for other in self._archive.sources.holding(namesake.id) if (found := header_of(other))]
            if namesake.vendor == vendor and others and PLUGINS[vendor].same_agent(header, others):
                return namesake.id
        return None

    def _known(self, source: Source) -> Known:
        def known(ref: Ref) -> str | None:
            session = self.batch.find(source, ref) if source.derived else None
            return self._archive.sessions.traits(session, source.id) if session else None

        return known

    def _lines(self, source: Source) -> Iterator[Line]:
        if source.kind != "sidecar":
            return lines.one_step(lines.split(self._stored(source, source.line_start, source.whole), source.line_start))
        content = b"".join(self._stored(source, 0, source.whole)) if source.whole <= LONGEST_LINE else None
        return iter([lines.whole(content, source.whole)])

    def _stored(self, source: Source, start: int, stop: int) -> Iterator[bytes]:
        """Bytes that the archive has lost read as zeros, which count as damage. `verify` reports the loss."""
        return self._archive.chunks.read_what_is_left(source.id, start, stop)
