"""Connections to the archive, lent to requests. The work runs in threads, since the archive blocks."""

from collections.abc import Callable
from queue import Empty, LifoQueue
from typing import TypeVar

import anyio
import anyio.to_thread

from ..archive import Archive
from ..archive.viewers import Role

T = TypeVar("T")


class Archives:
    def __init__(self, most: int) -> None:
        self._idle: LifoQueue[Archive] = LifoQueue()
        self._limiter = anyio.CapacityLimiter(most)

    async def run(self, work: Callable[[Archive], T]) -> T:
        return await anyio.to_thread.run_sync(self._lend, work, limiter=self._limiter)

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
