"""The daemon's capture loop, which has a thread and a connection of its own."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from ..archive import Archive
from ..archive.database import let_others_write
from ..discovery.files import Found, Root, Unreadable, look_at
from ..importer.importer import Importer
from ..importer.observe.watcher import ProcessWatcher
from ..model import clock
from ..model.errors import ArchiveError, UnusableArchiveError
from ..model.system import locks, memory
from ..model.system.log import log, origin
from .changes import ChangeScanner
from .clock_jumps import ClockJumps
from .events import FileEvents, Hint
from .health import health
from .live_roots import LiveRoots
from .pacing import DatabasePacer
from .settings import LiveSettings

_POLL = 1.0  # Seconds between looks at the files written in the last hour. macOS has no events for an open file.
_POLLED_BESIDE_EVENTS = 8  # While events work, only the newest are polled, since an hour can bring thousands.
_SWEEP = 10.0  # Seconds between sweeps, at least.
_LONGEST_SWEEP = 600.0
_SWEEP_SHARE = 0.0002  # Of one core, at most, until sweeps are that far apart.
_WAKING = 5.0  # Seconds from a sleep to the next sweep, which would take a line left half written for abandoned.
_DISTRUST = 3600.0  # Seconds for which one change without an event keeps the scanner at its fast rate.
_UNHEARD = "some changes bring no file events, as on a network disk, behind a symlink or at the inotify watch limit"
_BATCH = 2 << 20  # Bytes of backlog in one transaction: about as long as a live line should wait.
_MERGE_EVERY = 8  # Batches. Each adds a segment to the search index, and a merge takes 16.
_RETRY = 5.0
_LOOK_SHARE = 0.01  # Of one core, at most, for looks at the agents' processes, until they are that far apart.
_LONGEST_LOOK = 4.0
# After live lines, the uploader gets the archive's lock and the interpreter, and the next lines gather into one commit.
_REST_SHARE = 3
_LONGEST_REST = 0.06


class CaptureLoop:
    """Gathers changed files from events, polls and sweeps, and has the importer archive them."""

    def __init__(self, settings: LiveSettings, catching_up: ExitStack, on_archived: Callable[[], None]) -> None:
        """`catching_up` is closed once the first sweep's files are all archived."""
        self._settings = settings
        self._catching_up: ExitStack | None = catching_up
        self._backlog: ExitStack | None = None
        """Holds the catch-up lock while the files of any sweep are being archived."""
        self._on_archived = on_archived
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._roots = LiveRoots()
        self._recent: dict[Hint, str] = {}
        """Each recently written file, with its signature when it was last queued. The newest come last."""
        self._scanner = ChangeScanner()
        self._unannounced: set[Hint] = set()
        """The changes that the scanner has just found. Their file events may still be on the way."""
        self._pacer = DatabasePacer()
        self._needs_merge = True
        """The search index may have segments to merge."""
        self._batches = itertools.count()
        self._needs_trim = False
        """A sweep, or the work that it found, has left memory to give back."""
        self._polling: str | None = None
        self._jumps = ClockJumps()
        self._gathered_ns = time.time_ns()
        """When changes were last gathered, or else when the daemon started."""
        self._poll_at = self._look_at = self._sweep_at = self._awake_at = self._distrust_until = 0.0

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def run(self) -> None:
        with (
            Archive() as archive,
            closing(Importer(archive, _log_failure, self._settings.latest, self._pacer.looked)) as importer,
            closing(FileEvents(self._woken)) as events,
        ):
            processes = ProcessWatcher(archive)
            while not self._stopped.is_set():
                health.progressed("capture")
                self._woken.clear()
                try:
                    archive.database.check_in_place()
                    self._gather(importer, events)
                    self._work(archive, importer, processes)
                except UnusableArchiveError:
                    raise
                except ArchiveError as error:
                    if health.failed("capture", str(error)):
                        log.error("cannot archive; will retry", reason=str(error))
                    self._stopped.wait(_RETRY)

    def _gather(self, importer: Importer, events: FileEvents) -> None:
        hints, lost = events.take()
        if lost:
            log.info("file events were lost; sweeping")
        self._unannounced.difference_update(hints)
        if polls := time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + _POLL
            lost |= self._roots.refresh(self._settings.latest())
            lost |= events.watch(self._roots.watched)
            hints += [*self._recent, *((root, name) for root in self._roots.present for name in root.single_files)]
        if self._jumps.happened():
            self._jumps, self._awake_at, lost = ClockJumps(), time.monotonic() + _WAKING, True
        if lost or self._scanner.wants_sweep:
            self._sweep_at = 0.0
        if time.monotonic() >= max(self._sweep_at, self._awake_at):
            self._sweep(importer)
        changed = [found for hint in dict.fromkeys(hints) if (found := self._changed(hint))]
        if polls:
            changed += self._scan(events)
        for found in sorted(changed, key=lambda found: found.claimed.kind != "sidecar"):
            if found.claimed.form == "database":
                self._pacer.changed(found)
            else:
                importer.hint(found)
        for place, recent_only in self._pacer.due():
            if isinstance(found := look_at(*place), Found):
                importer.hint(found, recent_only=recent_only)
        self._gathered_ns = time.time_ns()

    def _changed(self, hint: Hint) -> Found | None:
        found = look_at(*hint)
        if not isinstance(found, Found):
            self._recent.pop(hint, None)
            return None
        self._scanner.saw(found)
        if self._recent.get(hint) != found.signature:
            self._note_recent(found)
            return found
        if not _is_recent(found) and not hint[0].is_single_file(hint[1]):
            del self._recent[hint]
        return None

    def _note_recent(self, found: Found) -> None:
        self._recent.pop(found.place, None)
        self._recent[found.place] = found.signature

    def _scan(self, events: FileEvents) -> list[Found]:
        if self._unannounced:
            self._distrust_until = time.monotonic() + _DISTRUST
        missed = events.reports_open_files and time.monotonic() < self._distrust_until
        if (polling := events.failure or (_UNHEARD if missed else None)) != self._polling:
            self._polling = polling
            health.polling(polling)
            if polling:
                log.warning("file events are not enough; polling instead", reason=polling)
        fast = bool(polling) or not events.reports_open_files
        if not fast:
            for hint in list(self._recent)[:-_POLLED_BESIDE_EVENTS]:
                if not hint[0].is_single_file(hint[1]):
                    del self._recent[hint]
        changed = self._scanner.changes(fast)
        watched = (f.place for f in changed if f.claimed.form == "bytes" and f.root in self._roots.watched)
        self._unannounced = {place for place in watched if place not in self._recent}
        self._recent.update((found.place, found.signature) for found in changed)
        return changed

    def _sweep(self, importer: Importer) -> None:
        began = time.thread_time()
        self._scanner.reset()
        self._unannounced.clear()
        recent: list[Found] = []

        def walk(root: Root) -> Iterator[Found | Unreadable]:
            for found in self._scanner.walk(root):
                if isinstance(found, Found) and _is_recent(found):
                    recent.append(found)
                yield found

        importer.sweep(self._roots.all, walk=walk, postponed=self._pacer.owed)
        for found in sorted(recent, key=lambda found: found.status.st_mtime_ns):
            self._note_recent(found)
            if found.status.st_mtime_ns >= self._gathered_ns and found.claimed.form == "bytes":
                importer.hint(found)  # It is live, and its event will now look like old news.
        self._needs_merge = self._needs_trim = True  # Another process may have imported.
        pause = (time.thread_time() - began) / _SWEEP_SHARE
        self._sweep_at = time.monotonic() + min(max(_SWEEP, pause), _LONGEST_SWEEP)

    def _work(self, archive: Archive, importer: Importer, processes: ProcessWatcher) -> None:
        if importer.has_backlog:
            self._begin_backlog()
        if importer.busy:
            began = time.monotonic()
            importer.work(_BATCH)
            processes.look_at_new(self._roots.all)
            self._on_archived()
            self._needs_merge |= next(self._batches) % _MERGE_EVERY == 0 or self._backlog is not None
            if not importer.busy:
                self._stopped.wait(min(_REST_SHARE * (time.monotonic() - began), _LONGEST_REST))
        processes.is_needed |= self._needs_trim  # After a sweep: another process may have imported.
        if processes.is_needed and time.monotonic() >= self._look_at:
            self._look(processes, caught_up=not importer.busy)
        if self._backlog and not importer.has_backlog:
            self._end_backlog(self._backlog)
        if self._needs_merge and not importer.has_backlog:
            self._needs_merge = archive.database.tidy_index()
        if health.recovered("capture"):
            log.info("archiving again")
        if self._catching_up and self._sweep_at and not importer.has_backlog:
            self._catching_up.close()
            self._catching_up = None
            locks.set_behind(False)
            health.caught_up()
            log.info("caught up", lines=importer.lines)
            self._on_archived()
        if importer.busy or self._needs_merge:
            let_others_write()
            return
        if self._needs_trim:
            self._needs_trim = False
            archive.database.release_memory()
            memory.release()
        self._woken.wait(self._poll_at - time.monotonic())

    def _look(self, processes: ProcessWatcher, caught_up: bool) -> None:
        began = time.thread_time()
        if processes.look(self._roots.all, caught_up=caught_up):
            self._on_archived()
        pause = min((time.thread_time() - began) / _LOOK_SHARE, _LONGEST_LOOK)
        self._look_at = max(self._poll_at, time.monotonic() + max(pause, _POLL / 2))

    def _begin_backlog(self) -> None:
        """A sweep's files come in any order, so uploads must know that a session's parent may still be on its way."""
        if self._backlog is None:
            self._backlog = ExitStack()
            self._backlog.enter_context(locks.catching_up())
            locks.set_behind(True)

    def _end_backlog(self, backlog: ExitStack) -> None:
        locks.set_behind(False)
        backlog.close()
        self._backlog = None
        self._on_archived()


def _is_recent(found: Found) -> bool:
    """Whether the file was written in the last hour. A time far ahead, from a clock since set back, is not recent."""
    return abs(clock.now() - clock.modified_at(found.status)) < clock.HOUR


def _log_failure(path: str, error: Exception) -> None:
    log.error("file set aside", path=path, error=origin(error))
