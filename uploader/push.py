"""Deliver what is owed, once."""

import time
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager

import anyio

from ..archive import Archive
from ..model.delivery import Destination
from ..model.errors import KintailError
from ..model.settings import Settings
from ..model.system import locks
from ..model.system.workers import Workers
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
    """Upload until all is acknowledged, or `timeout` seconds pass without progress. The result then has an error."""
    if destination.scope.has_limits and locks.was_left_behind():
        raise KintailError("an import was cut short, and its rest may keep sessions home; run `kintail import` first")
    request_timeout = min(max(timeout / 3, 2.0), 10.0)  # So that a request that stalls can still be tried again.

    async def deliver(workers: Workers) -> Progress:
        opening = open_scheduler(archive, destination, settings, _LONGEST_WAIT, request_timeout, close, workers)
        async with opening as scheduler:
            progress = scheduler.progress

            def stopping() -> bool:
                on_progress(progress)
                timed_out = not progress.redacting and time.monotonic() - progress.progressed_at > timeout
                return scheduler.finished or timed_out

            await scheduler.run(stopping)
        if not scheduler.finished and progress.error is None:
            changed = archive.destinations.connected() != destination
            silent = f"no progress with {destination.url} for {timeout:g} s; try again, or raise --timeout"
            progress.error = "uploading was paused or reconnected meanwhile" if changed else silent
        if scheduler.is_stalled and progress.error is None:
            progress.error = "some sessions wait for a rebuild that is half done; run `kintail import` to finish it"
        return progress

    with (
        _wait_for(locks.PUSH, archive, destination, timeout),
        _wait_for(locks.UPLOAD, archive, destination, timeout),
        closing(Workers()) as workers,
    ):
        return anyio.run(deliver, workers)


@contextmanager
def _wait_for(lock: str, archive: Archive, destination: Destination, timeout: float) -> Generator[None]:
    """Take the lock, waiting for as long as its holder makes progress."""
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
