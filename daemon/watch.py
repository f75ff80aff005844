"""Run the daemon until it is told to stop."""

import asyncio
import os
import signal
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

import anyio
import anyio.to_thread

from ..archive import Archive
from ..model import locks
from ..model.errors import KintailError, first_leaf
from .delivering import Delivering
from .log import configure, log, origin
from .settings import LiveSettings
from .tailing import Tailing


def watch(json_log: bool) -> None:
    configure(json_log)
    settings = LiveSettings()
    with _only_daemon(), Archive(durable=False) as archive, ExitStack() as catching_up:
        catching_up.enter_context(locks.catching_up())
        try:
            anyio.run(_run, archive, settings, catching_up)
        except Exception as raised:
            error = first_leaf(raised)
            reason = str(error) if isinstance(error, KintailError) else f"the daemon failed ({origin(error)})"
            raise KintailError(reason) from None
    log.info("stopped")


async def _run(archive: Archive, settings: LiveSettings, catching_up: ExitStack) -> None:
    loop = asyncio.get_running_loop()
    delivering = Delivering(archive, settings)

    def on_archived() -> None:
        loop.call_soon_threadsafe(lambda: delivering.wake())  # Unlike anyio's way in, this does not wait for the loop.

    tailing = Tailing(settings, catching_up, on_archived)
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with anyio.create_task_group() as tasks:
            log.info("watching", pid=os.getpid(), archive=str(archive.database.path))
            tasks.start_soon(anyio.to_thread.run_sync, tailing.run)
            tasks.start_soon(delivering.run)
            try:
                await anext(signals)
            finally:
                tailing.stop()
                delivering.stop()


@contextmanager
def _only_daemon() -> Generator[None]:
    for _ in range(10):  # `status` holds the lock for an instant, to see whether it is free.
        with locks.attempt(locks.DAEMON) as taken:
            if taken:
                yield
                return
        time.sleep(0.02)
    raise KintailError("another `kintail watch` is already running on this archive; one is enough for all sessions")
