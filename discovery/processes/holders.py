"""Find the process that runs a session. A process that cannot be seen is never taken to be dead."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import psutil

from ...archive import Archive
from ...archive.facts.observations import Observation
from ...model import clock, places
from ...model.session import Ref, Session
from ...model.source import Source
from ...vendors import PLUGINS
from ...vendors.plugin import Plugin
from ..files import Root
from .copied_files import created_at, is_copy
from .signs import SLACK, UNREADABLE, Sign, signs_under
from .table import Process, ProcessTable, is_in_sight


class Holder(NamedTuple):
    """What one look shows of a session's process. With no field set, nothing is known."""

    sign: Sign | None = None
    """The sign of the living process."""
    is_gone: bool = False
    rivals: tuple[Process, ...] = ()
    """The processes that fit equally well, where only the program and the folder are known."""
    may_live: bool = False
    """Some process could be the session's, so the result is not blank, and the session gets another look."""

    @property
    def process(self) -> Process | None:
        return self.sign.process if self.sign else None


class Holders:
    """The sessions' processes as of one look. Use it inside one read transaction."""

    def __init__(self, archive: Archive, roots: Iterable[Root]) -> None:
        self.table = ProcessTable()
        self._archive = archive
        self._roots = {(root.plugin.name, places.printable(root.path)): root for root in roots}
        self._signs_under = cache(self._read_signs)
        self._given: dict[int, int] = {}
        """By pid, the top-level session that this look has matched with a process by its folder."""

    def host(self, session: Session) -> Session:
        """The session in whose process a subagent runs, or else the session itself."""
        while session.declared == "subagent" and session.parent:
            if (parent := self._archive.sessions.get(session.parent)).vendor != session.vendor:
                break
            session = parent
        return session

    def of(self, session: Session) -> Holder:
        plugin, host = PLUGINS.get(session.vendor), self.host(session)
        leaves_signs = plugin and (plugin.pid_file or plugin.lock_file or plugin.found_by_folder)
        if not (plugin and leaves_signs and (source := self._source(session))):
            return Holder()
        try:
            seen = self._archive.observations.get(session.id)
            if seen.process and not is_in_sight(seen.process):  # As after a container's restart.
                seen = replace(seen, process=None)
            if plugin.found_by_folder:
                return self._by_folder(plugin, session, host, source, seen)
            return self._by_signs(session, self._signs(source, session) or self._signs(source, host), seen)
        except UNREADABLE:
            return Holder()

    def names_in(self, process: Process) -> list[tuple[str, str]]:
        """The vendor and name of each session that a sign gives to the process, archived or not."""
        return self._names_by_pid.get(process.pid, [])

    def process_named(self, vendor: str, name: str) -> Process | None:
        """The process of the archived session with this name."""
        number = self._archive.sessions.find(vendor, Ref(name))
        return self.of(self._archive.sessions.get(number)).process if number else None

    def _source(self, session: Session) -> Source | None:
        """The session's latest transcript under a root of this machine. A home that was only imported has none."""
        ours = (s for s in self._archive.sources.holding(session.id) if (s.vendor, s.root) in self._roots)
        return max(ours, key=lambda source: source.modified_at, default=None)

    def _signs(self, source: Source, session: Session) -> list[Sign]:
        root = self._roots[source.vendor, source.root]
        if (pid_file := root.plugin.pid_file) and "{session}" not in pid_file.path:  # Any may be this session's.
            return [sign for sign in self._signs_under(root) if sign.session == session.name]
        return list(signs_under(root.path, root.plugin, self.table, session.name))

    def _read_signs(self, root: Root) -> list[Sign]:
        return list(signs_under(root.path, root.plugin, self.table))

    @cached_property
    def _names_by_pid(self) -> dict[int, list[tuple[str, str]]]:
        names: dict[int, list[tuple[str, str]]] = {}
        for root in self._roots.values():
            for sign in self._signs_under(root):
                if sign.process:
                    names.setdefault(sign.process.pid, []).append((root.plugin.name, sign.session))
        return names

    def _by_signs(self, session: Session, signs: list[Sign], seen: Observation) -> Holder:
        last_record = (session.updated_at or 0) + SLACK
        known = self.table.with_identity(seen.process) if seen.process else None
        living = [(sign.process, sign) for sign in signs if sign.process]
        # A process that came after the last record has resumed the session, but not the turn.
        writers = [(process, sign) for process, sign in living if process is known or process.started_at <= last_record]
        if writers:
            return Holder(max(writers, key=lambda pair: (not pair[1].is_idle, pair[0].started_at))[1])
        if seen.process:
            return Holder(is_gone=known is None)
        left = [sign for sign in signs if not sign.process]
        return Holder(is_gone=bool(left) and all(_shows_death(sign, session, seen) for sign in left))

    def _by_folder(self, plugin: Plugin, session: Session, host: Session, source: Source, seen: Observation) -> Holder:
        if not (host.cwd and os.path.isabs(host.cwd) and "\0" not in host.cwd and os.path.isdir(host.cwd)):
            return Holder()
        if session.state != "running":  # Its process may be gone, and another in the folder be taken for it.
            return Holder()
        if seen.process and (known := self.table.with_identity(seen.process)):
            return Holder(Sign(host.name, known))
        folder, last_record = os.path.realpath(host.cwd), (session.updated_at or 0) + SLACK
        if created_at(source.location) > last_record:  # It is a copy, and a process in its folder is another's.
            return Holder()
        possible = [p for p in self.table.running(plugin) if p.started_at <= last_record and _may_work_in(p, folder)]
        if not possible:
            return Holder(is_gone=bool(seen.process) or self._absence_shows_death(plugin, session, source, seen))
        free = [p for p in possible if not p.is_shared and not self._is_taken(p, host)]
        if not free and host.parent and host.parent == self._archive.evidence.named_parent(host.id):
            # A child that is not declared a subagent may still run in its parent's process.
            return Holder(self.of(self._archive.sessions.get(host.parent)).sign, may_live=True)
        fitting = [p for p in free if p.started_at <= (host.began or 0) + SLACK] or free
        if len(fitting) != 1:
            return Holder(rivals=tuple(fitting), may_live=True)
        self._given[fitting[0].pid] = host.id
        return Holder(Sign(host.name, fitting[0]))

    def _absence_shows_death(self, plugin: Plugin, session: Session, source: Source, seen: Observation) -> bool:
        # Records that came after it was taken for gone show that its program runs elsewhere, or under another name.
        if plugin.is_also_a_library or seen.gone_at is not None:
            return False
        last_record = clock.latest(session.updated_at or 0)
        return self.table.sees_every_writer(source.location) and not is_copy(source.location, last_record)

    def _is_taken(self, process: Process, host: Session) -> bool:
        """Whether the process is in the middle of another top-level session's turn."""
        others = map(self._archive.sessions.get, self._archive.observations.run_by(process.identity))
        hosts = {self.host(other).id for other in others if other.state == "running"}
        return bool({*hosts, self._given.get(process.pid, host.id)} - {host.id})


def _shows_death(sign: Sign, session: Session, seen: Observation) -> bool:
    """Whether a sign with no process proves a death. Records written since one was believed show an unseen writer."""
    if sign.made_at is None:
        return sign.is_stale
    was_believed = seen.gone_at is not None and sign.made_at <= seen.gone_at
    return sign.is_stale and sign.made_at <= clock.latest(session.updated_at or 0) and not was_believed


def _may_work_in(process: Process, folder: str) -> bool:
    """Whether the process fits a session's folder, which may be its repository's top or one of its arguments."""
    try:
        own = process.folder
        named = (os.path.normpath(os.path.join(own, word.rpartition("=")[2])) for word in process.words[1:])
        return process.is_shared or places.is_within(own, folder) or folder in named
    except psutil.AccessDenied:
        return True
