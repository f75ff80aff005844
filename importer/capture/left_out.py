"""Follow the shell calls of a session that is not captured, so that the agents it starts are not uploaded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ...archive import Archive
from ...discovery.files import Found
from ...discovery.lineage.unnamed_launches import awaited_by
from ...model.facts import Facts, Launch, Traits
from ...model.session import Ref
from ...model.source import Source
from ...vendors import PLUGINS, records
from ...vendors.tools import action_of
from ..lines import STEP, Line
from ..queue import Steps
from .peek import Content, blank_source, parse_in_steps

_FOLLOWED = 64  # Files whose place is remembered, so that a live one is not parsed from the top at each new line.

_CallId = tuple[Ref, str | None]


class _OpenCall(NamedTuple):
    at: int
    command: str | None


@dataclass(slots=True)
class _Reading:
    inode: int
    size: int
    source: Source
    sessions: dict[Ref, Traits] = field(default_factory=dict[Ref, Traits])
    launches: dict[tuple[str, int | None], Launch] = field(default_factory=dict[tuple[str, int | None], Launch])
    open_calls: dict[_CallId, _OpenCall] = field(default_factory=dict[_CallId, _OpenCall])
    """The shell calls that have not returned."""

    def note(self, facts: Facts) -> None:
        self.launches.update(((launch.token, launch.at), launch) for _, _, launch in facts.launches)
        for session, _, _, message, at, inherited, _ in facts.said:
            if message.kind == "tool_result" and (call := self.open_calls.pop((session, message.call), None)):
                self.launches.update(((made.token, made.at), made) for made in awaited_by(call.command, call.at, at))
            elif message.kind == "tool_call" and at and not inherited:
                action = action_of(message)
                if action.kind == "run" or action.command:
                    self.open_calls[session, message.call] = _OpenCall(at, action.command)
        running = {session for session, traits in self.sessions.items() if traits.state == "running"}
        self.open_calls = {name: call for name, call in self.open_calls.items() if name[0] in running}

    def open_since(self) -> Iterator[int]:
        """When each shell call began that is open, or may be."""
        yield from (call.at for call in self.open_calls.values())
        if (plugin := PLUGINS[self.source.vendor]).writes_calls_late:
            states = ("running", "completed") if plugin.speaks_before_calls else ("running",)
            at_work = (traits for traits in self.sessions.values() if traits.state in states)
            yield from (traits.updated_at for traits in at_work if traits.updated_at)


class LeftOutReader:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._followed: dict[str, _Reading] = {}

    def read(self, found: Found, name: str, content: Content, ref: Ref) -> Steps:
        """Store the launches and open shell calls in the transcript of the session `ref`. Nothing else is kept."""
        status, only_grows = found.status, found.claimed.form == "bytes"
        reading = self._followed.pop(found.path, None)
        if reading is None or reading.inode != status.st_ino or reading.size >= status.st_size:
            reading = _Reading(status.st_ino, 0, blank_source(found, name))
        paused_at = reading.source.line_start
        for step in parse_in_steps(reading.source, partial(_finished_lines, content), reading.sessions):
            reading.source = step.source
            reading.note(step.facts)
            if step.source.line_start - paused_at >= STEP:
                paused_at = step.source.line_start
                self._archive.left_out_launches.set_partly_read(self._session(found, ref))
                yield
        if only_grows:
            reading.size = status.st_size
            self._followed[found.path] = reading
            if len(self._followed) > _FOLLOWED:
                del self._followed[next(iter(self._followed))]
        if reading.launches or self._archive.sessions.find(ref.vendor or found.vendor, ref):
            self._store(self._session(found, ref), reading)

    def _store(self, session: int, reading: _Reading) -> None:
        """All is stored each time, as the last transaction may have been undone."""
        tombstone, table = self._archive.tombstones.get(session), self._archive.left_out_launches
        # What was forgotten leaves no hashes. Its children until then were noted when it was erased.
        erased_until = (tombstone.updated_at or 0) if tombstone and tombstone.reason == "forgotten" else 0
        table.add(session, (launch for launch in reading.launches.values() if (launch.at or 0) > erased_until))
        table.set_open_calls(session, reading.open_since())

    def _session(self, found: Found, ref: Ref) -> int:
        return self._archive.sessions.find_or_create(ref.vendor or found.vendor, ref)


def _finished_lines(content: Content, start: int) -> Iterator[Line]:
    """Without a last line that is half written, which must be read whole the next time."""
    return (line for line in content(start) if line.terminated or not records.parse(line.content or b"").damaged)
