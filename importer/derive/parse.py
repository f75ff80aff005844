"""The one loop that drives a plugin: lines and a parser's state go in, and facts and the next state come out.

It touches neither the archive nor any file, so it gives the same result here, in a worker process, or for a peek.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import orjson

from ...model.errors import KintailError
from ...model.facts import Facts, Header, Known, Said, Traits
from ...model.session import Ref
from ...model.source import Source
from ...vendors import PLUGINS
from ...vendors.records import Parsed, Record
from ...vendors.tools import action_of
from .. import lines
from ..crashes import trials
from ..lines import Line
from . import received
from .conversation_rows import ConversationRows, rows_of
from .cross_vendor import CrossVendor
from .shell_calls import ShellCalls

T = TypeVar("T")

LineRead = tuple[int, int, int, bool]
"""A line's physical number in its source, its start and length, and whether it is uploaded."""


class Step(NamedTuple):
    """What some lines of a source gave."""

    source: Source
    """A copy, which has moved past those lines."""
    facts: Facts
    lines: list[LineRead]
    """Those of a transcript that are not blank."""


def parse(source: Source, new_lines: Iterable[Line], known: Known) -> Step:
    """The lines begin at `source.line_start`. `known` gives what earlier lines of the source said of a session."""
    parsing = _Parsing(replace(source), Facts(known))
    if source.kind != "transcript":
        parsing.annotate(new_lines)
    elif header := header_of(source):
        parsing.read(header, new_lines)
    else:
        opening = list(new_lines)
        header = parsing.judge(opening)
        if header and source.line_start == 0:  # Otherwise the next step starts from the top.
            parsing.read(header, opening)
    return Step(parsing.source, parsing.facts.finished(), parsing.lines)


def parse_bytes(source: Source, data: bytes, known: Known) -> tuple[Step, ConversationRows]:
    """For a worker process. The data begins at `source.line_start`, and ends with a line."""
    step = parse(source, lines.one_step(lines.split([data], source.line_start)), known)
    rows = rows_of(step.facts)
    step.facts.drop_conversation()  # The rows hold all that the archive needs of it.
    return step, rows


def header_of(source: Source) -> Header | None:
    """Whose a transcript is. None while its verdict is indeterminate."""
    if given := received.given_of(source):
        return given.header
    if not source.header:
        return None
    name, scope, verdict, continues = orjson.loads(source.header)
    return Header(Ref(name, scope), verdict, continues)


def records_in(source: Source, new_lines: Iterable[Line]) -> Iterator[tuple[Line, list[Record]]]:
    """Each line that is not blank, with its records. It moves the source along, and counts the damage there."""
    for line in trials.without_fatal(new_lines):
        # A last line that had no newline is read again only if it has grown.
        if line.length and line.start + line.length > source.derived:
            if source.last_damaged == source.line:
                _uncount_damage(source)
            parsed = _parse_sidecar(source, line) if source.kind == "sidecar" else received.parse(source, line.content)
            if parsed.damaged:
                _count_damage(source, source.line)
            yield line, parsed.records
        source.derived = line.stop
        if line.terminated:
            source.line, source.line_start = source.line + 1, line.stop


def guarded(source: Source, call: Callable[..., T], *arguments: object) -> T | None:
    """The call's result. If it raises, the current line counts as damaged, and that is all it costs."""
    try:
        return call(*arguments)
    except (KintailError, MemoryError):
        raise
    except Exception:
        _count_damage(source, source.line)
        return None


class _Parsing:
    def __init__(self, source: Source, facts: Facts) -> None:
        self.source = source
        self.facts = facts
        self.lines: list[LineRead] = []
        self._plugin = PLUGINS[source.vendor]
        self._damaged: set[int] = set()
        """The numbers of this step's lines that have been counted as damaged."""

    def judge(self, new_lines: Iterable[Line]) -> Header | None:
        """Once a record settles the verdict, the source starts again from the top, to be read."""
        source = self.source
        for _, found in records_in(source, new_lines):
            for record in found:
                if header := guarded(source, self._header_in, record):
                    source.derived = source.line = source.line_start = source.damaged = 0
                    source.first_damaged = source.last_damaged = None
                    return header
        return None

    def annotate(self, new_lines: Iterable[Line]) -> None:
        source = self.source
        for line, found in records_in(source, new_lines):
            for index, record in enumerate(found):
                self.facts.place = source.line, line.start, line.length, index
                guarded(source, self._plugin.annotate, source.path, record, self.facts)

    def read(self, header: Header, new_lines: Iterable[Line]) -> None:
        source, facts, memory = self.source, self.facts, orjson.loads(self.source.memory)
        traits, given = facts.traits(header.session), received.given_of(source)
        traits.verdict = traits.verdict or header.verdict
        if given and given.under and not source.derived:
            facts.link(header.session, given.under.ref, "family", None, None)
        stated = bool(given and given.stated)  # The client saw more than these lines, so it alone speaks of lineage.
        links = None if stated else CrossVendor(self._plugin, header.session, memory.setdefault("links", {}), facts)
        reader = guarded(source, self._plugin.reader, source.path, header, memory.setdefault("plugin", {}), facts)
        by_number = self._read_records(reader or _refuse, new_lines, traits, links)
        self._follow_calls(by_number, ShellCalls(memory.setdefault("shell", {}), facts), links)
        source.memory = orjson.dumps(memory).decode()
        if stated:
            facts.drop_lineage()

    def _read_records(
        self, reader: Callable[[Record], None], new_lines: Iterable[Line], traits: Traits, links: CrossVendor | None
    ) -> dict[int, Line]:
        """Returns the lines by their numbers."""
        source, facts, plugin, by_number = self.source, self.facts, self._plugin, dict[int, Line]()
        known_types = {None, "", *plugin.reads, *plugin.ignores}

        def read_record(record: Record) -> None:
            said_before = len(facts.said)
            reader(record)
            if links and links.is_opening:
                links.hear_opening(facts.said[said_before:])
            if plugin.reads and (kind := plugin.record_type(record)) not in known_types:
                facts.unknown_record(kind or "", traits.release)

        for line, found in records_in(source, new_lines):
            for index, record in enumerate(found):
                facts.place = source.line, line.start, line.length, index
                guarded(source, read_record, record)
            uploaded = not source.itemized or any(guarded(source, plugin.wire_form, record) for record in found)
            self.lines.append((source.line, line.start, line.length, uploaded))
            by_number[source.line] = line
            if source.last_damaged == source.line:
                self._damaged.add(source.line)
        return by_number

    def _follow_calls(self, by_number: dict[int, Line], shell_calls: ShellCalls, links: CrossVendor | None) -> None:
        """This is a pass of its own because either half then runs a fifth faster, from the processor's caches."""

        def follow(index: int, said: Said) -> None:
            if said.message.kind == "tool_result":
                shell_calls.returned(index, said.message)
                if links and not said.inherited:
                    links.returned(said)
            elif not said.inherited:
                action = action_of(said.message)
                shell_calls.called(said, action)
                if links:
                    links.called(said, action)

        for index, said in enumerate(self.facts.said):
            if said.message.kind in ("tool_call", "tool_result"):
                self.facts.place = said.place
                trials.working_on(by_number.get(number := said.place[0]))
                try:
                    follow(index, said)
                except (KintailError, MemoryError):
                    raise
                except Exception:
                    if number not in self._damaged:
                        self._damaged.add(number)
                        _count_damage(self.source, number)
        trials.working_on(None)

    def _header_in(self, record: Record) -> Header | None:
        source = self.source
        if header := self._plugin.judge(source.path, record, not source.damaged):
            source.header = orjson.dumps([*header.session[:2], header.verdict, header.continues]).decode()
        return header


def _refuse(record: Record) -> None:
    raise ValueError("the plugin gave no reader")


def _parse_sidecar(source: Source, line: Line) -> Parsed:
    record = guarded(source, PLUGINS[source.vendor].parse_sidecar, source.path, line.content or b"")
    return Parsed([] if record is None else [record], False)


def _count_damage(source: Source, line: int) -> None:
    marks = [mark for mark in (source.first_damaged, source.last_damaged) if mark is not None]
    if line not in marks:
        source.damaged += 1
        source.first_damaged, source.last_damaged = min([line, *marks]), max([line, *marks])


def _uncount_damage(source: Source) -> None:
    """The line was torn, and has grown since."""
    source.damaged -= 1
    source.last_damaged = None
    source.first_damaged = source.first_damaged if source.damaged else None
