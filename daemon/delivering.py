"""The uploading half of the daemon. It follows `connect`, `pause` and the settings, and gives way to `push`."""

from collections.abc import Callable

import anyio

from ..archive import Archive
from ..model import locks
from ..model.delivery import Destination
from ..model.errors import KintailError, NewerArchiveError, first_leaf
from ..model.settings import Settings
from .log import log, origin
from .settings import LiveSettings
from .supervisor import supervisor

_LOOK = 0.5  # Seconds between looks for a destination.
_LONGEST_WAIT = 180.0
_PATIENCE = 10.0
_RETRY = 10.0


class Delivering:
    def __init__(self, archive: Archive, settings: LiveSettings) -> None:
        self.wake: Callable[[], None] = lambda: None
        self._archive = archive
        self._settings = settings
        self._stopped = anyio.Event()

    def stop(self) -> None:
        self._stopped.set()
        self.wake()

    async def run(self) -> None:
        while not self._stopped.is_set():
            supervisor.progressed("upload")
            pause = _LOOK
            try:
                await self._deliver_if_possible()
            except Exception as raised:  # Capturing matters more than uploading, and must go on.
                error = first_leaf(raised)
                if isinstance(error, NewerArchiveError):
                    raise
                reason = str(error) if isinstance(error, KintailError) else origin(error)
                log.error("cannot upload; will retry", reason=reason)
                pause = _RETRY
            with anyio.move_on_after(pause):
                await self._stopped.wait()

    async def _deliver_if_possible(self) -> None:
        destination, settings = self._archive.deliveries.destination(), self._settings.valid()
        if destination and settings and not destination.paused and not locks.is_held(locks.PUSH):
            with locks.attempt(locks.UPLOAD) as taken:
                if taken:
                    await self._deliver(destination, settings)

    async def _deliver(self, destination: Destination, settings: Settings) -> None:
        # A daemon that is never connected does not pay for the HTTP client and the patterns.
        from ..uploader.dispatcher import dispatching

        def stopping() -> bool:
            supervisor.progressed("upload")  # The dispatcher asks in every round, and before every request.
            return self._stopped.is_set() or self._settings.valid() != settings or locks.is_held(locks.PUSH)

        async with dispatching(self._archive, destination, settings, _LONGEST_WAIT, _PATIENCE) as dispatcher:
            log.info("uploading", url=destination.url)
            dispatcher.on_error = _log_error
            self.wake = dispatcher.wake
            await dispatcher.run(stopping)
            log.info("not uploading", lines=dispatcher.tally.lines)


def _log_error(error: str | None) -> None:
    if error:
        log.warning("upload failing; will retry", reason=error)
    else:
        log.info("upload recovered")
