"""Follow a session's tool calls, to find the agents that it starts from its shell."""

import re
from functools import partial
from typing import NamedTuple

from ...archive.lineage.launches import LONGEST_OPEN
from ...discovery.lineage import printed_ids, shell_launches, unnamed_launches
from ...discovery.lineage.programs import only_reads
from ...discovery.lineage.written_files import WrittenFiles
from ...discovery.shell.effects import effects_of
from ...model.facts import Facts, Launch, Said
from ...model.message import Action, Message
from ...model.session import Ref
from ...vendors.fields import remember
from ...vendors.records import Record
from ...vendors.tools import left_running

_MOST_LOGS = 48
_LONGEST_COMMAND = 64 << 10  # An open call's command is stored with the parser's state.
_OPENING = 600  # Characters of a call or a result in which a job's handle is looked for.
_REDIRECTS = re.compile(r">(?!&| ?/dev/)|\btee\b")
_HANDLE = re.compile(r"""(?:\bID|_id|Id)["']?[:= ]\s*["']?([\w-]+)""")
_PATH = re.compile(r"(?<!\S)/[^\s\"']*\w")


class _Job(NamedTuple):
    """A call that may have started agents."""

    call: str
    at: int
    until: int
    vendors: list[str]
    is_single: bool
    is_finished: bool
    """It left no agent in mid-turn, as far as can be told."""


class LaunchingCalls:
    """Keeps in `memory`:

    - `files`: the prompts and scripts that the session has written
    - `open`: each open call that matters
    - `latest`: the id and time of the latest call while it is open, for the steps that it reports
    - `logs`: the job behind each file, and behind each handle by which a tool gives a running command's output
    """

    def __init__(self, memory: Record, facts: Facts) -> None:
        self._memory = memory
        self._files = WrittenFiles(memory.setdefault("files", {}))
        self._open: dict[str, Record] = memory.setdefault("open", {})
        self._logs: Record = memory.setdefault("logs", {})
        self._facts = facts

    def called(self, said: Said, action: Action) -> None:
        session, _, _, call, at, _, folder = said
        if action.kind == "edit":
            before = self._files.edit(action.edits, action, folder)
            kept = {"before": before} if before else None
        elif not (at and call.call):
            kept = None
        elif action.command:
            kept = self._ran(session, action, folder, call.call, at)
        else:
            jobs = self._jobs_read_by(call, action, folder) if self._logs else []
            kept = {"jobs": jobs} if jobs else None
        if kept and call.call:
            remember(self._open, call.call, kept)
        if not action.nested:
            self._memory["latest"] = None if kept and "jobs" in kept else [call.call, at]

    def returned(self, session: Ref, result: Message, at: int | None) -> None:
        if (latest := self._memory.get("latest")) and latest[0] == result.call:
            self._memory["latest"] = None
        kept = self._open.pop(result.call or "", None)
        if kept is None:  # A command that was left running may report its end under the same id.
            if job := self._logs.get(f"#{result.call}"):
                self._announce(session, [_Job(*job)], printed_ids.ids_in(result.text, ""))
        elif "command" in kept:
            self._command_returned(session, kept, result, at or kept["at"])
        elif "jobs" in kept:
            jobs = [_Job(*job) for job in kept["jobs"]]
            self._announce(session, jobs, printed_ids.ids_in(result.text, ""))
            if left_running(result):
                self._note_logs(_handles_in(result.text), jobs[0])
        elif result.failed:
            self._files.restore(kept["before"])

    def _ran(self, session: Ref, action: Action, folder: str, call: str, at: int) -> Record | None:
        """Report the launches whose prompt is known. Returns what the call's result will need."""
        command = action.command or ""
        launches: list[tuple[Launch, bool]] = []
        start = action.resolve(".", folder)
        if action.nested:  # It is reported only once it has ended, so the call around it gives the start.
            call, at = self._memory.get("latest") or ("", 0)
            if not (call and at and command in self._open.get(call, {}).get("command", command)):
                return None
        else:
            if not only_reads(command) and self._files.may_launch(command):
                launches = shell_launches.launches_in(self._files.read(command, start), action.background, call, at)
            if edits := effects_of(command).edits:
                self._files.edit((made.edit for made in edits), action, folder)
        for launch, _ in launches:
            self._facts.launch(session, launch)
        return {
            "command": command if len(command) <= _LONGEST_COMMAND else "",
            "call": call,
            "at": at,
            "folder": start,
            "background": action.background,
            "launches": [[list(launch), lingers] for launch, lingers in launches],
        }

    def _command_returned(self, session: Ref, kept: Record, result: Message, at: int) -> None:
        command = kept["command"]
        if not self._logs and only_reads(command):
            return
        goes_on = kept["background"] or left_running(result)
        if at == kept["at"] and not result.failed:  # Some programs give a result the time of its call, or of its turn.
            at += LONGEST_OPEN
        for fields, lingers in kept["launches"]:
            self._facts.launch(session, shell_launches.ended(Launch(*fields), lingers or goes_on, at))
        ids = printed_ids.ids_in(result.text, command)
        if not (ids or goes_on or _REDIRECTS.search(command)):
            return
        from ...discovery.lineage import output_sources  # It loads the parser, which few histories need.

        script = self._files.read(command, kept["folder"])
        if not (ids or output_sources.starts_anything(script)):
            return
        sources = output_sources.sources_of(
            script, partial(Action().resolve, session_folder=kept["folder"]), self._logs
        )
        if sources.prints_others:
            return
        jobs = [_Job(*self._logs[path]) for path in sources.earlier_logs]
        if sources.vendors:
            until = shell_launches.last_start(at, goes_on or sources.lingers, is_queued=not sources.is_single)
            is_finished = not (goes_on or sources.may_detach or result.failed)
            jobs.append(job := _Job(kept["call"], kept["at"], until, sources.vendors, sources.is_single, is_finished))
            self._note_logs(sources.logs, job)
            if goes_on or (sources.may_detach and sources.logs):  # A later call may read an id in its output.
                for launch in unnamed_launches.left_running_by(command, job.call, job.at, until):
                    self._facts.launch(session, launch)
            if goes_on:
                harness_files = _PATH.findall(result.text, 0, _OPENING) if result.text.count("\n") < 3 else []
                self._note_logs([f"#{result.call}", *_handles_in(result.text), *harness_files], job)
        self._announce(session, jobs, ids)

    def _jobs_read_by(self, call: Message, action: Action, folder: str) -> list[object]:
        """The jobs whose output a call with no command of its own asks for."""
        places = _handles_in(call.text) if action.kind == "other" else [action.resolve(p, folder) for p in action.paths]
        return [self._logs[place] for place in places if place in self._logs]

    def _announce(self, session: Ref, jobs: list[_Job], ids: list[str]) -> None:
        is_one_job = len({job.call for job in jobs}) == 1
        for job in jobs:
            for name in ids[:1] if is_one_job and job.is_single else ids:
                for vendor in job.vendors:
                    launch = printed_ids.launch_of(
                        name, vendor, job.call, job.at, job.until, is_finished=job.is_finished
                    )
                    self._facts.launch(session, launch)

    def _note_logs(self, places: list[str], job: _Job) -> None:
        for place in places:
            self._logs.pop(place, None)
            self._logs[place] = list(job)
        for oldest in list(self._logs)[:-_MOST_LOGS]:
            del self._logs[oldest]


def _handles_in(text: str) -> list[str]:
    return [f"#{handle}" for handle in _HANDLE.findall(text, 0, _OPENING)]
