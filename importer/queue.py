"""The queue of files to capture. Each gets a step at a time, so that a giant or failing one starves no other."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass

from ..discovery.files import Found, Root

Steps = Generator[None]
"""Each step runs inside a write transaction. Between two, another process may have done part of the same work."""

_MOST_UNDERWAY = 16  # Each holds a descriptor and up to a step's bytes.
_MOST_FOR_WORKERS = 64  # Small files, mostly, whose lines are being parsed in other processes.


@dataclass(slots=True, eq=False)
class Job:
    """One file to capture, or one source to derive. It holds little, since a first import has one for every file."""

    key: str
    """The file's path, if it has one."""
    vendor: str
    subject: Root | int
    """The file's root, or else a source that is archived and awaits interpreting."""
    size: int = 0
    recent_only: bool = False
    """Of a database, only the sessions that were lately at work need be looked at."""
    steps: Steps | None = None
    live: bool = False
    again: bool = False
    """The file changed while it was being read."""
    suspect: bool = False
    """It was in a transaction that failed, and so gets one to itself."""

    @classmethod
    def of(cls, found: Found, *, recent_only: bool = False) -> "Job":
        return cls(found.path, found.vendor, found.root, found.status.st_size, recent_only)


class Jobs:
    def __init__(self) -> None:
        self.queued_bytes = 0
        self.backlog: deque[Job] = deque()
        self.underway: deque[Job] = deque()
        self._live: deque[Job] = deque()
        self._all: dict[str, Job] = {}

    def __bool__(self) -> bool:
        return bool(self._all)

    def add(self, job: Job, *, live: bool = False) -> None:
        queued = self._all.setdefault(job.key, job)
        if queued is job:
            self.queued_bytes += job.size
        elif queued.steps:
            queued.again |= live or queued.recent_only
            return
        else:
            queued.recent_only &= job.recent_only
            if queued.live or not live:
                return
            self.backlog.remove(queued)
        queued.live = live
        (self._live if live else self.backlog).append(queued)

    def turns(self, goes_on: Callable[[], bool], wants_new_work: Callable[[], bool]) -> Iterator[deque[Job]]:
        """The queue to take from next. Live files come first, and then files underway and the backlog take turns."""
        passed_over = 0
        while (self._live or self.backlog or self.underway) and goes_on():
            for _ in range(len(self._live)):
                if len(self.underway) >= _MOST_FOR_WORKERS + _MOST_UNDERWAY or not goes_on():
                    break
                yield self._live
            if self.backlog and max(len(self.underway), passed_over) < _MOST_FOR_WORKERS and wants_new_work():
                passed_over += 1
                yield self.backlog
                continue
            passed_over = 0
            if self.underway:
                yield self.underway
            if self.backlog and len(self.underway) < _MOST_UNDERWAY:
                yield self.backlog

    def go_on_later(self, job: Job) -> None:
        """Queue a job's next step. A live one waits only for the other live ones, and for one step of the rest."""
        ahead = 1 + sum(other.live for other in self.underway) if job.live else len(self.underway)
        self.underway.insert(ahead, job)

    def finished(self, job: Job) -> None:
        del self._all[job.key]
        if job.again:
            self.add(Job(job.key, job.vendor, job.subject), live=True)

    def start_over(self, jobs: Iterable[Job]) -> None:
        """Put the jobs at the head of the backlog, as if they had not begun."""
        by_key = {job.key: job for job in jobs}
        self.drop(by_key)
        for job in by_key.values():
            job.steps, job.live, job.recent_only = None, False, False
            self._all[job.key] = job
            self.backlog.appendleft(job)

    def drop(self, keys: Iterable[str]) -> None:
        dropped = {job for key in keys if (job := self._all.pop(key, None))}
        for job in dropped:
            if job.steps:
                job.steps.close()
        for queue in (self._live, self.underway, self.backlog) if dropped else ():
            kept = [job for job in queue if job not in dropped]
            queue.clear()
            queue.extend(kept)

    def close(self) -> None:
        self.drop(list(self._all))
