"""The queue of requests that write. Those that are waiting together share one commit, and each user gets turns."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any, Generic, TypeVar

import anyio

from ..archive import Archive, postgres_url
from ..importer.crashes.notes import noting
from .archives import Archives

T = TypeVar("T")
Note = Callable[[str], None]

_LONGEST_GROUP = 0.1  # Seconds of processor time, after which a transaction takes no more requests.


@dataclass(slots=True, eq=False)
class Write(Generic[T]):
    """One request's work."""

    owner: str
    alone: Callable[[Archive], T]
    """Does the work in a transaction of its own."""
    shared: Callable[[Archive, Note], T] | None = None
    """Does the work in an open transaction, which may be rolled back. If it raises, `alone` is run instead."""


@dataclass(slots=True)
class _Lane:
    """Writers that would only wait for each other: all of them on SQLite, and one user's on PostgreSQL."""

    turn: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))
    waiting: dict[str, deque[Write[Any]]] = field(default_factory=dict[str, deque[Write[Any]]])
    """Each user's writes in order. The user who was served longest ago is first."""
    finished: dict[Write[Any], Any] = field(default_factory=dict[Write[Any], Any])
    """Each result or error, until its request fetches it. Kept on the write, an error would keep the body alive."""

    def in_turns(self) -> list[Write[Any]]:
        return [write for turn in zip_longest(*self.waiting.values()) for write in turn if write]

    def finish(self, write: Write[Any], outcome: Any) -> None:
        self.finished[write] = outcome
        queue = self.waiting.pop(write.owner)
        queue.remove(write)
        if queue:
            self.waiting[write.owner] = queue


class Commits:
    """Runs the writes of all requests, each in its lane."""

    def __init__(self, archives: Archives) -> None:
        self._archives = archives
        self._lanes: defaultdict[str, _Lane] = defaultdict(_Lane)

    async def run(self, write: Write[T]) -> T:
        """Queue the write, and return its result once it is committed. The request with the turn works for all."""
        lane = self._lanes[write.owner if postgres_url() else ""]
        lane.waiting.setdefault(write.owner, deque()).append(write)
        async with lane.turn:
            while write not in lane.finished:
                await self._advance(lane)
        if isinstance(lane.finished[write], Exception):
            raise lane.finished.pop(write)
        return lane.finished.pop(write)

    async def _advance(self, lane: _Lane) -> None:
        """Finish some of the first writes, or find one that must go alone."""
        writes = lane.in_turns()
        try:
            if len(writes) > 1 and writes[0].shared:
                results = await self._archives.run(partial(_commit_together, writes))
            else:
                results = [await self._archives.run(writes[0].alone)]
        except Exception as error:
            lane.finish(writes[0], error)
        else:
            for write, result in zip(writes, results, strict=False):
                lane.finish(write, result)


def _commit_together(writes: list[Write[Any]], archive: Archive) -> list[Any]:
    """Commit the first writes, and return their results. After a failure there are none, and the culprit will go alone.

    A savepoint for each would cost most of the gain, since SQLite writes out its search index at every one.
    """
    results, blamed = list[Any](), writes
    try:
        archive.database.check_in_place()
        with noting(only_latest=True) as note, archive.acting_for(writes[0].owner), archive.database.writing():
            deadline = time.thread_time() + _LONGEST_GROUP
            for write in writes:
                if write.shared is None or (results and time.thread_time() > deadline):
                    break
                blamed = [write]
                with archive.acting_for(write.owner):
                    results.append(write.shared(archive, note))
                    archive.chunks.flush()
            blamed = writes[: len(results)]
    except Exception:
        archive.chunks.reset()
        for write in blamed:
            write.shared = None
        return []
    return results
