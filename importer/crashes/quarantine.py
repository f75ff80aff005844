"""Keep the jobs that may have killed a process away from this one. They go last, and run in trials."""

import math
import os
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from ...archive import Archive
from ...model.source import FileState
from ..queue import Job
from . import trials
from .notes import Suspects
from .trials import FatalWorkError

REASON = "reading it crashes kintail or exhausts its memory; it is tried again at each start, and every 10 minutes"

_RETRY = 600.0  # Seconds.


class Quarantine:
    def __init__(self, on_fatal: Callable[[Job], None]) -> None:
        self._on_fatal = on_fatal
        self._suspects = Suspects()
        self._held: dict[str, Job] = {}
        self._groups: deque[list[Job]] = deque()
        """Each gets one trial. Most suspects are innocent, so they go together until that fails."""
        self._retry_at: dict[str, float] = {}
        """For the files that were found fatal."""

    def __bool__(self) -> bool:
        return bool(self._held)

    def refresh(self, archive: Archive, *, retry: bool) -> None:
        """Learn of other processes' deaths. With `retry`, the files that they found fatal get another trial."""
        self._suspects.refresh()
        for file in filter(_was_fatal, archive.files.noted()):
            self._retry_at.setdefault(os.fsdecode(file.path), 0.0 if retry else math.inf)

    def takes(self, job: Job) -> bool:
        """Whether the job must not run in this process. If so, it is held for a trial, or dropped until one is due."""
        retry_at = self._retry_at.get(job.key)
        if retry_at is None and job.key not in self._suspects:
            return False
        if time.monotonic() >= (retry_at or 0.0):
            self._held[job.key] = Job(job.key, job.vendor, job.subject)  # With no size, it calls for no workers.
        return True

    def try_next(self, run: Callable[[list[Job]], int]) -> int:
        """Hold one trial, in which `run` does some jobs and counts their lines. Returns that count."""
        if not self._groups:
            self._groups.append(list(self._held.values()))
        group, lines = self._groups.popleft(), 0
        try:
            lines = _try_alone(group[0], run) if len(group) == 1 else trials.attempt(partial(run, group))
        except FatalWorkError:
            if half := len(group) // 2:
                self._groups.extendleft((group[half:], group[:half]))
                return 0
            self._on_fatal(group[0])
            self._retry_at[group[0].key] = time.monotonic() + _RETRY
        else:
            for job in group:
                self._retry_at.pop(job.key, None)
        self._suspects.clear(job.key for job in group)
        for job in group:
            del self._held[job.key]
        return lines


def _try_alone(job: Job, run: Callable[[list[Job]], int]) -> int:
    try:
        return trials.attempt_past_fatal_lines(partial(run, [job]))
    except FatalWorkError:
        if not isinstance(job.subject, int):
            raise
    # An archived source cannot be left waiting, since its vendor's rebuild would never end.
    return trials.attempt(partial(run, [job]), skipping_all=True)


def _was_fatal(file: FileState) -> bool:
    return (file.note, file.detail) == ("unreadable", REASON)
