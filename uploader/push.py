"""Deliver what is owed, once."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager

import anyio

from ..archive import Archive
from ..model import locks
from ..model.delivery import Destination
from ..model.errors import KintailError
from ..model.settings import Settings
from ..vendors import PLUGINS
from .scheduler import Progress, open_scheduler

_LONGEST_WAIT = 4.0
_HANDOVER = 5.0  # Seconds in which a daemon gives up the upload lock.


def push(
    archive: Archive,
    destination: Destination,
    settings: Settings,
    timeout: float,
    close: bool = False,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Progress:
    """The tally has an error unless all that can be sent was acknowledged."""
    if archive.sources.rebuilding(PLUGINS) and not locks.is_held(locks.CATCH_UP):
        raise KintailError("the archive is half way through a rebuild; run `kintail import` to finish it")

    request_timeout = min(max(timeout / 3, 2.0), 10.0)  # So that a request that stalls can still be tried again.

    async def deliver() -> Progress:
        async with open_scheduler(
            archive, destination, settings, _LONGEST_WAIT, request_timeout, close, helped=True
        ) as scheduler:
            progress = scheduler.progress

            def stopping() -> bool:
                on_progress(progress)
                return scheduler.finished or (
                    not progress.redacting and time.monotonic() - progress.progressed_at > timeout
                )

            await scheduler.run(stopping)
        if not scheduler.finished and progress.error is None:
            changed = archive.destinations.connected() != destination
            stalled = f"no progress with {destination.url} for {timeout:g} s; try again, or raise --timeout"
            progress.error = "uploading was paused or reconnected meanwhile" if changed else stalled
        return progress

    with _turn(locks.PUSH, archive, destination, timeout), _turn(locks.UPLOAD, archive, destination, timeout):
        return anyio.run(deliver)


@contextmanager
def _turn(lock: str, archive: Archive, destination: Destination, timeout: float) -> Generator[None]:
    """Wait for the lock for as long as whoever holds it gets somewhere."""
    seen, since = None, time.monotonic()
    while True:
        with locks.attempt(lock) as taken:
            if taken:
                yield
                return
        if (latest := archive.deliveries.summary(destination.id).acknowledged_at) != seen:
            seen, since = latest, time.monotonic()
        if time.monotonic() - since > max(timeout, _HANDOVER):
            raise KintailError("another kintail process is uploading, and making no progress; see `kintail status`")
        time.sleep(0.05)
