"""Connections to the archive, lent to requests. The work runs in threads, since the archive blocks."""

from collections.abc import Callable
from queue import Empty, LifoQueue
from typing import TypeVar

import anyio
import anyio.to_thread

from ..archive import Archive, postgres_url
from ..archive.viewing.viewers import Role

T = TypeVar("T")


class Archives:
    """A pool of connections, of which at most `most` work in threads at once."""

    def __init__(self, most: int) -> None:
        self._idle: LifoQueue[Archive] = LifoQueue()
        self._limiter = anyio.CapacityLimiter(most)

    async def run(self, work: Callable[[Archive], T]) -> T:
        return await anyio.to_thread.run_sync(self._lend, work, limiter=self._limiter)

    async def look_up(self, work: Callable[[Archive], T]) -> T:
        """Read a few rows by their keys. On SQLite that waits for nobody, and costs far less than a thread would."""
        if not postgres_url() and (archive := self._take_idle()):
            return self._lend(work, archive)
        return await self.run(work)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def _take_idle(self) -> Archive | None:
        try:
            return self._idle.get_nowait()
        except Empty:
            return None

    def _lend(self, work: Callable[[Archive], T], archive: Archive | None = None) -> T:
        archive = archive or self._take_idle() or Archive(Role.NOBODY)
        try:
            return work(archive)
        finally:
            self._idle.put(archive)
