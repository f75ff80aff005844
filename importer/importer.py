"""The queue of files to capture. Each gets a step at a time, so that a giant or failing one starves no other."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from ..archive import Archive
from ..archive.chunks import DamagedChunkError
from ..archive.database import let_others_write
from ..discovery.files import Found, Root, Unreadable, look_at, walk
from ..model import clock, locks
from ..model.errors import KintailError
from ..model.session import LOCAL
from ..model.settings import Settings
from ..model.source import FileState
from ..vendors import PLUGINS
from . import capture, erasing
from .adoption import adopt_plugins
from .batch import Batch
from .capture import Steps
from .derive import STEP, Deriver
from .foresight import Foresight
from .itemize import itemize
from .screen import Screen

_STEP_COST = 16 << 10  # Opening a file and saving its rows costs about as much as this many bytes.
_BATCH = 32 << 20  # Bytes in one transaction. Larger ones are barely faster, and hold more memory.
_BATCH_BESIDE_DAEMON = 4 << 20  # A live line waits for one to be archived, and for another to be recorded as sent.
_MOST_UNDERWAY = 16  # Each holds a descriptor and up to a step's bytes.

Walk = Callable[[Root], Iterable[Found | Unreadable]]


@dataclass(slots=True, eq=False)
class _Job:
    key: str
    vendor: str
    start: Callable[[], Steps]
    size: int = 0
    new_file: Found | None = None
    steps: Steps | None = None
    queued_live: bool = False
    again: bool = False
    """The file changed while it was being read."""
    suspect: bool = False
    """It was in a transaction that failed, and so gets one to itself."""


class Importer:
    def __init__(
        self,
        archive: Archive,
        on_failure: Callable[[str, Exception], None] | None = None,
        settings: Callable[[], Settings] | None = None,
    ) -> None:
        """Without `settings`, the file is read once."""
        self.done_bytes = 0
        self.queued_bytes = 0
        self._archive = archive
        self._deriver = Deriver(archive)
        self._screen = Screen(archive, settings)
        self._roots: list[Root] = []
        self._on_failure = on_failure
        self._jobs: dict[str, _Job] = {}
        self._live: deque[_Job] = deque()
        self._backlog: deque[_Job] = deque()
        self._underway: deque[_Job] = deque()
        self._others: dict[str, Importer] = {}
        """For the other owners whose sources must be derived again. A transaction writes for only one."""

    @property
    def busy(self) -> bool:
        return bool(self._jobs or self._others)

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog or self._underway)

    @property
    def lines(self) -> int:
        """How many transcript lines it has interpreted."""
        return self._deriver.lines

    def sweep(self, roots: Iterable[Root], *, only_recent: bool = False, walk: Walk = walk) -> list[Found]:
        """Queue all that is new or changed under the roots. Returns the files that were written in the last hour."""
        roots = self._roots = list(roots)
        with self._archive.writing():
            adopt_plugins(self._archive, self._deriver)
        self._review()
        known, abandoned = self._archive.files.signatures(), self._archive.items.due(clock.now())
        noted = {state.path: state for state in self._archive.files.noted()}
        recent: list[Found] = []
        due: list[Found] = []
        unseen: set[str] = set()
        unreadable: list[Unreadable] = []
        for found in (found for root in roots for found in walk(root)):
            path = os.fsencode(found.path)
            seen, state = known.pop(path, None), noted.get(path)
            if isinstance(found, Unreadable):
                unreadable.append(found)
                continue
            if not capture.is_idle(found.status):
                recent.append(found)
            elif only_recent:
                continue
            if seen != found.signature or path in abandoned or (state and _worth_retrying(state, found)):
                due.append(found)
            if seen is None:
                unseen.add(found.path)
        with self._archive.writing():
            self._update_notes(unreadable, [path for path in known if _is_gone(path, path in noted, roots)])
        # Live sessions first. Sidecars before transcripts, so that a child is uploaded with its role and parent.
        due.sort(key=lambda f: (capture.is_idle(f.status), f.claimed.kind != "sidecar", f.status.st_mtime_ns, f.path))
        if self._screen.is_active:  # Whose an attachment is shows only in the transcripts.
            due.sort(key=lambda found: found.claimed.kind == "attachment")
        for found in due:
            self._queue(self._capturing(found, new=found.path in unseen), live=False)
        self._queue_underived()
        for owner in self._archive.plugins.others_behind() if self._archive.owner == LOCAL else ():
            self._others.setdefault(owner, Importer(self._archive, self._on_failure))
        return recent

    def hint(self, found: Found) -> None:
        """The file has just changed. It goes ahead of any backlog."""
        self._queue(self._capturing(found), live=True)

    def work(self, budget: int) -> None:
        """Do about `budget` bytes of work, in one transaction."""
        if self._others and not self._jobs:
            self._work_for_another(budget)
            return
        attempted: list[_Job] = []
        try:
            with self._archive.writing():
                self._refresh_screen()
                if adopt_plugins(self._archive, self._deriver):
                    self._queue_underived()
                self._run(budget, attempted)
                self._deriver.settle()
        except BaseException as error:
            self._deriver.batch = Batch()
            self._start_over(attempted)
            of_the_archive = isinstance(error, KintailError) and not isinstance(error, DamagedChunkError)
            if of_the_archive or not isinstance(error, Exception) or not attempted:
                raise
            self._blame(attempted, error)
        if self._screen.stirred and not self._jobs:
            for found in _find(self._review(), self._roots):
                self._queue(self._capturing(found), live=False)

    def finish(self, on_progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        """Work until the queue is empty."""
        self._deriver.foresight = Foresight((job.new_file for job in self._backlog if job.new_file), STEP)
        with closing(self._deriver.foresight):
            while self.busy:
                on_progress(self.done_bytes, self.queued_bytes)
                self.work(_BATCH_BESIDE_DAEMON if locks.is_held(locks.DAEMON) else _BATCH)
                let_others_write()

    def close(self) -> None:
        for job in self._jobs.values():
            if job.steps:
                job.steps.close()

    def _refresh_screen(self) -> None:
        if self._screen.refresh():  # What a job has learnt of its source may no longer hold.
            self._start_over(list(self._underway))

    def _review(self) -> set[bytes]:
        """Returns the paths that were left out, and no longer are."""
        with self._archive.writing():
            self._refresh_screen()
            released = self._screen.review()
            if late := self._archive.tombstones.unerased():
                erasing.erase(self._archive, erasing.plan(self._archive, late))
        if late:
            erasing.scrub(self._archive)
        return released

    def _work_for_another(self, budget: int) -> None:
        owner, importer = next(iter(self._others.items()))
        with self._archive.acting_for(owner):
            if not importer.busy:
                importer.sweep([])
            importer.work(budget)
        if not importer.busy:
            del self._others[owner]

    def _run(self, budget: int, attempted: list[_Job]) -> None:
        for queue in self._turns(self._deriver.work + budget):
            if queue[0].suspect and attempted:
                return
            job = queue.popleft()
            attempted.append(job)
            self._step(job)
            if job.suspect:
                return

    def _turns(self, enough: int) -> Iterator[deque[_Job]]:
        """The queue to take from next. Live files first; then one underway and one of the backlog, regardless."""
        while (self._live or self.has_backlog) and self._deriver.work < enough:
            for _ in range(len(self._live)):
                if len(self._underway) >= 2 * _MOST_UNDERWAY or self._deriver.work >= enough:
                    break
                yield self._live
            if self._underway:
                yield self._underway
            if self._backlog and len(self._underway) < _MOST_UNDERWAY:
                yield self._backlog

    def _step(self, job: _Job) -> None:
        job.steps = job.steps or job.start()
        self._deriver.work += _STEP_COST
        before = self._deriver.work
        finished = next(job.steps, self) is self
        progress = job.size if finished else min(job.size, self._deriver.work - before)
        job.size -= progress
        self.done_bytes += progress
        if not finished:
            self._underway.append(job)
            return
        del self._jobs[job.key]
        if job.again:
            self._queue(_Job(job.key, job.vendor, job.start), live=True)

    def _queue(self, job: _Job, *, live: bool) -> None:
        queued = self._jobs.setdefault(job.key, job)
        if queued is job:
            self.queued_bytes += job.size
        elif not live or (queued.queued_live and not queued.steps):
            return
        elif queued.steps:
            queued.again = True
            return
        else:
            self._backlog.remove(queued)
        queued.queued_live = live
        (self._live if live else self._backlog).append(queued)

    def _capturing(self, found: Found, *, new: bool = False) -> _Job:
        way = capture.capture if found.claimed.form == "bytes" else itemize
        start = partial(way, self._archive, self._deriver, self._screen, found)
        return _Job(found.path, found.vendor, start, found.status.st_size, found if new else None)

    def _queue_underived(self) -> None:
        for source in map(self._archive.sources.get, self._archive.sources.underived()):
            if source.vendor in PLUGINS:
                start = partial(capture.catch_up, self._archive, self._deriver, source.id)
                job = _Job(f"source {source.id}", source.vendor, start, source.whole - source.derived)
                self._queue(job, live=False)

    def _update_notes(self, unreadable: list[Unreadable], gone: list[bytes]) -> None:
        for path, reason in unreadable:
            capture.set_aside(self._archive, self._deriver, os.fsencode(path), reason)
        for path in gone:
            capture.forget(self._archive, self._deriver, path)
        self._deriver.settle()

    def _start_over(self, attempted: list[_Job]) -> None:
        """The transaction was undone, so what its jobs did must be done again."""
        for job in dict.fromkeys(attempted):
            self._drop(job.key)
            job.steps, job.queued_live = None, False
            self._jobs[job.key] = job
            self._backlog.appendleft(job)

    def _blame(self, attempted: list[_Job], error: Exception) -> None:
        """An error that no input should cause. Find the one file behind it, and go on without that."""
        for job in attempted:
            job.suspect = True
        if len(set(attempted)) == 1:
            job = attempted[0]
            self._drop(job.key)
            with self._archive.writing():
                reason = f"kintail or its {job.vendor} plugin failed on it ({type(error).__name__})"
                self._update_notes([Unreadable(job.key, reason)], [])
            if self._on_failure:
                self._on_failure(job.key, error)

    def _drop(self, key: str) -> None:
        if job := self._jobs.pop(key, None):
            if job.steps:
                job.steps.close()
            for queue in (self._live, self._underway, self._backlog):
                if job in queue:
                    queue.remove(job)


def _find(paths: Iterable[bytes], roots: list[Root]) -> list[Found]:
    places = ((root, path) for path in sorted(map(os.fsdecode, paths)) for root in roots if root.covers(path))
    looked = (look_at(root, path.removeprefix(f"{root.path}/")) for root, path in places)
    return sorted((f for f in looked if isinstance(f, Found)), key=lambda found: found.claimed.kind == "attachment")


def _worth_retrying(state: FileState, found: Found) -> bool:
    return state.note in ("reading", "unreadable") or (state.note == "unfinished" and capture.is_idle(found.status))


def _is_gone(path: bytes, noted: bool, roots: list[Root]) -> bool:
    """For a known path that a sweep did not meet."""
    return any(root.covers(os.fsdecode(path)) for root in roots) or (noted and not os.path.lexists(path))
