"""Deliver all that is owed to one destination. `push` runs this until it is done; the daemon, for good."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import anyio

from ..archive import Archive
from ..archive.chunks import DamagedChunkError
from ..model.delivery import Destination
from .backoff import Backoff, blamed_for
from .failures import explain, explain_unannounced
from .http import Reply
from .kcap.client import Courier
from .kcap.deletions import Deleting
from .kcap.handshake import Announcement
from .kcap.plan import Request
from .kcap.streams import Outbox
from .queue import Family
from .receipts import Receipts
from .routing import Router

_TICK = 0.5  # Seconds between looks for what other processes have archived.
_TURN = 32  # Requests for one family before another gets its place.
_GRACE = 1.0  # Seconds that requests in flight get to finish, when stopping.


@dataclass(slots=True)
class Tally:
    lines: int = 0
    requests: int = 0
    error: str | None = None
    """The latest failure, until every failing stream has recovered."""
    progressed_at: float = 0.0
    redacting: int = 0
    """Batches being made ready. That is our own work, and does not count as the server's silence."""


class Dispatcher:
    def __init__(
        self,
        archive: Archive,
        destination: Destination,
        courier: Courier,
        announcement: Announcement,
        receipts: Receipts,
        deleting: Deleting,
        router: Router,
        backoff: Backoff,
    ) -> None:
        self.tally = Tally(progressed_at=time.monotonic())
        self.on_error: Callable[[str | None], None] = lambda error: None
        self._archive = archive
        self._destination = destination
        self._courier = courier
        self._announcement = announcement
        self._receipts = receipts
        self._deleting = deleting
        self._router = router
        self._agenda = router.agenda
        self._backoff = backoff
        self._stated: int | None = None
        self._published = archive.destinations.error(destination.id)[0]
        self._unheard = False
        """A kintail server has not answered whether it still has everything."""
        self._stopping: Callable[[], bool] = lambda: False
        self._woken = anyio.Event()

    @property
    def finished(self) -> bool:
        """All that can be sent now is acknowledged."""
        return not (self._router.has_work or self._deleting.is_wanted or self._announcement.is_wanted)

    def wake(self) -> None:
        self._woken.set()

    async def run(self, stopping: Callable[[], bool], tick: float = _TICK) -> None:
        """Until `stopping`, which is asked before every request, or until the destination is changed or paused."""
        self._stopping = stopping
        async with anyio.create_task_group() as tasks:
            while not self._must_stop():
                self._woken = anyio.Event()
                next_timer = self._agenda.fire_timers()
                if self._announcement.lost and not (self._agenda.serving or self._deleting.is_underway):
                    self._start_over()
                await self._router.route_changes()
                if self._announcement.is_due:
                    self._announcement.begin()
                    tasks.start_soon(self._learn_vendors)
                if not self._announcement.holds_back and self._deleting.begin():
                    tasks.start_soon(self._delete)
                while not self._announcement.holds_back and (family := self._agenda.take()):
                    tasks.start_soon(self._serve, family)
                self._publish()
                self._note_stated()
                if self._must_stop():
                    break
                with anyio.move_on_after(min(tick, math.inf if next_timer is None else next_timer)):
                    await self._woken.wait()
            self._stopping = lambda: True
            tasks.cancel_scope.deadline = anyio.current_time() + _GRACE
        self._publish()
        self._note_stated()

    def _must_stop(self) -> bool:
        return self._stopping() or self._archive.destinations.connected() != self._destination

    async def _learn_vendors(self) -> None:
        announcement, destination = self._announcement, self._destination
        if failure := await announcement.ask():
            if failure.status == 401 or failure.unreachable:
                self.tally.error = explain("config", failure, destination.url)
            elif announcement.is_wanted:
                self.tally.error = explain_unannounced(failure, destination.url)
            self._unheard = announcement.native
        else:
            self._unheard = False
            if announcement.vendors != self._archive.destinations.vendors(destination.id):
                with self._archive.writing():
                    self._archive.destinations.set_vendors(destination.id, announcement.vendors)
            if announcement.vendors != self._router.policy.vendors:
                self._router.policy = replace(self._router.policy, vendors=announcement.vendors)
                self._agenda.reroute(announcement.waiting)
                announcement.waiting.clear()
        self.wake()

    async def _delete(self) -> None:
        if await self._deleting.run(self._must_stop):
            self.tally.progressed_at = time.monotonic()
        self.wake()

    def _start_over(self) -> None:
        """The server may lack anything. No request is in flight, so none can be recorded on the old terms."""
        deliveries, destination, native = self._archive.deliveries, self._destination.id, self._announcement.native
        with self._archive.writing():
            deliveries.doubt_all(destination)
            self._receipts.renew(native)
        self._announcement.lost, self._stated = False, None
        self._router.policy = replace(self._router.policy, native=native)
        self._courier.release_all()
        self._agenda.reroute(deliveries.unsettled(destination))

    def _note_stated(self) -> None:
        """So that the next process need not work out the facts of every session again."""
        if self._router.policy.native and self._stated != self._router.revision and self.finished:
            with self._archive.writing():
                if self._archive.destinations.connected() == self._destination:
                    self._archive.destinations.set_stated(self._destination.id, self._router.revision)
            self._stated = self._router.revision

    async def _serve(self, family: Family) -> None:
        try:
            for _ in range(_TURN):
                if not family.ready or self._announcement.holds_back or self._must_stop():
                    break
                session = next(iter(family.ready))
                with self._archive.reading():
                    outbox = self._router.outbox()
                    request = self._router.choose(family, session, outbox)
                if request is None:
                    continue
                try:
                    await self._make(request, outbox, blamed_for(request, session), family.root)
                except DamagedChunkError as error:
                    self._backoff.failed(session, family.root, Reply(None))
                    self.tally.requests, self.tally.error = self.tally.requests + 1, str(error)
                if request.action == "lines" and session in family.ready:
                    family.ready[session] = family.ready.pop(session)
                if self._router.is_behind:
                    await self._router.route_changes()
                if self._agenda.is_crowded:
                    break
        finally:
            self._agenda.give_back(family)
            self.wake()

    async def _make(self, request: Request, outbox: Outbox, blamed: int, root: int) -> None:
        tally, began = self.tally, time.monotonic()
        tally.redacting += 1
        try:
            call, batch = await self._courier.prepare(request, outbox)
        finally:
            tally.redacting -= 1
            tally.progressed_at = min(tally.progressed_at + time.monotonic() - began, time.monotonic())
        if batch and self._must_stop():  # The user may have paused, or narrowed the scope, meanwhile.
            return
        if batch and self._archive.tombstones.is_erased(request.stream.delivery.session):
            return
        result = await self._courier.send(request, call, batch)
        tally.requests += 1
        tally.lines += result.lines
        self._agenda.reroute(result.reopened)
        if result.failure:
            self._backoff.failed(blamed, root, result.failure)
            tally.error = explain(request.action, result.failure, self._destination.url)
        elif result.progress:
            tally.progressed_at = time.monotonic()
            self._backoff.progressed(blamed)

    def _publish(self) -> None:
        """Keep the error that `status` shows up to date."""
        if not self._unheard and (self.finished or (self.tally.requests and not self._backoff.failing)):
            self.tally.error = None
        if failure := self._deleting.failure:
            self.tally.error = explain("delete", failure, self._destination.url)
        error = self.tally.error
        if error != self._published and (
            self.finished or self.tally.requests or self._unheard or self._deleting.failure
        ):
            with self._archive.writing():
                self._archive.destinations.set_error(self._destination.id, error)
            self._published = error
            self.on_error(error)
