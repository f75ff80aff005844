"""The daemon's upload loop. It follows `connect`, `pause` and the settings, and gives way to `push`."""

from collections.abc import Callable

import anyio

from ..archive import Archive
from ..model.delivery import Destination
from ..model.errors import ArchiveError, KintailError, UnusableArchiveError, first_leaf
from ..model.settings import Settings
from ..model.system import locks
from ..model.system.log import log, origin
from .clock_jumps import ClockJumps
from .health import health
from .settings import LiveSettings

_TICK = 2.0  # Seconds between looks at what other processes have done, such as `connect`. An idle daemon pays for each.
_LONGEST_WAIT = 180.0
_TIMEOUT = 10.0
_RETRY = 10.0


class UploadLoop:
    """Runs a scheduler for as long as a destination is connected and no other process uploads."""

    def __init__(self, archive: Archive, settings: LiveSettings, push: locks.Probe) -> None:
        self.wake: Callable[[], None] = lambda: None
        self._archive = archive
        self._settings = settings
        self._push = push
        self._stopped = anyio.Event()
        self._unrecorded: str | None = None
        """Why the archive last failed to take a write."""

    def stop(self) -> None:
        self._stopped.set()
        self.wake()

    async def run(self) -> None:
        while not self._stopped.is_set():
            health.progressed("upload")
            pause = _TICK
            try:
                await self._deliver_if_possible()
                health.recovered("upload")
            except Exception as raised:  # Capturing matters more than uploading, and must go on.
                error = first_leaf(raised)
                if isinstance(error, UnusableArchiveError):
                    raise
                known = isinstance(error, KintailError | OSError)
                reason = str(error) if known else f"kintail failed ({origin(error)}); please report that"
                self._unrecorded = reason if isinstance(error, ArchiveError) else None
                if health.failed("upload", reason):
                    log.error("cannot upload; will retry", reason=reason)
                pause = _RETRY
            with anyio.move_on_after(pause):
                await self._stopped.wait()

    async def _deliver_if_possible(self) -> None:
        if self._archive.destinations.blocked_by:
            self._archive.apply_choices()
        destination, settings = self._archive.destinations.connected(), self._settings.valid()
        if destination and settings and not destination.paused and not self._push.is_held():
            with locks.attempt(locks.UPLOAD) as taken:
                if taken:
                    await self._deliver(destination, settings)

    async def _deliver(self, destination: Destination, settings: Settings) -> None:
        # A daemon that is never connected does not pay for the HTTP client and the patterns.
        from ..uploader.scheduler import open_scheduler

        if self._unrecorded:  # No request goes until its answer can be recorded, or each retry would repeat it.
            with self._archive.writing():
                self._archive.destinations.set_error(destination.id, self._unrecorded)
            self._unrecorded = None
        jumps = ClockJumps()

        def stopping() -> bool:
            health.progressed("upload")  # The scheduler asks in every round, and before every request.
            if jumps.happened():  # Start afresh: the waits, the connections and what is known of the server are stale.
                return True
            return self._stopped.is_set() or self._settings.valid() != settings or self._push.is_held()

        async with open_scheduler(self._archive, destination, settings, _LONGEST_WAIT, _TIMEOUT) as scheduler:
            log.info("uploading", url=destination.url)
            health.recovered("upload")
            scheduler.on_error = _log_error
            self.wake = scheduler.wake
            await scheduler.run(stopping, _TICK)
            log.info("not uploading", lines=scheduler.progress.lines)


def _log_error(error: str | None) -> None:
    if error:
        health.failed("upload", error, lasting=False)  # The archive says whether it lasts, as `push` may end it.
        log.warning("upload failing; will retry", reason=error)
    else:
        log.info("upload recovered")
