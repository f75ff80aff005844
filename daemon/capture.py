"""The capturing half of the daemon. It has a thread and a connection of its own."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from ..archive import Archive
from ..archive.database import let_others_write
from ..discovery import roots
from ..discovery.files import Found, Root, Unreadable, look_at
from ..importer.importer import Importer
from ..model import clock, memory
from ..model.errors import ArchiveError, UnusableArchiveError
from ..model.settings import Settings
from .changes import Lookout
from .events import Events, Hint
from .health import health
from .jumps import Jumps
from .log import log, origin
from .settings import LiveSettings

_POLL = 1.0  # Seconds between looks at the files written in the last hour. macOS has no events for an open file.
_POLLED_BESIDE_EVENTS = 8  # While events work, only the newest are polled, since an hour can bring thousands.
_ROOTS = 10.0  # Seconds for which the list of roots is kept. Making it costs more than a poll.
_SWEEP = 10.0  # Seconds between sweeps, at least.
_LONGEST_SWEEP = 600.0
_SWEEP_SHARE = 0.0002  # Of one core, at most, until sweeps are that far apart.
_WAKING = 5.0  # Seconds from a sleep to the next sweep, which would take a line left half written for abandoned.
_DISTRUST = 3600.0  # Seconds for which one change without an event keeps the lookout in a hurry.
_SILENT = "some changes bring no file events, as on a network disk, behind a symlink or at the inotify watch limit"
_BATCH = 2 << 20  # Bytes of backlog in one transaction: about as long as a live line should wait.
_RETRY = 5.0
_THOROUGH = 3.0  # Seconds from a change in a database to a look at all its sessions, and not just the busy ones.
# After live lines, the uploader gets the archive's lock and the interpreter, and the next lines gather into one commit.
_REST_SHARE = 3
_LONGEST_REST = 0.06


class Tailing:
    def __init__(self, settings: LiveSettings, catching_up: ExitStack, on_archived: Callable[[], None]) -> None:
        """`catching_up` is closed once the first sweep's files are all archived."""
        self._settings = settings
        self._catching_up: ExitStack | None = catching_up
        self._on_archived = on_archived
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._roots: list[Root] = []
        self._rooted_in: Settings | None = None
        self._recent: dict[Hint, str] = {}
        """Each recently written file, with its signature when it was last queued. The newest come last."""
        self._lookout = Lookout()
        self._unannounced: set[Hint] = set()
        """What the lookout has just found. Its event may yet be on the way."""
        self._skimmed: dict[Hint, float] = {}
        """The databases that are owed a full look, and when."""
        self._untidy = True
        """The search index may have segments to merge."""
        self._swollen = False
        """A sweep, or the work that it found, has left memory to give back."""
        self._polling: str | None = None
        self._jumps = Jumps()
        self._poll_at = self._roots_at = self._sweep_at = self._awake_at = self._distrust_until = 0.0

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def run(self) -> None:
        with (
            Archive() as archive,
            closing(Importer(archive, _log_failure, self._settings.latest)) as importer,
            closing(Events(self._woken)) as events,
        ):
            while not self._stopped.is_set():
                health.progressed("capture")
                self._woken.clear()
                try:
                    archive.database.check_in_place()
                    self._gather(importer, events)
                    self._work(archive, importer)
                except UnusableArchiveError:
                    raise
                except ArchiveError as error:
                    if health.failed("capture", str(error)):
                        log.error("cannot archive; will retry", reason=str(error))
                    self._stopped.wait(_RETRY)

    def _gather(self, importer: Importer, events: Events) -> None:
        hints, lost = events.take()
        if lost:
            log.info("file events were lost; sweeping")
        self._unannounced.difference_update(hints)
        if polls := time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + _POLL
            lost |= self._find_roots()
            lost |= events.watch(self._roots)
            hints += [*self._recent, *((root, name) for root in self._roots for name in root.single_files)]
        if self._jumps.happened():
            self._jumps, self._awake_at, lost = Jumps(), time.monotonic() + _WAKING, True
        if lost or self._lookout.wants_sweep:
            self._sweep_at = 0.0
        if time.monotonic() >= max(self._sweep_at, self._awake_at):
            self._sweep(importer)
        changed = [found for hint in hints if (found := self._changed(hint))]
        if polls:
            changed += self._look_round(events)
        for found in sorted(changed, key=lambda found: found.claimed.kind != "sidecar"):
            importer.hint(found, recent_only=True)
            if found.claimed.form == "database":
                self._skimmed.setdefault(found.place, time.monotonic() + _THOROUGH)
        for place in [place for place, due in self._skimmed.items() if due <= time.monotonic()]:
            del self._skimmed[place]
            if isinstance(found := look_at(*place), Found):
                importer.hint(found)

    def _find_roots(self) -> bool:
        """Returns whether other sessions are now to be captured, which calls for a sweep."""
        settings, before = self._settings.latest(), self._rooted_in
        if settings is not self._rooted_in or time.monotonic() >= self._roots_at:
            self._roots, self._rooted_in = roots.configured(settings), settings
            self._roots_at = time.monotonic() + _ROOTS
        return before is not None and before.exclusions != settings.exclusions

    def _changed(self, hint: Hint) -> Found | None:
        found = look_at(*hint)
        if not isinstance(found, Found):
            self._recent.pop(hint, None)
            return None
        self._lookout.saw(found)
        if self._recent.get(hint) != found.signature:
            self._note_recent(found)
            return found
        if not _is_recent(found) and not hint[0].is_single_file(hint[1]):
            del self._recent[hint]
        return None

    def _note_recent(self, found: Found) -> None:
        self._recent.pop(found.place, None)
        self._recent[found.place] = found.signature

    def _look_round(self, events: Events) -> list[Found]:
        if self._unannounced:
            self._distrust_until = time.monotonic() + _DISTRUST
        silent = events.reports_open_files and time.monotonic() < self._distrust_until
        if (polling := events.failure or (_SILENT if silent else None)) != self._polling:
            self._polling = polling
            health.polling(polling)
            if polling:
                log.warning("file events are not enough; polling instead", reason=polling)
        hurry = bool(polling) or not events.reports_open_files
        if not hurry:
            for hint in list(self._recent)[:-_POLLED_BESIDE_EVENTS]:
                if not hint[0].is_single_file(hint[1]):
                    del self._recent[hint]
        changed = self._lookout.changes(hurry)
        self._unannounced = {f.place for f in changed if f.claimed.form == "bytes" and f.place not in self._recent}
        self._recent.update((found.place, found.signature) for found in changed)
        return changed

    def _sweep(self, importer: Importer) -> None:
        began = time.thread_time()
        self._lookout.reset()
        self._unannounced.clear()
        recent: list[Found] = []

        def walk(root: Root) -> Iterator[Found | Unreadable]:
            for found in self._lookout.walk(root):
                if isinstance(found, Found) and _is_recent(found):
                    recent.append(found)
                yield found

        importer.sweep(self._roots, walk=walk)
        for found in sorted(recent, key=lambda found: found.status.st_mtime_ns):
            self._note_recent(found)
        self._untidy = self._swollen = True  # Another process may have imported.
        pause = (time.thread_time() - began) / _SWEEP_SHARE
        self._sweep_at = time.monotonic() + min(max(_SWEEP, pause), _LONGEST_SWEEP)

    def _work(self, archive: Archive, importer: Importer) -> None:
        if importer.busy:
            began = time.monotonic()
            importer.work(_BATCH)
            self._on_archived()
            self._untidy = True
            if not importer.busy:
                self._stopped.wait(min(_REST_SHARE * (time.monotonic() - began), _LONGEST_REST))
        if self._untidy and not importer.has_backlog:
            self._untidy = archive.database.tidy_index()
        if health.recovered("capture"):
            log.info("archiving again")
        if self._catching_up and self._sweep_at and not importer.has_backlog:
            self._catching_up.close()
            self._catching_up = None
            health.caught_up()
            log.info("caught up", lines=importer.lines)
            self._on_archived()
        if importer.busy or self._untidy:
            let_others_write()
            return
        if self._swollen:
            self._swollen = False
            archive.database.release_memory()
            memory.release()
        self._woken.wait(self._poll_at - time.monotonic())


def _is_recent(found: Found) -> bool:
    """A time far ahead comes from a clock that has been set back, and would keep the file here for too long."""
    return abs(clock.now() - found.status.st_mtime_ns // 1_000_000) < clock.HOUR


def _log_failure(path: str, error: Exception) -> None:
    log.error("file set aside", path=path, error=origin(error))
