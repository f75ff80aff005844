"""Run the daemon until it is told to stop."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import anyio
import anyio.to_thread

from ..archive import Archive
from ..model.errors import KintailError, first_leaf
from ..model.system import locks, memory
from ..model.system.log import configure, log, origin
from . import proxies
from .capture import CaptureLoop
from .health import health
from .sd_notify import notifier
from .settings import LiveSettings
from .standby import start_when_possible
from .upload import UploadLoop


def watch(json_log: bool, log_file: Path | None = None, as_service: bool = False) -> None:
    configure(json_log, log_file)
    threading.excepthook = _thread_failed
    memory.economize()
    try:
        if as_service:
            _restore_proxies()
        settings, archive, held = start_when_possible(_start) if as_service else _start()
        with held, ExitStack() as catching_up, closing(locks.Probe(locks.PUSH)) as push:
            catching_up.enter_context(locks.catching_up())
            anyio.run(_run, archive, settings, catching_up, push)
    except Exception as raised:
        reason = _reason(raised)
        if log_file:  # Standard error may lead nowhere.
            log.error("stopped", reason=reason)
        raise KintailError(reason) from None
    log.info("stopped")


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    """Log the end of one of watchdog's threads, which are the only ones that can end this way."""
    log.error("file events have stopped; polling instead", error=failure.exc_value and origin(failure.exc_value))


def _reason(raised: Exception) -> str:
    error = first_leaf(raised)
    return str(error) if isinstance(error, KintailError | OSError) else f"the daemon failed ({origin(error)})"


def _restore_proxies() -> None:
    try:
        proxies.restore()
    except KintailError as error:  # Capturing needs no proxy.
        log.error("going on without the recorded proxies", reason=str(error))


def _start() -> tuple[LiveSettings, Archive, ExitStack]:
    """Load the settings, take the daemon's lock and open the archive. Closing the stack releases the last two."""
    settings = LiveSettings()
    with ExitStack() as held:
        held.enter_context(_daemon_lock())
        held.enter_context(health.reporting(_reason))
        return settings, held.enter_context(Archive(durable=False)), held.pop_all()


async def _run(archive: Archive, settings: LiveSettings, catching_up: ExitStack, push: locks.Probe) -> None:
    loop = asyncio.get_running_loop()
    upload = UploadLoop(archive, settings, push)

    def on_archived() -> None:
        loop.call_soon_threadsafe(lambda: upload.wake())  # Unlike anyio's way in, this does not wait for the loop.

    capture = CaptureLoop(settings, catching_up, on_archived)
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with anyio.create_task_group() as tasks:
            log.info("watching", pid=os.getpid(), archive=str(archive.database.path))
            tasks.start_soon(anyio.to_thread.run_sync, capture.run)
            tasks.start_soon(upload.run)
            notifier.ready("watching")
            try:
                await anext(signals)
            finally:
                notifier.stopping()
                capture.stop()
                upload.stop()


@contextmanager
def _daemon_lock() -> Generator[None]:
    for _ in range(10):  # `status` holds the lock for an instant, to see whether it is free.
        with locks.attempt(locks.DAEMON) as taken:
            if taken:
                yield
                return
        time.sleep(0.02)
    raise KintailError("another `kintail watch` is already running on this archive; one is enough for all sessions")
