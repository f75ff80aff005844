"""The capturing half of the daemon. It has a thread and a connection of its own."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from ..archive import Archive
from ..archive.database import let_others_write
from ..discovery import roots
from ..discovery.files import Found, Root, look_at
from ..importer.capture import is_idle
from ..importer.importer import Importer
from ..model.errors import ArchiveError, NewerArchiveError
from .events import Events, Hint
from .log import log, origin
from .settings import LiveSettings
from .supervisor import supervisor

_POLL = 1.0  # Seconds between looks at the files written in the last hour. macOS has no events for an open file.
_SWEEP = 10.0  # Seconds between sweeps, at least.
_SWEEP_SHARE = 0.002  # Of one core, at most, until sweeps are a minute apart.
_BATCH = 2 << 20  # Bytes of backlog in one transaction: about as long as a live line should wait.
_RETRY = 5.0


class Tailing:
    def __init__(self, settings: LiveSettings, catching_up: ExitStack, on_archived: Callable[[], None]) -> None:
        """`catching_up` is closed once the first sweep's files are all archived."""
        self._settings = settings
        self._catching_up: ExitStack | None = catching_up
        self._on_archived = on_archived
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._roots: list[Root] = []
        self._recent: dict[Hint, str] = {}
        """Each recently written file, with its signature when it was last queued."""
        self._poll_at = self._sweep_at = 0.0

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def run(self) -> None:
        with (
            Archive() as archive,
            closing(Importer(archive, _log_failure)) as importer,
            closing(Events(self._woken)) as events,
        ):
            while not self._stopped.is_set():
                supervisor.progressed("capture")
                self._woken.clear()
                try:
                    self._gather(importer, events)
                    self._work(importer)
                except NewerArchiveError:
                    raise
                except ArchiveError as error:
                    log.error("cannot archive; will retry", reason=str(error))
                    self._stopped.wait(_RETRY)

    def _gather(self, importer: Importer, events: Events) -> None:
        hints, lost = events.take()
        if time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + _POLL
            self._roots = roots.configured(self._settings.latest())
            lost |= events.watch(self._roots)
            hints += [*self._recent, *((root, name) for root in self._roots for name in root.single_files)]
        if lost or time.monotonic() >= self._sweep_at:
            self._sweep(importer)
        changed = [found for hint in hints if (found := self._changed(hint))]
        for found in sorted(changed, key=lambda found: found.claimed.kind != "sidecar"):
            importer.hint(found)

    def _changed(self, hint: Hint) -> Found | None:
        found = look_at(*hint)
        if not isinstance(found, Found):
            self._recent.pop(hint, None)
            return None
        before, self._recent[hint] = self._recent.get(hint), found.signature
        if before != self._recent[hint]:
            return found
        if is_idle(found.status) and not hint[0].is_single_file(hint[1]):
            del self._recent[hint]
        return None

    def _sweep(self, importer: Importer) -> None:
        self._sweep_at, began = 0.0, time.thread_time()
        for found in importer.sweep(self._roots):
            self._recent[found.place] = found.signature
        self._sweep_at = time.monotonic() + min(max(_SWEEP, (time.thread_time() - began) / _SWEEP_SHARE), 60.0)

    def _work(self, importer: Importer) -> None:
        if importer.busy:
            importer.work(_BATCH)
        if self._catching_up and not importer.has_backlog:
            self._catching_up.close()
            self._catching_up = None
            log.info("caught up", lines=importer.lines)
        self._on_archived()
        if importer.busy:
            let_others_write()
        else:
            self._woken.wait(self._poll_at - time.monotonic())


def _log_failure(path: str, error: Exception) -> None:
    log.error("file set aside", path=path, error=origin(error))
