"""Work through the queue of files in transactions, each of which is whole or undone."""

import os
import time
from collections.abc import Callable, Container, Iterable
from contextlib import closing
from functools import partial

from ..archive import Archive
from ..archive.database import let_others_write
from ..archive.raw.chunks import DamagedChunkError
from ..discovery.files import Found, Root, Unreadable, look_at, walk
from ..model import clock
from ..model.errors import KintailError
from ..model.session import LOCAL
from ..model.settings import Settings
from ..model.system import locks
from ..model.system.workers import Workers
from ..vendors import PLUGINS
from .capture import file
from .capture.database import capture_items
from .capture.filter import CaptureFilter
from .crashes.notes import noting
from .crashes.quarantine import REASON, Quarantine
from .crashes.trials import FatalWorkError
from .derive.deriver import Deriver
from .derive.rebuild import adopt_plugins
from .maintenance import forget
from .queue import Job, Jobs, Steps
from .sweep import Walk, released, sweep

_STEP_COST = 16 << 10  # Opening a file and saving its rows costs about as much as this many bytes.
_BATCH = 16 << 20  # Bytes of work that are held in memory before they are written.
_BATCH_BESIDE_DAEMON = 4 << 20  # A live line waits for one to be archived, and for another to be recorded as sent.
# A commit rewrites pages all over the indexes of hashes, so the larger the archive, the rarer commits must be.
_SHORTEST_TRANSACTION, _LONGEST_TRANSACTION = 48 << 20, 384 << 20
_WORTH_WORKERS = 16 << 20  # Bytes of backlog. Less is done before they have started.


class Importer:
    def __init__(
        self,
        archive: Archive,
        on_failure: Callable[[str, Exception], None] | None = None,
        settings: Callable[[], Settings] | None = None,
        on_look: Callable[[str, bool, float | None], None] | None = None,
    ) -> None:
        """Without `settings`, the settings file is read once.

        `on_look` gets a file's path, whether the look was `recent_only`, and its CPU time if it found no lines.
        """
        self._on_look = on_look
        self._done_bytes = 0
        self._archive = archive
        self._deriver = Deriver(archive)
        self._filter = CaptureFilter(archive, settings)
        self._roots: list[Root] = []
        self._on_failure = on_failure
        self._jobs = Jobs()
        self._settings = settings
        self._quarantine = Quarantine(lambda job: self._set_aside(job, REASON, FatalWorkError()))
        self._workers: Workers | None = None
        self._others: dict[str, Importer] = {}
        """For the other owners whose sources must be derived again. A transaction writes for only one."""

    @property
    def busy(self) -> bool:
        return bool(self._jobs or self._others or self._quarantine)

    @property
    def has_backlog(self) -> bool:
        return bool(self._jobs.backlog or self._jobs.underway or self._quarantine)

    @property
    def lines(self) -> int:
        """How many transcript lines it has interpreted."""
        return self._deriver.lines

    def sweep(
        self,
        roots: Iterable[Root],
        *,
        only_recent: bool = False,
        walk: Walk = walk,
        postponed: Container[str] = (),
        settled: bool = False,
    ) -> None:
        """Queue all that is new or changed under the roots, but for the `postponed` paths.

        If the archive is known to be `settled`, the plugins are not all loaded and compared until there is work.
        """
        self._roots = list(roots)
        self._review(settled=settled)
        self._quarantine.refresh(self._archive, retry=not only_recent)
        found = sweep(self._archive, self._roots, walk, only_recent=only_recent, filtered=self._filter.is_active)
        if found.unreadable or found.gone:
            self._update_notes(found.unreadable, found.gone)
        for job in found.due:
            if job.key not in postponed:
                self._jobs.add(job)
        self._queue_underived()
        for owner in self._archive.plugins.others_behind() if self._archive.owner == LOCAL else ():
            self._others.setdefault(owner, Importer(self._archive, self._on_failure))

    def hint(self, found: Found, *, recent_only: bool = False) -> None:
        """The file has just changed. It goes ahead of any backlog.

        With `recent_only`, only a database's newest sessions are read now, and the next look reads the rest.
        """
        self._jobs.add(Job.of(found, recent_only=recent_only), live=True)

    def work(self, budget: int, another: Callable[[], bool] = lambda: False) -> None:
        """In one transaction, do about `budget` bytes of work, and as much again while `another` says so."""
        if self._others and not self._jobs:
            self._work_for_another(budget)
            return
        if self._quarantine and not self._jobs:
            settings = self._settings() if self._settings else None
            self._deriver.lines += self._quarantine.try_next(partial(Importer._in_trial, self._archive.owner, settings))
            return
        if self._jobs.queued_bytes - self._done_bytes >= _WORTH_WORKERS:
            self._workers = self._workers or Workers(spare_cores=1)
        attempted: dict[Job, None] = {}
        try:
            with self._archive.writing():
                self._prepare()
                while self._run(budget, attempted) and self._jobs and another():
                    pass
        except BaseException as error:
            self._deriver.discard()
            self._jobs.start_over(attempted)
            of_the_archive = isinstance(error, KintailError) and not isinstance(error, DamagedChunkError)
            if of_the_archive or not isinstance(error, Exception) or not attempted:
                raise
            self._blame(list(attempted), error)
        if self._filter.needs_review and not self._jobs:
            for job in released(self._review(), self._roots):
                self._jobs.add(job)
        if not self._jobs:
            self._stop_workers()

    def finish(self, on_progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        """Work until the queue is empty."""
        commit_at = 0

        def another() -> bool:
            on_progress(self._done_bytes, self._jobs.queued_bytes)
            return self._deriver.work < commit_at and not locks.is_held(locks.DAEMON)

        while self.busy:
            self._archive.database.fit_cache()
            length = min(max(self._archive.database.size(), _SHORTEST_TRANSACTION), _LONGEST_TRANSACTION)
            commit_at = self._deriver.work + length
            self.work(_BATCH if another() else _BATCH_BESIDE_DAEMON, another)
            let_others_write()

    def close(self) -> None:
        for importer in self._others.values():
            importer.close()
        self._jobs.close()
        self._stop_workers()

    @classmethod
    def _in_trial(cls, owner: str, settings: Settings | None, jobs: list[Job]) -> int:
        """Do the jobs in a trial's process, and return how many lines were interpreted."""
        with (
            Archive() as archive,
            archive.acting_for(owner),
            closing(cls(archive, settings=settings and (lambda: settings))) as importer,
        ):
            for job in jobs:
                importer._jobs.add(job)
            importer.finish()
            return importer.lines

    def _stop_workers(self) -> None:
        if self._workers:
            self._workers.close()
        self._workers, self._done_bytes = None, self._jobs.queued_bytes

    def _prepare(self, *, settled: bool = False) -> None:
        """Take in the settings, erasures and plugins, which anyone may have changed since the last transaction."""
        if self._filter.refresh():  # What a job has learnt of its source may no longer hold.
            self._jobs.start_over(self._jobs.underway)
        if not settled and adopt_plugins(self._archive, self._deriver):
            self._queue_underived()

    def _review(self, *, settled: bool = False) -> set[bytes]:
        """Decide again what stays out of the archive. Returns the paths that were left out, and no longer are."""
        with self._archive.writing():
            self._prepare(settled=settled)
            paths = self._filter.review()
            if late := self._archive.tombstones.awaiting_erasure():
                forget.erase(self._archive, forget.plan(self._archive, late))
        if late:
            forget.scrub(self._archive)
        return paths

    def _work_for_another(self, budget: int) -> None:
        owner, importer = next(iter(self._others.items()))
        with self._archive.acting_for(owner):
            if not importer.busy:
                importer.sweep([])
            importer.work(budget)
        if not importer.busy:
            del self._others[owner]

    def _run(self, budget: int, attempted: dict[Job, None]) -> bool:
        """Work on one batch. Returns whether the transaction may take more."""
        enough, may_go_on = self._deriver.work + budget, True
        with noting() as note:
            for queue in self._jobs.turns(lambda: self._deriver.work < enough, lambda: self._deriver.wants_new_work):
                if not queue[0].steps and self._quarantine.takes(queue[0]):
                    self._jobs.finished(queue.popleft())
                    continue
                may_go_on = not queue[0].suspect
                if may_go_on or not attempted:
                    attempted[job := queue.popleft()] = None
                    note(job.key)
                    self._step(job)
                if not may_go_on:
                    break
            self._deriver.apply()
        return may_go_on

    def _step(self, job: Job) -> None:
        job.steps = job.steps or self._steps(job)
        # A worker helps only if there is other work to do meanwhile.
        self._deriver.workers = self._workers if self.has_backlog and not (job.live or job.suspect) else None
        self._deriver.work += _STEP_COST
        before, lines, began = self._deriver.work, self.lines, time.thread_time()
        finished = next(job.steps, self) is self
        if self._on_look:
            self._on_look(job.key, job.recent_only, time.thread_time() - began if self.lines == lines else None)
        progress = job.size if finished else min(job.size, self._deriver.work - before)
        job.size -= progress
        self._done_bytes += progress
        if finished:
            job.steps = None
            self._jobs.finished(job)
        else:
            self._jobs.go_on_later(job)

    def _steps(self, job: Job) -> Steps:
        archive, deriver, capture_filter, path = self._archive, self._deriver, self._filter, os.fsencode(job.key)
        if isinstance(job.subject, int):
            yield from deriver.catch_up(job.subject)
            return
        found = look_at(*job.subject.place_of(job.key))
        try:
            if found is None:
                file.file_removed(archive, deriver, path)
            elif isinstance(found, Unreadable):
                file.set_aside(archive, deriver, path, found.reason)
            elif not capture_filter.admits_vendor(found):
                file.leave_out(archive, deriver, found)
            elif found.claimed.form == "bytes":
                yield from file.capture(archive, deriver, capture_filter, found)
            else:
                yield from capture_items(archive, deriver, capture_filter, found, recent_only=job.recent_only)
        except FileNotFoundError:
            file.file_removed(archive, deriver, path)
        except OSError as error:
            file.set_aside(archive, deriver, path, error.strerror or type(error).__name__)

    def _queue_underived(self) -> None:
        """Queue the sources that await deriving. The last hour's go first, since a live child waits for its root."""
        sources = list(map(self._archive.sources.get, self._archive.sources.underived()))
        recent = {s.session for s in sources if s.session and s.modified_at > clock.now() - clock.HOUR}
        for source in sorted(sources, key=lambda source: source.session not in recent):
            if source.vendor in PLUGINS:
                self._jobs.add(Job(f"source {source.id}", source.vendor, source.id, source.whole - source.derived))

    def _update_notes(self, unreadable: list[Unreadable], gone: list[bytes]) -> None:
        with self._archive.writing():
            for path, reason in unreadable:
                file.set_aside(self._archive, self._deriver, os.fsencode(path), reason)
            for path in gone:
                file.file_removed(self._archive, self._deriver, path)
            self._deriver.apply()

    def _blame(self, attempted: list[Job], error: Exception) -> None:
        """Find the one file behind an error that no input should cause, and go on without it."""
        for job in attempted:
            job.suspect = True
        if len(attempted) == 1:
            job = attempted[0]
            self._jobs.drop([job.key])
            self._set_aside(job, f"kintail or its {job.vendor} plugin failed on it ({type(error).__name__})", error)

    def _set_aside(self, job: Job, reason: str, error: Exception) -> None:
        self._update_notes([Unreadable(job.key, reason)], [])
        if self._on_failure:
            self._on_failure(job.key, error)
