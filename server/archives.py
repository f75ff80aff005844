"""Connections to the archive, lent to requests. The work runs in threads, since the archive blocks."""

from collections import defaultdict
from collections.abc import Callable
from queue import Empty, LifoQueue
from typing import TypeVar

import anyio
import anyio.to_thread

from ..archive import Archive, postgres_url
from ..archive.viewers import Role

T = TypeVar("T")


class Archives:
    def __init__(self, most: int) -> None:
        self._idle: LifoQueue[Archive] = LifoQueue()
        self._limiter = anyio.CapacityLimiter(most)
        self._turns: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    async def run(self, work: Callable[[Archive], T]) -> T:
        return await anyio.to_thread.run_sync(self._lend, work, limiter=self._limiter)

    async def write(self, owner: str, work: Callable[[Archive], T]) -> T:
        """Writers that would only wait for each other queue here, in order, and hold no connection meanwhile."""
        async with self._turns[owner if postgres_url() else ""]:
            return await self.run(work)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().__exit__()

    def _lend(self, work: Callable[[Archive], T]) -> T:
        try:
            archive = self._idle.get_nowait()
        except Empty:
            archive = Archive(Role.NOBODY)
        try:
            return work(archive)
        finally:
            self._idle.put(archive)
